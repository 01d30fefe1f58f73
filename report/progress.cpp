#include "faultline/report/progress.hpp"

#include <cstdio>

#include <fmt/core.h>
#include <unistd.h>

namespace faultline {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string task, Duration total)
    : task_(std::move(task)), total_(total), is_terminal_(isatty(STDERR_FILENO) != 0) {
  std::fputs((task_ + (is_terminal_ ? "" : "\n")).c_str(), stderr);
}

Progress::~Progress() {
  if (is_terminal_) std::fputs(kEraseLine, stderr);
}

void Progress::show(Duration done) {
  const Clock::time_point now = Clock::now();
  if (now - shown_at_ < (is_terminal_ ? 100ms : 5s)) return;
  shown_at_ = now;
  const double fraction = ratio(done, total_);
  const std::string line =
      fmt::format("{}: {:.0f}%, {:.0f} of {:.0f} s, about {:.0f} s to go", task_, 100 * fraction, to_seconds(done),
                  to_seconds(total_), to_seconds(now - started_at_) * (1 - fraction) / fraction);
  std::fputs((is_terminal_ ? kEraseLine + line : line + '\n').c_str(), stderr);
}

}  // namespace faultline
