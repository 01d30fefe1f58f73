#include "faultline/faults/common_settings.hpp"

namespace faultline {

FaultKind pcie_degrade_fault() {
  return {.name = "pcie_degrade",
          .meaning = "the GPU's PCIe link narrows, and leaves its NIC 1/factor of its bandwidth",
          .fault_class = FaultClass::kS2,
          .component = Component::kGpu,
          .site = Site::kLink,
          .settings = {kFactor},
          .apply =
              [](const SettingValues& settings, Duration, Condition& condition) {
                condition.pcie_share /= settings.number(kFactor);
                condition.port(Transport::kNic).share /= settings.number(kFactor);
              },
          .strength = kFactorAsStrength,
          .slowed_by = slowed_by_factor};
}

}  // namespace faultline
