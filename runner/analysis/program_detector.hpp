#pragma once

#include <functional>

#include "faultline/detectors/choice.hpp"

namespace faultline {

using OnDetectorFailure = std::function<void(const std::string& why)>;

/// The manifest must outlive the detector. Throws InputError for a program that cannot start. One that ends,
/// stalls or answers wrongly throws it from the detector's calls, or with `on_failure` calls that and says no
/// more.
std::unique_ptr<Detector> make_detector(const DetectorChoice& choice, const Manifest& manifest,
                                        OnDetectorFailure on_failure = nullptr);

}  // namespace faultline
