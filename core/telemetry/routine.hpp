#pragma once

#include <cstdint>
#include <vector>

#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// Learns the order of a rank's calls in its first step, a byte for each run of equal calls. Training repeats
/// itself, so another order in a later step marks the rank that went astray. That decides a disagreement even
/// between two ranks, where no majority can.
class Routine {
 public:
  /// Notes `count` equal calls in a row. Says whether they are the first of this step to leave the routine.
  bool departs_with_calls(int communicator, const Signature& signature, std::uint64_t count = 1);
  bool departs_with_step_end();

 private:
  static constexpr int kStepEnd = -1;

  // The rest of a longer step goes unchecked.
  static constexpr std::size_t kMostRuns = 16 << 10;

  bool departs_with_run(int communicator, std::uint64_t signature);

  bool is_learned_ = false;
  bool has_departed_ = false;
  int communicator_ = kStepEnd;
  std::uint64_t signature_ = 0;
  std::uint64_t run_length_ = 0;
  std::size_t runs_ = 0;  ///< of this step
  std::vector<std::uint8_t> tags_;
};

}  // namespace faultline
