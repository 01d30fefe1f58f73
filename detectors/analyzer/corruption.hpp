#pragma once

#include <map>

#include "faultline/detectors/analyzer/finding_merger.hpp"
#include "faultline/detectors/view/job_view.hpp"

namespace faultline::analyzer {

/// Finds wrong results (C1): the rank whose gradient was the first not to be finite, and a replica whose weights
/// have left the others'. Neither heals, so a finding stands until the job is started again.
class WrongResults {
 public:
  /// A sign is judged once the other ranks have had `settled_after` to report theirs.
  WrongResults(const JobView& view, Duration settled_after) : view_(view), settled_after_(settled_after) {}

  /// Before the view takes the report.
  void observe(const Report& report, Duration now);

  const Findings& find(Duration now);

  /// Those of a gradient in the job's last steps, which a script's own check may have ended it for.
  Findings recent() const;

 private:
  struct Reading {
    Rank rank = 0;
    std::uint64_t hash = 0;
  };

  struct Position {
    Duration first_heard_at{};
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<Reading>> by_lineage_and_calls;
  };

  bool is_settled(Duration since, Duration now) const;
  void judge_gradients(std::uint64_t step, Duration since);
  void judge_replicas(std::uint64_t step, std::uint64_t lineage, const std::vector<Reading>& readings,
                      Duration since);

  const JobView& view_;
  Duration settled_after_;
  std::map<std::uint64_t, Duration>
      spoiled_steps_;  ///< that are not judged yet, with when each was first heard of
  std::map<std::uint64_t, Position> positions_;
  std::optional<std::uint64_t> last_spoiled_step_;
  std::size_t last_spoiled_finding_ = 0;
  Ranks strays_;
  Findings findings_;
};

}  // namespace faultline::analyzer
