#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "faultline/detectors/flight/dump.hpp"

namespace faultline::flight {

struct Folder {
  std::vector<std::optional<Dump>> dumps;  ///< by rank
  std::vector<std::string> warnings;       ///< what could not be read
};

/// A file, and what messages call it.
struct NamedFile {
  std::filesystem::path path;
  std::string name;
};

/// From its first bytes: a pickle, or JSON with the keys of a dump.
bool looks_like_dump(const std::filesystem::path& path);

/// A file's rank is in its name, and may count within its host.
Folder read_dumps(const std::vector<NamedFile>& files,
                  const std::function<void(double fraction)>& on_progress = {});

}  // namespace faultline::flight
