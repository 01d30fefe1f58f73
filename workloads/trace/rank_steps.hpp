#pragma once

#include <map>
#include <set>

#include "faultline/workloads/trace/trace.hpp"

namespace faultline::trace {

/// Numbers groups as they turn up.
class GroupTable {
 public:
  int number_of(const TracedGroup& group) {
    const auto [known, is_new] = numbers_.try_emplace(group, static_cast<int>(groups.size()));
    if (is_new) groups.push_back(group);
    return known->second;
  }

  std::vector<TracedGroup> groups;

 private:
  std::map<TracedGroup, int> numbers_;
};

/// One step of one rank, as it really went.
struct RankStep {
  struct TimedCall {
    int group = 0;
    Signature signature;
    double start = 0;
    double end = 0;
    bool is_end_exact = true;  ///< otherwise it was only found to have ended by then
    double work_at_start = 0;  ///< the step's work so far
    double work_at_end = 0;    ///< the same where the rank waited for it, or else where it ended
  };

  double length = 0;
  double work = 0;
  std::vector<TimedCall> calls;
  std::vector<Event> events;
  std::vector<double> work_at_event;
};

/// By the steps' numbers. Adds what it had to assume. Throws InputError if the profile lacks groups or sizes.
std::map<std::int64_t, RankStep> steps_of(Profile profile, GroupTable& table, std::set<std::string>& assumptions);

}  // namespace faultline::trace
