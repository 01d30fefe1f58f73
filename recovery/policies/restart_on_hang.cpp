#include "faultline/recovery/policy.hpp"

namespace faultline {

Policy restart_on_hang_policy() {
  return {.name = "restart_on_hang",
          .meaning = "restart after a hang, and put up with slowness",
          .acts_on = [](const Suspicion& suspicion, const SettingValues&) { return !suspicion.is_slow; }};
}

}  // namespace faultline
