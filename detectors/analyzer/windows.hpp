#pragma once

#include <optional>
#include <vector>

#include "faultline/core/statistics.hpp"
#include "faultline/detectors/view/job_view.hpp"

namespace faultline::analyzer {

/// A stretch of the analyzer's time in which the job trained. The reports at its two ends are compared.
struct Window {
  Duration start{};
  Duration end{};
  std::uint64_t steps = 0;
  bool is_valid = true;  ///< false if a checkpoint or a hang was in it: it then only marks a new start

  Duration length() const { return end - start; }
};

/// Cuts the job's time into short windows and into windows of whole steps, and keeps its rhythm.
class Windows {
 public:
  /// A live job's ticks come a little early or late, so a window may lack half a period.
  Windows(const JobView& view, Duration length) : view_(view), shortest_(length - view.manifest().period / 2) {}

  /// Once a tick.
  void advance(bool is_hung, Duration now);

  // Those that the last tick has closed.
  const std::optional<Window>& brief() const { return brief_; }
  const std::optional<Window>& of_steps() const { return of_steps_; }

  /// The longest that a rank makes no call in a usual step, and the longest that its GPU is idle too.
  struct Pauses {
    Duration without_call{};
    Duration idle{};
  };
  /// None until a step has passed.
  std::optional<Pauses> longest_pauses() const;

  /// When the job was last in a checkpoint or the like, or hung.
  Duration interrupted_at() const { return interrupted_at_; }

 private:
  struct Counter {
    std::uint64_t ops = 0;
    Duration moved_at{};
  };

  std::uint64_t count_steps(Duration now);

  const JobView& view_;
  Duration shortest_;
  Window open_brief_;
  Window open_of_steps_;
  std::optional<Window> brief_;
  std::optional<Window> of_steps_;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_at_start_ = 0;
  std::vector<Counter> counters_;  ///< of the first rank's communicators
  Duration last_length_{};
  Duration interrupted_at_ = -kNever;
  Pauses open_pauses_;
  Recent<5> pauses_;
  Recent<5> idle_pauses_;
};

}  // namespace faultline::analyzer
