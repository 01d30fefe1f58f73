#pragma once

#include "faultline/detectors/detector.hpp"

namespace faultline {

std::unique_ptr<Detector> make_analyzer(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_ccl_d(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_ccl_d_send(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_watchdog(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_nccl_ras(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_greyhound(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_c4d(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_stack_comparison(const Manifest& manifest, const DetectorSettings& settings);
std::unique_ptr<Detector> make_bisection(const Manifest& manifest, const DetectorSettings& settings);

}  // namespace faultline
