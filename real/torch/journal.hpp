#pragma once

#include <set>

#include "faultline/faults/fault.hpp"
#include "faultline/real/torch/course.hpp"
#include "faultline/real/wire/frame.hpp"

namespace faultline::real {

/// Works out a job's course from what its processes say as it happens, with no help from the script. The weights
/// that a step begins with tell which earlier step the job has gone back to. An interruption begins when a process
/// ends or fails, its group shrinks or it goes back, and ends with the first step of a process that has begun
/// anew.
class Journal {
 public:
  /// One for each connection.
  struct Process {
    Rank rank = kNoRank;
    std::optional<std::uint64_t> steps;  ///< absent until its first
    std::uint64_t weights = 0;
    std::uint64_t size = 0;
    std::optional<std::size_t> attempt;  ///< the number of recoveries before it last took part
    bool is_fresh = true;                ///< it has made no step since it started, failed or joined a new group
    bool has_loaded = false;
  };

  explicit Journal(Duration launched_at) : course_{.launched_at = launched_at} {}

  Process start(Rank rank, Duration now);
  /// Ignores the frames that are not its own. Throws InputError.
  void take(Process& process, const Frame& frame, Duration now);
  void end(const Process& process, Duration now);

  /// A process has been started that may never come to join.
  void note_restart();

  const JobCourse& course() const { return course_; }

  /// With its times counted from `origin`.
  JobCourse course_since(Duration origin) const;

 private:
  void note_trouble(const Process& process, Duration now, Rank ended = kNoRank);
  void take_step(Process& process, const Frame& frame, Duration now);
  std::optional<std::uint64_t> step_with(std::uint64_t weights, Rank rank) const;
  std::uint64_t resume(Process& process, const StepState& before, bool is_new_optimizer, Duration now);
  void advance(std::uint64_t steps, Duration now);

  JobCourse course_;
  std::size_t attempt_ = 0;
  std::uint64_t attempt_began_with_ = 0;
  std::set<std::uint64_t> saved_steps_;
};

}  // namespace faultline::real
