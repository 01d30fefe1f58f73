#pragma once

#include "faultline/experiment/scenario/field.hpp"
#include "faultline/experiment/scenario/scenario.hpp"

namespace faultline {

constexpr int kMostRanks = 1 << 20;

/// `source` gives the scenario its default name, and its detectors' programs their folder.
Scenario read_scenario(const Field& root, const std::string& source);

Cluster read_cluster(const Field& field);
CommunicatorSettings read_communicator(const Field& field, const Cluster& cluster);
Workload read_workload(const Field& field, const Cluster& cluster);
Fault read_fault(const Field& field, const Cluster& cluster, Duration duration);

/// A list of words, or one line for sh.
std::vector<std::string> read_command(const Field& field);

DetectorChoice read_detector(const Field& field, const std::string& folder);
std::vector<DetectorChoice> read_detectors(const Field& field, const std::string& folder);

// These two need the scenario's cluster, workload and detectors.
RecoverySettings read_recovery(const Field& field, const Scenario& scenario, const std::string& folder);
StudySettings read_study(const Field& field, const Scenario& scenario, const std::string& folder);

/// One rank, or a list of them.
Ranks read_ranks(const Field& field, const Cluster& cluster);

}  // namespace faultline
