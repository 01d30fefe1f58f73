#pragma once

#include <cstdlib>
#include <filesystem>

#include "faultline/core/error.hpp"

namespace faultline {

/// An empty folder for the files of one run of a user's job. It goes, with all in it, when this object does.
class RunDirectory {
 public:
  /// In the system's folder for temporary files if `parent` is empty. Throws InputError.
  explicit RunDirectory(const std::filesystem::path& parent) {
    std::error_code none;
    path_ = std::filesystem::absolute((parent.empty() ? std::filesystem::temp_directory_path(none) : parent) /
                                      "faultline-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr)
      throw InputError("cannot make the folder " + path_ + ": " + std::generic_category().message(errno));
  }
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  /// With its path in place of each {dir}.
  std::vector<std::string> put_into(std::vector<std::string> command) const {
    constexpr std::string_view kMark = "{dir}";
    for (std::string& word : command) {
      // In a line for sh, ${dir} is the shell's own.
      for (std::size_t at = 0; (at = word.find(kMark, at)) != std::string::npos; at += kMark.size()) {
        if (at == 0 || word[at - 1] != '$') word.replace(at, kMark.size(), path_);
      }
    }
    return command;
  }

 private:
  std::string path_;
};

}  // namespace faultline
