#pragma once

#include <functional>

#include "faultline/detectors/detector.hpp"

namespace faultline {

/// Of the lines that a user's program reads.
enum class Encoding { kJson, kPacked };
constexpr auto names_of(Encoding) { return name_list("json", "packed"); }

/// One of ours with its settings, or the user's own program.
struct DetectorChoice {
  std::string name;
  const DetectorKind* kind = nullptr;  ///< null for a program
  DetectorSettings settings;
  std::vector<std::string> command;
  std::string folder;  ///< where the program runs: the scenario's
  Encoding encoding = Encoding::kJson;
};

using OnDetectorFailure = std::function<void(const std::string& why)>;

/// The manifest must outlive the detector. Throws InputError for a program that cannot start. One that ends,
/// stalls or answers wrongly throws it from the detector's calls, or with `on_failure` calls that and says no
/// more.
std::unique_ptr<Detector> make_detector(const DetectorChoice& choice, const Manifest& manifest,
                                        OnDetectorFailure on_failure = nullptr);

}  // namespace faultline
