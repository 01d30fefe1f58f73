#pragma once

#include <array>
#include <vector>

#include "faultline/detectors/analyzer/job_view.hpp"
#include "faultline/detectors/analyzer/windows.hpp"

namespace faultline::analyzer {

/// A communicator's ops run beside the program if other ops begin in more than one of this many stays.
inline constexpr int kStaysPerOverlap = 10;

/// How a rank spent a window, in shares of its length. Waits for others are left out, which is why a straggler's
/// victims do not look slow: the rank that enters an op last has the shortest stay there, and so the most own
/// time.
struct Effort {
  bool is_known = false;
  float own = 0;  ///< on the GPU; where the probe sees no compute, outside of the ops that the program waits in
  /// On the host; where the probe sees no compute, outside of all ops.
  float other = 0;
  /// Inside ops that run beside the program, by communicator; the last stands for all further ones.
  std::array<float, 4> overlapped{};
  float calls = 0;  ///< a second
  float stays = 0;  ///< a second, in its busiest communicator
};

/// Measures each rank's effort from one window's end to the next.
class EffortMeter {
 public:
  explicit EffortMeter(const JobView& view) : view_(view), starts_(view.ranks()) {}

  /// By rank.
  std::vector<Effort> close(const Window& window);

 private:
  struct Reading {
    Duration clock = kNever;
    Duration own{};
    Duration other{};
    std::array<Duration, 4> overlapped{};
    std::uint64_t calls = 0;
    std::uint64_t overlapping = 0;  ///< a bit for each communicator that counted as such
    std::uint64_t stays = 0;
  };

  const JobView& view_;
  std::vector<Reading> starts_;
};

}  // namespace faultline::analyzer
