#pragma once

#include <map>

#include "faultline/real/execute.hpp"
#include "faultline/real/worker/worker.hpp"
#include "faultline/support/child_process.hpp"

namespace faultline::real {

/// The workers that this process has started, and the memory that they share.
class WorkerPool {
 public:
  WorkerPool(const Job& job, const Timeline& timeline, ExecutionSettings settings, std::string token);

  /// For those of the ranks that have none. A new process knows the job and the timeline as they are now.
  void start(const DescribedJob& job, const Ranks& ranks, const Address& coordinator);

  void stop(Rank rank, bool keeps_state);

  /// Whether any has exited with a status other than 0. One that a signal killed has not.
  bool any_failed();

  /// Gives them `grace` to end by themselves. The rest are killed with this object.
  void wait_for_all(Duration grace);

 private:
  const Timeline& timeline_;
  ExecutionSettings settings_;
  std::string token_;
  LinkReservations reservations_;
  StateWindows windows_;
  std::map<Rank, ChildProcess> processes_;  ///< by their first rank
};

}  // namespace faultline::real
