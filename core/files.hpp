#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "faultline/core/units.hpp"

namespace faultline {

// Everything here throws InputError with the path and the system's reason.

class File {
 public:
  enum class Mode { kRead, kWrite };

  File(std::filesystem::path path, Mode mode);

  /// Fewer bytes than asked for mean the end of the file.
  std::string read(std::size_t count);

  double fraction_read() const;

  /// The bytes have reached the operating system on return, so a full disk shows here.
  void write(std::string_view bytes);

  /// A network file system may tell of a failed write only now.
  void close();

 private:
  [[noreturn]] void fail(std::string_view verb) const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

std::string read_file(const std::filesystem::path& path, Bytes limit);

/// Readers see the old content or the new, never a part. A link is followed, and a device or a pipe is written to.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// As `replace_file`, for what only saves time later: it creates the folder, and throws nothing.
void keep_if_possible(const std::filesystem::path& path, std::string_view content);

/// Also for a folder. The one that it goes into is created if need be.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// The whole path of a file that a scenario in `folder` names: beside that, or else from the current folder.
std::string path_beside(const std::string& path, const std::string& folder);

/// Creates the folder if need be.
void prepare_folder(const std::filesystem::path& folder);

/// Before long work: creates the file's folder, and proves that a file can be written there. Leaves the file
/// alone.
void prepare_file(const std::filesystem::path& path);

}  // namespace faultline
