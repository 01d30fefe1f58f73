#include "faultline/core/files.hpp"

#include <cerrno>
#include <random>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

void check(const std::error_code& error, std::string_view verb, const std::filesystem::path& path) {
  if (!error) return;
  const std::string message = fmt::format("cannot {} {}: {}", verb, path.string(), error.message());
  if (error.value() == ENOSPC || error.value() == EDQUOT || error.value() == EFBIG) throw NoRoom(message);
  throw InputError(message);
}

bool is_stream(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::is_other(path, missing);
}

std::filesystem::path target_of(const std::filesystem::path& path) {
  std::error_code missing;
  const std::filesystem::path target = std::filesystem::canonical(path, missing);
  return missing ? path : target;
}

void write_whole(const std::filesystem::path& path, std::string_view content) {
  File file(path, File::Mode::kWrite);
  file.write(content);
  file.close();
}

/// A hidden file beside its target, which is removed unless it has been renamed.
class Draft {
 public:
  Draft(const std::filesystem::path& target, std::string_view content) : path_(target_of(target)) {
    // Shards on several machines may share a folder.
    path_.replace_filename(fmt::format(".faultline.{}.{:x}.tmp", getpid(), std::random_device()()));
    try {
      write_whole(path_, content);
    } catch (const InputError& error) {
      discard();
      const std::string_view message = error.what();
      throw InputError(fmt::format("cannot write {}{}", target.string(), message.substr(message.rfind(':'))));
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { discard(); }

  const std::filesystem::path& path() const { return path_; }

 private:
  void discard() const { unlink(path_.c_str()); }

  std::filesystem::path path_;
};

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

double File::fraction_read() const {
  std::error_code unknown;
  return static_cast<double>(std::ftell(file_.get())) /
         static_cast<double>(std::filesystem::file_size(path_, unknown));
}

void File::write(std::string_view bytes) {
  const std::size_t written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get());
  if (written != bytes.size() || std::fflush(file_.get()) != 0) fail("write");
}

void File::close() {
  if (std::fclose(file_.release()) != 0) fail("write");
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
  if (is_stream(path)) return write_whole(path, content);
  const Draft draft(path, content);
  std::error_code error;
  std::filesystem::rename(draft.path(), target_of(path), error);
  check(error, "write", path);
}

void keep_if_possible(const std::filesystem::path& path, std::string_view content) try {
  prepare_folder(path.parent_path());
  replace_file(path, content);
} catch (const InputError&) {
  return;
}

void move_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  prepare_folder(to.parent_path());
  std::error_code error;
  std::filesystem::rename(from, to, error);
  check(error, "move", from);
}

void prepare_file(const std::filesystem::path& path) {
  constexpr std::size_t kLeastRoom = 256 << 10;
  if (is_stream(path)) return;
  prepare_folder(std::filesystem::absolute(path).parent_path());
  std::error_code missing;
  if (std::filesystem::is_directory(path, missing))
    check(make_error_code(std::errc::is_a_directory), "write", path);
  const Draft trial(path, std::string(kLeastRoom, ' '));
}

std::string path_beside(const std::string& path, const std::string& folder) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::path(folder) / path;
  const bool is_from_here = !std::filesystem::exists(beside, ignored) && std::filesystem::exists(path, ignored);
  return std::filesystem::absolute(is_from_here ? std::filesystem::path(path) : beside, ignored);
}

void prepare_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  check(error, "create the folder", folder);
  if (access(folder.c_str(), W_OK | X_OK) != 0) check({errno, std::generic_category()}, "write to", folder);
}

}  // namespace faultline
