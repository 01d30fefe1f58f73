#pragma once

// The declarations of a scenario's keys, a file for each section. What a section's limits or defaults depend on is
// passed by reference, and has been read by the time that it is needed.

#include "faultline/config/scenario.hpp"
#include "faultline/config/value_types.hpp"

namespace faultline {

constexpr int kMostRanks = 1 << 20;
constexpr int kLargestDimension = 1 << 24;

// An all-to-all has a connection for each pair.
constexpr int kLargestAllToAll = 4096;

/// `folder` is where programs and traces that the scenario names are.
void declare_scenario(Keys& keys, Scenario& scenario, const std::string& folder);

void declare_cluster(Keys& keys, Cluster& cluster);
void declare_communicator(Keys& keys, CommunicatorSettings& settings, const Cluster& cluster);
void declare_workload(Keys& keys, Scenario& scenario, const std::string& folder);

ValueType<Gpu> gpu_type();
ValueType<Model> model_type(const std::string& folder);
ValueType<Framework> framework_type();
ValueType<std::vector<StepEntry>> step_type(const Layout& layout, const Cluster& cluster);
ValueType<Fault> fault_type(const Scenario& scenario);
ValueType<DetectorChoice> detector_type(const std::string& folder);
ValueType<RecoverySettings> recovery_type(const Scenario& scenario, const std::string& folder);
ValueType<StudySettings> study_type(const Scenario& scenario, const std::string& folder);

/// What a recovery has where the scenario says nothing of it.
RecoverySettings default_recovery(const Scenario& scenario, const std::string& folder);

/// `source` gives the scenario its default name and its folder.
Scenario read_scenario(const Field& root, const std::string& source);
Cluster read_cluster(const Field& field);

}  // namespace faultline
