#include "faultline/core/telemetry/routine.hpp"

#include <algorithm>

namespace faultline {

bool Routine::departs_with_calls(int communicator, const Signature& signature, std::uint64_t count) {
  bool departs = departs_with_move(communicator, signature.hash());
  if (count > 1) {
    departs = departs_with_move(communicator, signature_) || departs;
    run_length_ += count - 2;
  }
  return departs;
}

bool Routine::departs_with_step_end() {
  const bool departs = departs_with_move(kStepEnd, 0);
  run_length_ = 0;
  settled_ = true;
  return departs;
}

bool Routine::departs_with_move(int communicator, std::uint64_t signature) {
  const bool stays = communicator == communicator_;
  const std::uint64_t where =
      static_cast<std::uint64_t>(communicator_) << 32 ^ static_cast<std::uint32_t>(communicator);
  const bool novel = is_new(hash_of(where + 3 * signature_ + signature, stays ? 0 : run_length_));
  run_length_ = stays ? run_length_ + 1 : 1;
  communicator_ = communicator;
  signature_ = signature;
  return novel && settled_;
}

bool Routine::is_new(std::uint64_t habit) {
  // A program with more habits than fit has no routine to depart from.
  if (known_ == habits_.size()) return false;
  const auto tag = static_cast<std::uint32_t>(habit >> 32);
  const std::span known(habits_.data(), known_);
  if (std::ranges::find(known, tag) != known.end()) return false;
  habits_[known_++] = tag;
  return true;
}

}  // namespace faultline
