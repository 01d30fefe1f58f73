#pragma once

#include "faultline/core/units.hpp"

namespace faultline {

/// Progress on standard error: one line that rewrites itself on a terminal, and a line now and then in a log.
class Progress {
 public:
  /// Without a unit, it shows only a percentage, and nothing at all unless the work takes a while.
  explicit Progress(std::string task, double total = 1, std::string unit = "");
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(double done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string task_;
  double total_;
  std::string unit_;
  bool is_terminal_;
  double first_done_ = 0;
  Clock::time_point started_at_ = Clock::now();
  Clock::time_point shown_at_ = started_at_;
};

}  // namespace faultline
