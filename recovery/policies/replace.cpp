#include "faultline/recovery/policy.hpp"

namespace faultline {

Policy replace_policy() {
  return {.name = "replace",
          .meaning = "admit a spare node, which copies its state from a peer replica",
          .keeps_state = true};
}

}  // namespace faultline
