#pragma once

#include <algorithm>

#include "faultline/detectors/explain/job_state.hpp"
#include "faultline/logs/processes.hpp"

namespace faultline::logs {

using explain::Observation;
using explain::Observations;
using Facts = std::vector<const Fact*>;

Ranks ranks_of(const Facts& facts);

/// How the job ended, and the trouble that led there. It leaves out the errors that the job outlived, those of
/// earlier attempts, and those that follow from being stopped.
class Incident {
 public:
  Incident(const JobLog& log, const Processes& processes);

  const JobLog& log() const { return log_; }
  const Processes& processes() const { return processes_; }

  /// In the order of the logs.
  template <class Predicate>
  Facts those(const Predicate& predicate) const {
    Facts facts;
    std::ranges::copy_if(facts_, std::back_inserter(facts), [&](const Fact* fact) { return predicate(*fact); });
    return facts;
  }
  Facts all(Fact::Kind kind) const {
    return those([kind](const Fact& fact) { return fact.kind == kind; });
  }
  bool has_any(const auto& predicate) const { return !those(predicate).empty(); }
  bool has(Fact::Kind kind) const { return !all(kind).empty(); }

  /// The first sign that the rank waited for another, or null.
  const Fact* wait_of(Rank rank) const { return waits_[rank]; }
  Ranks silent() const {
    return those_of(processes_.all(), [&](Rank rank) { return waits_[rank] == nullptr; });
  }

  /// It came after ranks had begun to give up, so it may be a consequence.
  bool is_late(const Fact& fact) const;

  /// Ranks lost a connection before any timed out, so a process ended first.
  bool began_with_lost_peer() const { return began_with_lost_peer_; }

  JobOutcome outcome() const { return outcome_; }

  /// The line that tells how a job was stopped from outside, or null.
  const Fact* stop() const { return stop_; }

  /// The job's own lines show that it failed or hung.
  bool has_failed() const { return first_failure_ != nullptr; }
  const Fact* first_failure() const { return first_failure_; }

  /// When they first show that. None if they have no times.
  std::optional<Clock> failed_at() const { return failed_at_; }

  bool is_before_progress(const TimeSpan& time) const;

  /// The errors that were left out.
  const Facts& outlived() const { return outlived_; }

  /// At the facts' ranks and hosts, with the first few lines.
  Observation observe(Sign sign, const Facts& facts, const std::string& what = "") const;

  /// The side of the lines' ranks in a mismatch.
  explain::Side side_of(const Facts& lines, const std::string& call = "", std::size_t siblings = 0) const {
    return {ranks_of(lines), call, explain::Habit::kUnknown, siblings, quote({lines.front()})};
  }

  std::string quote(const Facts& facts) const;

 private:
  void drop(const std::function<bool(const Fact&)>& predicate);
  void drop_earlier_attempts();
  void drop_outlived();
  void drop_earlier_trouble();
  void drop_effects_of_stop();
  void find_waits();
  JobOutcome find_outcome() const;

  const JobLog& log_;
  const Processes& processes_;
  Facts facts_;
  Facts outlived_;
  Facts waits_;                        ///< by rank
  std::map<int, const Fact*> firsts_;  ///< the first wait in each stream
  Clock first_wait_ = kFarAhead;
  std::optional<Clock> failed_at_;
  const Fact* stop_ = nullptr;
  bool began_with_lost_peer_ = false;
  const Fact* first_failure_ = nullptr;
  JobOutcome outcome_ = JobOutcome::kUnknown;
};

// Each of these adds what the logs show of one kind of trouble.

/// Failed nodes, processes that ended badly, and their errors.
void add_failures(const Incident& incident, explain::JobState& state);

/// What the GPU's driver reports. It goes after the failures, which an Xid must be able to cause.
void add_xids(const Incident& incident, explain::JobState& state);

/// Ports that went down, and hosts that their peers cannot reach.
void add_network_failures(const Incident& incident, explain::JobState& state);

/// Who timed out in which call, and for whom, and where members' calls differ.
void add_waits(const Incident& incident, explain::JobState& state);

/// What it means that a rank shows no wait.
void add_silent_ranks(const Incident& incident, explain::JobState& state);

void add_ras_reports(const Incident& incident, explain::JobState& state);

}  // namespace faultline::logs
