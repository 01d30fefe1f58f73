#pragma once

#include "faultline/experiment/run.hpp"

namespace faultline {

/// How one detector did on one right answer. Times are in seconds.
struct AnswerOutcome {
  std::string truth;
  std::string said;  ///< the class of the diagnosis that fits it best, or "none"
  bool is_exact = false;
  std::optional<double> latency;  ///< if exact
};

struct DetectorOutcome {
  std::string name;
  bool is_exact = false;          ///< it gave every right answer and nothing else
  std::optional<double> latency;  ///< of its last right diagnosis
  std::vector<AnswerOutcome> answers;
  std::vector<std::string> strays;  ///< the classes of its diagnoses that concern no fault's ranks
  int false_alarms = 0;             ///< raised before any fault had an effect
  std::string said;                 ///< for people
};

/// What a suite and a baseline keep of a run.
struct CaseOutcome {
  std::string name;
  std::string replay;
  int ranks = 0;
  std::optional<double> step_time;
  double healthy_time = 0;  ///< until the first effect of a fault
  std::string truth;        ///< for people; empty in a healthy run
  std::string kind;         ///< of its fault, if it has exactly one
  std::optional<double> strength;
  std::vector<std::string> failures;  ///< of its expectations
  std::vector<DetectorOutcome> detectors;
  std::string measured;  ///< how, as in "measured on host processes (torch backend)"; empty if simulated

  bool is_faulty() const { return !truth.empty(); }
  const DetectorOutcome* detector(const std::string& detector_name) const;
};

/// `name` and `replay` are left for the caller.
CaseOutcome outcome_of(const Scenario& scenario, const RunResult& result);

}  // namespace faultline
