#include "faultline/report/progress.hpp"

#include <cstdio>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/report/colorizer.hpp"

namespace faultline {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

std::string time_left(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

Progress::Progress(std::string task, double total, std::string unit)
    : task_(std::move(task)),
      total_(total),
      unit_(std::move(unit)),
      is_terminal_(is_capable_terminal(STDERR_FILENO)) {
  if (!unit_.empty()) std::fputs((task_ + (is_terminal_ ? "" : "\n")).c_str(), stderr);
}

Progress::~Progress() {
  if (is_terminal_) std::fputs(kEraseLine, stderr);
}

void Progress::show(double done) {
  const Clock::time_point now = Clock::now();
  // What comes before the first sign of progress, such as a job's start-up, does not recur.
  if (done > 0 && first_done_ == 0) {
    first_done_ = done;
    started_at_ = now;
  }
  if (done <= first_done_ || now - shown_at_ < (is_terminal_ ? 100ms : 5s)) return;
  shown_at_ = now;
  const double fraction = done / total_;
  const std::string count = unit_.empty() ? "" : fmt::format("{:.0f} of {:.0f} {}, ", done, total_, unit_);
  const std::string line =
      fmt::format("{}: {:.0f}%, {}about {} to go", task_, 100 * fraction, count,
                  time_left(to_seconds(now - started_at_) * (total_ - done) / (done - first_done_)));
  std::fputs((is_terminal_ ? kEraseLine + line : line + '\n').c_str(), stderr);
}

}  // namespace faultline
