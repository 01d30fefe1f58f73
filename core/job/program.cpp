#include "faultline/core/job/program.hpp"

namespace faultline {

Call call_among(const Ranks& ranks, int member, const Exchange& exchange) {
  const auto size = static_cast<int>(ranks.size());
  const auto peer = [&](int offset) { return offset == 0 ? kNoRank : ranks[(member + offset + size) % size]; };
  return {exchange.signature, peer(exchange.send_offset), peer(exchange.receive_offset)};
}

std::optional<Collective> call_in(const Instruction& instruction) {
  if (const auto* stretch = std::get_if<Stretch>(&instruction)) return stretch->collective;
  if (const auto* collective = std::get_if<Collective>(&instruction)) return *collective;
  if (const auto* exchange = std::get_if<Exchange>(&instruction))
    return Collective{exchange->slot, exchange->signature, exchange->async, exchange->races_with_next};
  return std::nullopt;
}

}  // namespace faultline
