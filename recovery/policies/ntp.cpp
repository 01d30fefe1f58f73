#include "faultline/recovery/policy.hpp"

namespace faultline {

namespace {

Losses lower_degrees(const MissingHardware& missing, const SettingValues& /*settings*/) {
  const Layout& layout = missing.layout;
  const Ranks& gpus = missing.gpus;
  // A group goes on with at least half of its GPUs.
  const std::size_t most_lost = layout.tp / 2;
  Ranks too_many;
  for (std::size_t i = most_lost; i < gpus.size(); ++i) {
    if (gpus[i] / layout.tp == gpus[i - most_lost] / layout.tp) too_many.push_back(gpus[i]);
  }
  Losses losses{missing.replicas_hit(too_many)};
  losses.gpus = those_of(gpus, [&](Rank gpu) { return !contains(losses.replicas, layout.replica_of(gpu)); });
  return losses;
}

}  // namespace

Policy ntp_policy() {
  return {.name = "ntp",
          .meaning = "go on with one GPU fewer in the tensor-parallel group, and a smaller batch there",
          .keeps_state = true,
          .takes_single_gpus = true,
          .losses = lower_degrees};
}

}  // namespace faultline
