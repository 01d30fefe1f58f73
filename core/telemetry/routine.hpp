#pragma once

#include <array>
#include <cstdint>

#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// Learns, in fixed memory, the habits of a rank's first step: which call follows which, and how long it stays on
/// one communicator. Training repeats itself, so a new habit in a later step marks the rank that went astray. That
/// decides a disagreement even between two ranks, where no majority can.
class Routine {
 public:
  /// Notes `count` equal calls in a row. Says whether they leave the routine.
  bool departs_with_calls(int communicator, const Signature& signature, std::uint64_t count = 1);
  bool departs_with_step_end();

 private:
  static constexpr int kStepEnd = -1;
  static constexpr std::size_t kMostHabits = 128;

  bool departs_with_move(int communicator, std::uint64_t signature);
  bool is_new(std::uint64_t habit);

  bool settled_ = false;
  int communicator_ = kStepEnd;
  std::uint64_t signature_ = 0;
  std::uint64_t run_length_ = 0;
  std::size_t known_ = 0;
  std::array<std::uint32_t, kMostHabits> habits_{};
};

}  // namespace faultline
