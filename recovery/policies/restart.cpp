#include "faultline/recovery/policy.hpp"

namespace faultline {

Policy restart_policy() {
  return {.name = "restart", .meaning = "go back to the last checkpoint, on a spare node"};
}

}  // namespace faultline
