#pragma once

#include "faultline/runner/run/run.hpp"

namespace faultline {

/// How one detector did on one right answer. Times are in seconds.
struct AnswerOutcome {
  std::string truth;
  std::string said;  ///< the class of the diagnosis that fits it best, or "none"
  bool is_exact = false;
  std::optional<double> latency;  ///< if exact
};

/// What one run says of a detector besides whether it was exact. docs/suite.md defines each.
struct Conduct {
  int wrong_accusations = 0;
  bool has_right_ranks = false;
  bool has_right_class_and_ranks = false;
  bool has_right_component = false;
  bool has_right_clearing = false;
  bool is_ambiguous = false;
  bool names_node = false;
  std::optional<double> first_alarm;  ///< in seconds, on the ranks of a hang
};

/// A share of the faulty runs, which a suite reports.
struct ConductColumn {
  const char* key;
  const char* title;
  bool Conduct::*holds;
  const char* loss;  ///< why a case has regressed if it held and does not; null if that is no regression
};

inline constexpr std::array kConductColumns{
    ConductColumn{"right_ranks", "right ranks", &Conduct::has_right_ranks,
                  "no longer names just the faulty ranks"},
    ConductColumn{"right_class_and_ranks", "right class and ranks", &Conduct::has_right_class_and_ranks, nullptr},
    ConductColumn{"right_component", "right component", &Conduct::has_right_component,
                  "no longer names the faulty component"},
    ConductColumn{"right_clearing", "right clearing", &Conduct::has_right_clearing,
                  "no longer clears at the right time"},
    ConductColumn{"ambiguous", "ambiguous", &Conduct::is_ambiguous, nullptr},
    ConductColumn{"node_named", "node named", &Conduct::names_node, nullptr}};

struct DetectorOutcome {
  std::string name;
  bool is_exact = false;          ///< it gave every right answer and nothing else
  std::optional<double> latency;  ///< of its last right diagnosis
  std::vector<AnswerOutcome> answers;
  std::vector<std::string> strays;          ///< the classes of its diagnoses that concern no fault's ranks
  int false_alarms = 0;                     ///< raised before any fault had an effect
  std::string said;                         ///< for people
  std::optional<Conduct> conduct;           ///< absent in what the first release stored
  std::optional<bool> named_without_fault;  ///< it named the fault's ranks in a control run, which had no fault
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
  std::string profile;   ///< of its probe; empty in what release 0.1 stored

  bool is_faulty() const { return !truth.empty(); }
  const DetectorOutcome* detector(const std::string& detector_name) const;
};

/// `name` and `replay` are left for the caller.
CaseOutcome outcome_of(const Scenario& scenario, const RunResult& result);

/// By class and ranks alone, as the first release judged. Its baselines can be compared only with that.
CaseOutcome outcome_ignoring_flaws(const Scenario& scenario, const RunResult& result);

}  // namespace faultline
