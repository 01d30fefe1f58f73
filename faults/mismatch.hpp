#pragma once

#include <vector>

#include "faultline/core/job/program.hpp"
#include "faultline/faults/fault.hpp"

namespace faultline {

/// The calls that a rank makes in place of the one it should: none, a different one, or one too many.
std::vector<Signature> mismatched_calls(const Signature& intended, Mismatch what);

/// Where a rank is in its step, in which a mismatch of order may make two calls change places.
struct ProgramPlace {
  std::size_t next = 0;                ///< instruction
  int repeats = 0;                     ///< done of the stretch at `next`
  std::optional<std::size_t> swapped;  ///< the first of those two

  /// `take_reordering` is asked only at two calls that can race.
  const Instruction& instruction_in(const Program& program, bool may_mismatch, const auto& take_reordering) {
    if (may_mismatch && !swapped && call_in(program[next]).value_or(Collective{}).races_with_next &&
        take_reordering())
      swapped = next;
    if (swapped == next) return program[next + 1];
    return program[swapped && *swapped + 1 == next ? *swapped : next];
  }

  void rewind() { *this = {}; }
};

}  // namespace faultline
