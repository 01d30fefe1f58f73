#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "faultline/config/document.hpp"
#include "faultline/config/scenario.hpp"

namespace faultline {

/// The layouts that `plan` weighs for one file.
struct LayoutSpace {
  Node document;
  std::filesystem::path folder;
  Scenario scenario;                 ///< whose own layout means nothing
  std::vector<Workload> candidates;  ///< that fit in memory
  std::size_t too_large = 0;
};

/// What the file gives is held fixed. Throws InputError, also if nothing fits.
LayoutSpace layouts_for(const std::string& path, const std::vector<std::string>& overrides);

}  // namespace faultline
