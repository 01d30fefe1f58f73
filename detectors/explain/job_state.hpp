#pragma once

#include "faultline/detectors/explain/signs.hpp"
#include "faultline/detectors/view/wait_chain.hpp"

namespace faultline::explain {

enum class Activity {
  kUnknown,
  kMissing,  ///< it left no dump, though others did
  kIdle,     ///< it is in no call
  kAhead,    ///< idle, after a call that its peers have yet to make
  kWaiting,
  kNotStarted,  ///< its call is queued, and its peers' have started
  kLeftBehind,  ///< its call is queued, and its peers' have finished
};

struct RankStatus {
  Activity activity = Activity::kUnknown;
  std::string call;  ///< that it is in
  std::string sign;  ///< whole sentences on what shows this, each with a space before it
  Habit habit = Habit::kUnknown;
};

/// A job after it has stopped. The readers of dumps and of logs each make one, and `diagnose` explains it.
struct JobState {
  explicit JobState(int size) : ranks(size), hosts(size), graph(size) {}

  void add_wait(const Ranks& waiters, const Ranks& awaited, std::string group) {
    graph.add({waiters, awaited, static_cast<int>(groups.size())});
    groups.push_back(std::move(group));
  }

  /// A rank that is out of step goes on to differ in its other groups, so only its first mismatch is kept.
  void add_mismatch(Observation mismatch) {
    if (!overlap(out_of_step, mismatch.ranks))
      out_of_step = united(out_of_step, seen.emplace_back(std::move(mismatch)).ranks);
  }

  std::vector<RankStatus> ranks;
  std::vector<std::string> hosts;  ///< by rank; empty where unknown
  WaitGraph graph;
  std::vector<std::string> groups;  ///< by a wait's `communicator`
  bool are_members_inferred = false;
  Observations seen;  ///< what the evidence states outright: errors, and calls that differ
  Ranks out_of_step;
  JobOutcome outcome = JobOutcome::kUnknown;

  // For when no origin is found.
  std::string stalled;  ///< an op to which all members have come
  Ranks stalled_ranks;
  std::string trouble;  ///< a line that shows that the job has failed
  std::string advice;

  std::vector<std::string> warnings;
};

/// Dumps show calls exactly. Logs add hosts, errors, and the ranks that left no dump. `logs` has at least as many
/// ranks as `dumps`.
JobState combine(JobState dumps, JobState logs);

/// Who waits for the diagnosis's ranks. Empty for slowness.
WaitChain chain_of(const Diagnosis& diagnosis, const JobState& state);

}  // namespace faultline::explain
