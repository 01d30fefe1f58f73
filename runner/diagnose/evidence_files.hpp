#pragma once

#include "faultline/detectors/flight/folder.hpp"

namespace faultline {

/// What the paths given to `diagnose` hold, by kind.
struct EvidenceFiles {
  std::optional<std::filesystem::path> recording;
  std::vector<flight::NamedFile> dumps;
  std::vector<std::filesystem::path> traces;  ///< from a profiler, or of recorded calls
  std::vector<flight::NamedFile> others;      ///< logs, if they are text
};

/// Throws InputError for a path that does not exist or cannot be listed.
EvidenceFiles find_evidence(const std::vector<std::string>& paths);

}  // namespace faultline
