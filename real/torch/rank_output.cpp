#include "faultline/real/torch/rank_output.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faultline/core/error.hpp"

namespace faultline::real {

RankOutput::RankOutput(const std::filesystem::path& folder, Rank rank) : file_(std::tmpfile(), std::fclose) {
  if (!file_)
    throw InputError(fmt::format("cannot make a file for the output of rank {}: {}", rank,
                                 std::generic_category().message(errno)));
  fcntl(file(), F_SETFD, FD_CLOEXEC);
  fcntl(file(), F_SETFL, O_APPEND);
  if (folder.empty()) return;
  const std::string name = fmt::format("rank-{}.log", rank);
  keep_if_possible(folder.parent_path() / kMarksFolder / name, "");
  prepare_folder(folder);
  log_.emplace(folder / name, File::Mode::kWrite);
}

std::string RankOutput::read(off_t from, std::size_t most) const {
  std::string text(most, '\0');
  text.resize(std::max<ssize_t>(pread(file(), text.data(), most, from), 0));
  return text;
}

off_t RankOutput::size() const {
  struct stat status {};
  fstat(file(), &status);
  return status.st_size;
}

std::string RankOutput::take_new(bool is_at_end) {
  constexpr off_t kMostAtOnce = 1 << 20;
  const std::string bytes = read(taken_, std::clamp<off_t>(size() - taken_, 0, kMostAtOnce));
  taken_ += std::ssize(bytes);
  std::string text = lines_.add(bytes);
  return is_at_end && text.empty() ? (bytes.empty() ? lines_.finish() : take_new(true)) : text;
}

void RankOutput::log(std::string_view text) try {
  if (log_) log_->write(text);
} catch (const InputError&) {
  log_.reset();
  throw;
}

std::string RankOutput::tail() const {
  constexpr off_t kRead = 64 << 10;
  constexpr std::size_t kShown = 1500;
  std::string text = masked(read(std::max<off_t>(size() - kRead, 0), kRead));
  text.erase(text.find_last_not_of(" \r\n") + 1);
  if (text.size() <= kShown) return text;
  text.erase(0, text.size() - kShown);
  return text.erase(0, text.find('\n') + 1);
}

}  // namespace faultline::real
