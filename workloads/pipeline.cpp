#include "faultline/workloads/pipeline.hpp"

#include <algorithm>
#include <optional>

namespace faultline {
namespace {

Move exchange(int send_offset, int receive_offset) {
  return {.send_offset = send_offset, .receive_offset = receive_offset};
}

std::vector<Move> one_forward_one_backward(int stages, int stage, int micro_batches) {
  const int warm_up = std::min(stages - stage - 1, micro_batches);
  const int steady = micro_batches - warm_up;
  const int previous = stage > 0 ? -1 : 0;
  const int next = stage + 1 < stages ? +1 : 0;

  std::vector<Move> moves;
  for (int i = 0; i < warm_up; ++i)
    moves.insert(moves.end(), {exchange(0, previous), {Move::Kind::kForward, i}, exchange(next, 0)});
  if (steady > 0) moves.push_back(exchange(0, previous));
  for (int i = 0; i < steady; ++i) {
    moves.insert(moves.end(), {{Move::Kind::kForward, warm_up + i},
                               exchange(next, next),
                               {Move::Kind::kBackward, i},
                               exchange(previous, i + 1 < steady ? previous : 0)});
  }
  for (int i = steady; i < micro_batches; ++i)
    moves.insert(moves.end(), {exchange(0, next), {Move::Kind::kBackward, i}, exchange(previous, 0)});
  return moves;
}

/// All stages follow one timetable, so every blocking send has its receive in the same tick. In a tick a stage
/// makes at most one pass each way. Micro-batches go through the chunks in groups of as many as there are stages.
std::vector<Move> interleaved(int stages, int stage, int chunks, int micro_batches) {
  const int slots = (micro_batches + stages - 1) / stages * stages * chunks;
  const int first_backward = stages * chunks - 1;

  // Counted in the direction of travel, in which both ways look alike.
  const auto pass_in = [&](int slot) -> std::optional<Move> {
    const int micro_batch = slot / (stages * chunks) * stages + slot % stages;
    if (slot < 0 || micro_batch >= micro_batches) return std::nullopt;
    return Move{.micro_batch = micro_batch, .chunk = slot / stages % chunks};
  };
  const auto hands_on = [&](int place, int tick) {
    const std::optional<Move> pass = pass_in(tick - place);
    return pass && (place + 1 < stages || pass->chunk + 1 < chunks);
  };

  std::vector<Move> moves;
  const auto play = [&](Move::Kind kind, int place, int tick, int onwards) {
    if (const std::optional<Move> pass = pass_in(tick - place))
      moves.push_back({kind, pass->micro_batch, onwards > 0 ? pass->chunk : chunks - 1 - pass->chunk});
    moves.push_back(exchange(hands_on(place, tick) ? onwards : 0,
                             hands_on((place + stages - 1) % stages, tick) ? -onwards : 0));
  };
  for (int tick = 0; tick < first_backward + stages - 1 + slots; ++tick) {
    play(Move::Kind::kForward, stage, tick, +1);
    play(Move::Kind::kBackward, stages - 1 - stage, tick - first_backward, -1);
  }
  return moves;
}

}  // namespace

std::vector<Move> pipeline_moves(int stages, int stage, int chunks, int micro_batches) {
  return chunks > 1 ? interleaved(stages, stage, chunks, micro_batches)
                    : one_forward_one_backward(stages, stage, micro_batches);
}

}  // namespace faultline
