#include "faultline/real/torch/rank_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"

namespace faultline::real {

void prepare_log_folder(const std::filesystem::path& folder, std::string_view extension) {
  prepare_folder(folder);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with("rank-") && entry.path().extension() == extension)
      std::filesystem::remove(entry.path(), ignored);
  }
}

RankOutput::RankOutput(const std::filesystem::path& folder, Rank rank)
    : file_(
          folder.empty() ? std::tmpfile() : std::fopen((folder / fmt::format("rank-{}.log", rank)).c_str(), "w+"),
          std::fclose) {
  if (!file_)
    throw InputError(fmt::format("cannot make a file for the output of rank {}: {}", rank,
                                 std::generic_category().message(errno)));
  fcntl(file(), F_SETFD, FD_CLOEXEC);
  fcntl(file(), F_SETFL, O_APPEND);
}

std::string RankOutput::read(off_t from, std::size_t most) const {
  std::string text(most, '\0');
  text.resize(std::max<ssize_t>(pread(file(), text.data(), most, from), 0));
  return text;
}

std::string RankOutput::take_new(bool is_at_end) {
  constexpr std::size_t kMostAtOnce = 1 << 16;
  std::string text = read(taken_, kMostAtOnce);
  if (!is_at_end && text.size() < kMostAtOnce) text.resize(text.find_last_of("\r\n") + 1);
  taken_ += std::ssize(text);
  return text;
}

std::string RankOutput::tail() const {
  constexpr off_t kShown = 1500;
  struct stat status {};
  fstat(file(), &status);
  std::string text = read(std::max<off_t>(status.st_size - kShown, 0), kShown);
  text.erase(text.find_last_not_of(" \r\n") + 1);
  if (status.st_size > kShown) text.erase(0, text.find('\n') + 1);
  return text;
}

}  // namespace faultline::real
