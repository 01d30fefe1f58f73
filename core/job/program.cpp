#include "faultline/core/job/program.hpp"

namespace faultline {

std::optional<Collective> call_in(const Instruction& instruction) {
  if (const auto* stretch = std::get_if<Stretch>(&instruction)) return stretch->collective;
  if (const auto* collective = std::get_if<Collective>(&instruction)) return *collective;
  if (const auto* exchange = std::get_if<Exchange>(&instruction))
    return Collective{exchange->slot, exchange->signature, false, exchange->races_with_next};
  return std::nullopt;
}

}  // namespace faultline
