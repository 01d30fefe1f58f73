#pragma once

#include <map>

#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline {

std::vector<Ranks> ranks_by_role(const Manifest& manifest);

/// The latest report of each rank, and how long it has been standing still. Only times of arrival are compared
/// between ranks, never their clocks.
class JobView {
 public:
  /// Of all ranks together.
  struct Totals {
    std::uint64_t steps = 0;  ///< the most of any rank
    std::uint64_t calls = 0;
    Duration marked_at = -kNever;        ///< when a rank was last in a checkpoint or another marked phase
    std::optional<Duration> aborted_at;  ///< when the first rank failed or was cancelled
    Duration pause{};                    ///< the longest without a call that has ended since the last tick
    Duration idle_pause{};               ///< likewise, with its GPU idle too
  };

  explicit JobView(const Manifest& manifest);

  void update(const Report& report, Duration now);

  void end_tick() { totals_.pause = totals_.idle_pause = {}; }
  void follow_manifest() { roles_ = ranks_by_role(manifest_); }

  const Manifest& manifest() const { return manifest_; }
  const Totals& totals() const { return totals_; }
  int ranks() const { return manifest_.rank_count(); }

  /// Whether own time is all of a rank's work. It is not if ops run beside compute and the probe sees only the
  /// ops.
  bool sees_own_time() const { return times_waits_ || !has_overlapped_ops_; }

  bool sees_program() const { return manifest_.sight.program; }

  /// Empty for a rank that has not reported yet.
  const Report& report(Rank rank) const { return reports_[rank]; }

  /// Those whose report the predicate holds for.
  Ranks ranks_where(const auto& predicate) const {
    return those_of(all_, [&](Rank rank) { return predicate(reports_[rank]); });
  }
  const Ranks& all() const { return all_; }

  /// When the last report arrived that showed any progress.
  Duration moved_at(Rank rank) const { return ranks_[rank].moved_at; }

  /// For how long the rank's reports have shown no progress.
  Duration still_for(Rank rank) const { return ranks_[rank].heard_at - ranks_[rank].moved_at; }
  Duration silent_for(Rank rank, Duration now) const;

  Duration heard_at(Rank rank) const { return ranks_[rank].heard_at; }

  /// For ranks that have gone silent: whether nothing shows that any of their hosts still lives.
  bool are_hosts_gone(const Ranks& silent, Duration now) const;

  /// When its process was first known to have failed or been cancelled.
  std::optional<Duration> aborted_at(Rank rank) const { return ranks_[rank].aborted_at; }

  int role_of(Rank rank) const { return manifest_.ranks[rank].role; }
  int host_of(Rank rank) const { return manifest_.ranks[rank].host; }

  /// The ranks of each role.
  const std::vector<Ranks>& roles() const { return roles_; }

  /// "rank 5 (node0, GPU 5)", "ranks 8-15 (node1)".
  std::string describe(const Ranks& ranks) const;

  /// "the tp group of ranks 0-7".
  std::string describe_group(int communicator) const;

 private:
  struct State {
    std::optional<std::uint64_t> progress;
    Duration heard_at{};
    Duration moved_at{};
    Duration called_at{};  ///< the same without compute that only the GPU's driver shows
    std::optional<Duration> aborted_at;
  };

  const Manifest& manifest_;
  Ranks all_;
  std::vector<State> ranks_;
  std::vector<Report> reports_;
  std::vector<Ranks> roles_;
  std::optional<Duration> first_heard_at_;
  Totals totals_;
  std::map<std::uint64_t, int> waiting_on_gpu_;  ///< how many ranks, by `gpu_id`
  bool times_waits_ = false;
  bool has_overlapped_ops_ = false;
};

/// With a capital at its start and a full stop at its end.
std::string as_sentence(std::string text);

}  // namespace faultline
