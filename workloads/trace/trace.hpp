#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "faultline/core/comm/signature.hpp"
#include "faultline/workloads/trace/profile.hpp"

namespace faultline::trace {

/// A process group, or the sends from one rank to another within one.
struct TracedGroup {
  std::string name;
  std::string label;
  Ranks ranks;
  Rank sender = kNoRank;

  auto operator<=>(const TracedGroup&) const = default;
};

/// What the members of a group do together in each step.
struct TracedOp {
  int group = 0;
  Signature signature;
  std::vector<double> transfers;  ///< by step: from the last member's entry to its end; NaN if no trace shows that
};

/// A rank makes a call, or waits for one to end.
struct Event {
  int call = 0;  ///< among its calls of the step
  bool is_wait = false;
  bool is_of_last_step = false;
};

struct TracedRank {
  Rank source = 0;       ///< itself, or the rank whose trace stands in for its own
  int like = 0;          ///< ranks that do the same work share this number
  std::vector<int> ops;  ///< by call
  std::vector<Event> events;
  /// By step, the seconds of work before each event and after the last. Waits are not in it.
  std::vector<std::vector<double>> work;
};

/// Those steps of a real job that make its usual calls.
struct Trace {
  std::vector<TracedGroup> groups;
  std::vector<TracedOp> ops;  ///< a group's are in their order
  std::vector<TracedRank> ranks;
  std::vector<double> steps;  ///< as measured, in seconds
  std::vector<std::string> assumptions;
};

/// The traces in a folder, or in the `calls` of a recording. Empty if it has none.
std::vector<std::filesystem::path> profiles_in(const std::filesystem::path& folder);

// Each throws InputError.
Trace read_trace(const std::vector<std::filesystem::path>& files);
Trace trace_of(std::vector<Profile> profiles);

}  // namespace faultline::trace
