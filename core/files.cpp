#include "faultline/core/files.hpp"

#include <cerrno>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

std::filesystem::path draft_of(const std::filesystem::path& path) {
  return path.parent_path() / fmt::format(".{}.{}.tmp", path.filename().string(), getpid());
}

void check(const std::error_code& error, std::string_view verb, const std::filesystem::path& path) {
  if (error) throw InputError(fmt::format("cannot {} {}: {}", verb, path.string(), error.message()));
}

}  // namespace

File::File(std::filesystem::path path, Mode mode)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), mode == Mode::kRead ? "rbe" : "wbe"), std::fclose) {
  if (!file_) fail(mode == Mode::kRead ? "read" : "write");
}

std::string File::read(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::fread(bytes.data(), 1, count, file_.get()));
  if (std::ferror(file_.get()) != 0) fail("read");
  return bytes;
}

void File::write(std::string_view bytes) {
  const std::size_t written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get());
  if (written != bytes.size() || std::fflush(file_.get()) != 0) fail("write");
}

void File::fail(std::string_view verb) const {
  throw InputError(fmt::format("cannot {} {}: {}", verb, path_.string(), std::generic_category().message(errno)));
}

std::string read_file(const std::filesystem::path& path, Bytes limit) {
  constexpr std::size_t kPiece = 1 << 16;
  File file(path, File::Mode::kRead);
  std::string content;
  for (std::string piece; !(piece = file.read(kPiece)).empty();) {
    content += piece;
    if (content.size() > limit.count) {
      throw InputError(fmt::format("{} is larger than the limit of {}", path.string(), to_string(limit)));
    }
  }
  return content;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path draft = draft_of(path);
  std::error_code error;
  try {
    File(draft, File::Mode::kWrite).write(content);
    std::filesystem::rename(draft, path, error);
    check(error, "write", path);
  } catch (const InputError&) {
    std::filesystem::remove(draft, error);
    throw;
  }
}

void prepare_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  check(error, "create the folder", folder);
  if (access(folder.c_str(), W_OK | X_OK) != 0) check({errno, std::generic_category()}, "write to", folder);
}

}  // namespace faultline
