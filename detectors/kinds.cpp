#include "faultline/detectors/detector.hpp"

namespace faultline {

#define DETECTOR_KIND(name) DetectorKind name##_detector();
#include "kinds.inc"
#undef DETECTOR_KIND

std::span<const DetectorKind> detector_kinds() {
  static const std::array kTable{
#define DETECTOR_KIND(name) name##_detector(),
#include "kinds.inc"
#undef DETECTOR_KIND
  };
  return kTable;
}

}  // namespace faultline
