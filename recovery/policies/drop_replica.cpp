#include "faultline/recovery/policy.hpp"

namespace faultline {

Policy drop_replica_policy() {
  return {.name = "drop_replica",
          .meaning = "go on without the replica until it is repaired",
          .keeps_state = true,
          .losses = [](const MissingHardware& missing, const SettingValues&) {
            return Losses{missing.replicas_hit()};
          }};
}

}  // namespace faultline
