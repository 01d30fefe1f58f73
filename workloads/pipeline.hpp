#pragma once

#include <vector>

namespace faultline {

/// One thing that a pipeline stage does.
struct Move {
  enum class Kind { kForward, kBackward, kExchange };

  Kind kind = Kind::kExchange;
  int micro_batch = 0;
  int chunk = 0;  ///< which of the stage's virtual stages
  // Of an exchange: the peers as offsets among the stages, which wrap around; 0 is none.
  int send_offset = 0;
  int receive_offset = 0;
};

/// A stage's moves in one step: 1F1B, or with several chunks its interleaved form (Narayanan et al., 2021).
std::vector<Move> pipeline_moves(int stages, int stage, int chunks, int micro_batches);

}  // namespace faultline
