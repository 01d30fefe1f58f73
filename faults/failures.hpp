#pragma once

#include <map>
#include <set>

#include "faultline/faults/fault.hpp"

namespace faultline {

/// One failure in weeks of a cluster's life.
struct Failure {
  Duration at{};
  const FaultKind* kind = nullptr;
  Rank rank = 0;  ///< on the first node that it takes
  int nodes = 1;
  Duration repair{};
  double luck = 0;  ///< in (0, 1): chooses among the ways that its diagnosis can go
};

/// Failures that take a whole rack or leaf switch.
struct BlockFailures {
  double per_1000_days = 0;  ///< of one block
  int nodes = 1;
  Duration repair{};
};

/// Causes in a failure log that have all of these words are of this kind.
struct CauseRule {
  std::string words;
  const FaultKind* kind = nullptr;
};

struct FailureTrace {
  struct Cause {
    const FaultKind* kind = nullptr;  ///< null if it is not understood, and so taken for a crash
    int failures = 0;
  };

  std::string path;
  std::vector<Failure> failures;  ///< in order; `rank` numbers the trace's servers
  int servers = 0;                ///< that fail in it
  std::optional<int> population;  ///< the servers that were watched
  Duration length{};
  std::vector<CauseRule> rules;
  std::map<std::string, Cause> causes;
  std::set<std::string> unused_columns;
  std::size_t without_end = 0;             ///< failures that got the scenario's repair time
  std::optional<std::size_t> stray_entry;  ///< one that lies far from all others in time
};

enum class RepairTimes { kFixed, kExponential };
constexpr auto names_of(RepairTimes) { return name_list("fixed", "exponential"); }

struct FailureModel {
  using Mix = std::vector<std::pair<const FaultKind*, double>>;

  double per_1000_node_days = 3.8;
  Mix mix;  ///< the shares add up to 1
  Duration repair = 20h;
  RepairTimes repair_times = RepairTimes::kFixed;
  double slow_factor = 1.5;
  /// The share that follows from the same node's last failure, within a week. In the InfiniteHBD trace 26% do,
  /// where chance gives 4%.
  double repeats = 0.23;
  std::optional<FailureTrace> trace;  ///< in place of the rate and the mix
  BlockFailures racks;
  BlockFailures switches;
};

/// The causes of the 419 unexpected interruptions of Llama 3's training (arXiv 2407.21783), as fault kinds.
FailureModel::Mix llama3_mix();

/// The kinds that the model can draw, in the order of `fault_kinds`.
std::vector<const FaultKind*> kinds_in(const FailureModel& model);

/// About how many failures a trial has.
double expected_failures(const FailureModel& model, const Cluster& cluster, Duration horizon);

/// In order of time. Draws are addressed by the trial and their number, so every policy meets the same failures.
std::vector<Failure> draw_failures(const FailureModel& model, const Cluster& cluster, Duration horizon,
                                   std::uint64_t seed, int trial);

}  // namespace faultline
