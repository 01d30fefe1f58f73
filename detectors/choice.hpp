#pragma once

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

}  // namespace faultline
