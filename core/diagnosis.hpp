#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "faultline/core/names.hpp"
#include "faultline/core/ranks.hpp"
#include "faultline/core/units.hpp"

namespace faultline {

enum class FaultClass { kH1, kH2, kH3, kS1, kS2, kS3, kC1, kUndetermined };
constexpr auto names_of(FaultClass) { return name_list("H1", "H2", "H3", "S1", "S2", "S3", "C1", "undetermined"); }

constexpr bool is_slowness(FaultClass fault_class) {
  return fault_class == FaultClass::kS1 || fault_class == FaultClass::kS2 || fault_class == FaultClass::kS3;
}

enum class Component { kUnknown, kHost, kSoftware, kGpu, kNic, kNvlink, kSwitch, kStorage, kWorkload };
constexpr auto names_of(Component) {
  return name_list("unknown", "host", "software", "gpu", "nic", "nvlink", "switch", "storage", "workload");
}

enum class Action { kInvestigate, kDrain, kFixCode, kCheckFabric, kWait };
constexpr auto names_of(Action) { return name_list("investigate", "drain", "fix_code", "check_fabric", "wait"); }

/// How a job ended. `kUnknown` is also for one that still runs.
enum class JobOutcome { kUnknown, kCompleted, kFailed, kHung, kCancelled, kTimeLimit, kPreempted };
constexpr auto names_of(JobOutcome) {
  return name_list("unknown", "completed", "failed", "hung", "cancelled", "time_limit", "preempted");
}

/// Where one rank's program stood when a diagnosis was made.
struct RankStack {
  Rank rank = 0;
  std::string host;
  bool is_culprit = false;          ///< or else a victim, which waits for the culprit
  std::string call;                 ///< the collective, send or receive that it was in; empty for none
  std::vector<std::string> frames;  ///< Python's, the outermost first

  bool operator==(const RankStack&) const = default;
};

/// What a detector says of one fault. Times are on the analyzer's clock.
struct Diagnosis {
  FaultClass fault_class = FaultClass::kUndetermined;
  Ranks ranks;  ///< the origin alone, never those who wait for it
  Component component = Component::kUnknown;
  Action action = Action::kInvestigate;
  std::string evidence;
  Duration first_at{};  ///< the first alarm
  Duration at{};        ///< the last refinement
  std::optional<Duration> cleared_at;
  bool is_ambiguous = false;  ///< the evidence fits either end of a link, or any GPU of a node; `ranks` holds all
  // A detector leaves these empty; whoever runs it fills them in.
  std::vector<std::string> hosts;
  std::vector<RankStack> stacks;

  std::optional<double> step_cost;  ///< of a slowness: the share of the step's time that is lost to it

  bool operator==(const Diagnosis&) const = default;
};

inline std::string_view meaning_of(const Diagnosis& diagnosis) {
  constexpr auto kMeanings =
      name_list("hang, not entered", "hang, inconsistent calls", "hang, hardware", "slow compute",
                "slow communication", "slow compute and communication", "corruption", "cause unknown");
  const bool is_sound = diagnosis.action != Action::kDrain &&
                        (diagnosis.component == Component::kSoftware || diagnosis.component == Component::kHost ||
                         diagnosis.component == Component::kStorage);
  if (diagnosis.fault_class == FaultClass::kH3 && is_sound) return "process failed";
  return kMeanings[static_cast<std::size_t>(diagnosis.fault_class)];
}

/// The share of the step that would be saved without some cause, as far as the telemetry shows it.
struct CostRange {
  double least = 0;
  double likely = 0;
  double most = 0;

  /// One figure that is within a quarter of all the range, or within a point, if there is one. Users are promised
  /// a third, and the ends of the range are unsure too.
  std::optional<double> figure() const {
    const double lowest = most - std::max(most / 4, 0.01);
    const double highest = least + std::max(least / 4, 0.01);
    return lowest <= highest ? std::optional(std::clamp(likely, lowest, highest)) : std::nullopt;
  }
};

/// Time that a healthy job loses to how its work is divided. It is no fault, and raises no alarm.
struct Imbalance {
  std::string cause;  ///< "stage", "uneven_work", "pauses" or "lone_work"
  Ranks ranks;        ///< those with the most work, if they are always the same
  CostRange step_cost;
  std::string evidence;
};

/// Ranks that a detector has weighed as a fault's origin.
struct Suspect {
  Ranks ranks;
  std::string test;
  bool is_kept = false;
  std::string reason;
  Duration at{};
};

/// What a detector has learned besides its diagnoses.
struct Insights {
  std::vector<Imbalance> imbalances;
  std::vector<Suspect> suspects;
};

}  // namespace faultline
