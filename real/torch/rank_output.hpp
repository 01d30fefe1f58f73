#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

#include "faultline/core/ranks.hpp"

namespace faultline::real {

/// The file that one rank prints to. It is never a pipe, which would stop the rank while we are busy.
class RankOutput {
 public:
  /// In that folder, or a temporary file if the folder is empty. Throws InputError.
  RankOutput(const std::filesystem::path& folder, Rank rank);

  int file() const { return fileno(file_.get()); }

  /// What has come since the last call: whole lines, or all of it at the end.
  std::string take_new(bool is_at_end);

  /// Its last few lines.
  std::string tail() const;

 private:
  std::string read(off_t from, std::size_t most) const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  off_t taken_ = 0;
};

/// Creates the folder, and removes an earlier job's logs from it. Throws InputError.
void prepare_log_folder(const std::filesystem::path& folder, std::string_view extension = ".log");

}  // namespace faultline::real
