#include "faultline/faults/fault.hpp"

namespace faultline {

#define FAULT_KIND(name) FaultKind name##_fault();
#include "kinds.inc"
#undef FAULT_KIND

std::span<const FaultKind> fault_kinds() {
  static const std::array kTable{
#define FAULT_KIND(name) name##_fault(),
#include "kinds.inc"
#undef FAULT_KIND
  };
  return kTable;
}

}  // namespace faultline
