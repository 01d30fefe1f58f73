#pragma once

#include <functional>
#include <vector>

#include <sys/types.h>

#include "faultline/core/units.hpp"

namespace faultline::real {

/// The most ranks that a real backend starts on one machine.
constexpr int kMostLocalRanks = 64;

/// Forked processes, none of which outlives this object or this process.
class Children {
 public:
  Children() = default;
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() { end(0s); }

  /// Runs `work` in a new process that exits with its result. Only for a process with a single thread.
  pid_t start(const std::function<int()>& work);

  /// Kills one, and waits until it is gone.
  void kill_one(pid_t child);

  /// Whether any has exited with a status other than 0. One that a signal killed has not.
  bool any_failed();
  bool all_ended();

  /// Gives them `grace` to end by themselves, and kills the rest.
  void end(Duration grace);

 private:
  std::vector<pid_t> running_;
  bool failed_ = false;
};

}  // namespace faultline::real
