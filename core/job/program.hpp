#pragma once

// One training step of one rank, as a list of instructions. A program names communicators by slot and peers by
// offset, so many ranks can share it: the job says which communicator each rank has in each slot.

#include <optional>
#include <variant>
#include <vector>

#include "faultline/core/comm/signature.hpp"

namespace faultline {

struct Compute {
  static constexpr int kNoMicroBatch = -1;

  Duration time{};
  int pass = 0;                     ///< computes of one pass share one draw of jitter
  int micro_batch = kNoMicroBatch;  ///< whose sequence lengths scale it
  int experts = 0;                  ///< if it is the work of so many experts, their load scales it too

  auto operator<=>(const Compute&) const = default;
};

/// Tokens on their way to the experts of an all-to-all's members, or back. More go to experts under more load.
struct RoutedTokens {
  int experts = 0;  ///< of each member; 0 for any other call
  int micro_batch = 0;
  bool is_dispatch = false;

  auto operator<=>(const RoutedTokens&) const = default;
};

/// The calls of one communicator run in order. An `async` one lets the program go on meanwhile.
struct Collective {
  static constexpr int kEven = -1;

  int slot = 0;
  Signature signature;  ///< with this rank's own bytes
  bool async = false;
  bool races_with_next = false;  ///< nothing makes the GPU start the two in their order
  int uneven = kEven;            ///< for an all-to-all whose members bring different sizes: which of the job's
  RoutedTokens routed;

  /// What all members must agree on.
  Signature agreed() const { return uneven == kEven ? signature : Signature{signature.op, signature.type, {0}}; }

  auto operator<=>(const Collective&) const = default;
};

/// A send, a receive, or both at once. Peers are offsets within the group, which wrap around; 0 is none.
struct Exchange {
  int slot = 0;
  Signature signature;
  int send_offset = 0;
  int receive_offset = 0;
  bool races_with_next = false;
  bool async = false;  ///< only where the communicator serves one direction of one pair, as calls run in order

  auto operator<=>(const Exchange&) const = default;
};

/// Blocks until at most `unfinished` calls on the communicator are left.
struct Wait {
  int slot = 0;
  int unfinished = 0;

  auto operator<=>(const Wait&) const = default;
};

/// `count` times a compute and a blocking collective, as in a run of equal layers.
struct Stretch {
  int count = 0;
  Compute compute;
  Collective collective;

  auto operator<=>(const Stretch&) const = default;
};

using Instruction = std::variant<Compute, Collective, Exchange, Wait, Stretch>;
using Program = std::vector<Instruction>;

/// What that member of a group of `ranks` calls.
Call call_among(const Ranks& ranks, int member, const Exchange& exchange);

/// The call that an instruction makes, if it makes one. Of a send or a receive it leaves out the peers.
std::optional<Collective> call_in(const Instruction& instruction);

}  // namespace faultline
