#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "faultline/core/ranks.hpp"
#include "faultline/core/units.hpp"

namespace faultline::real {

/// A rank's state after a step.
struct StepState {
  std::uint64_t weights = 0;    ///< a digest of a sample of them
  std::uint64_t optimizer = 0;  ///< likewise
  double learning_rate = 0;
  std::array<double, 8> sketch{};  ///< sums of parts of that sample
  Duration at{};
};

/// How a user's job went, through all of its restarts. A step that it made again counts once.
struct JobCourse {
  struct Progress {
    Duration at{};
    std::uint64_t steps = 0;
  };

  struct Save {
    std::uint64_t step = 0;
    Rank rank = 0;  ///< the lowest that writes any
  };

  /// A sign that the job has met some trouble.
  struct Reaction {
    Duration at{};
    Rank ended = kNoRank;  ///< if it is the end of a process
  };

  /// From the first such sign until the job has made a step again.
  struct Interruption {
    Duration at{};
    std::optional<Duration> resumed_at;
    std::uint64_t from = 0;           ///< the steps done before
    std::optional<std::uint64_t> to;  ///< those that it went on from; absent for weights that it never had
    bool has_restarted = false;       ///< it has started processes anew
    bool has_loaded = false;
    bool has_shrunk = false;
    bool has_lost_optimizer = false;  ///< it has the weights of that step, but not the optimizer's state

    std::uint64_t steps_lost() const { return from - std::min(from, to.value_or(from)); }
  };

  /// One rank's states, by the number of steps done.
  struct History {
    std::map<std::uint64_t, StepState> first;  ///< as it first had them
    std::map<std::uint64_t, StepState> last;   ///< on the way to where it is now
  };

  Duration launched_at{};
  std::optional<Duration> joined_at;
  std::uint64_t steps = 0;
  bool has_finite_weights = true;
  Duration longest_pause{};        ///< between two steps
  std::vector<Progress> progress;  ///< thinned out if there are very many
  std::vector<Save> saves;         ///< only where their writes are watched
  std::vector<Reaction> reactions;
  std::vector<Interruption> interruptions;
  std::vector<History> ranks;

  bool is_interrupted() const { return !interruptions.empty() && !interruptions.back().resumed_at; }
};

}  // namespace faultline::real
