// Builds the wait graph from timeouts. A line gives a rank's place in its group, and no line lists a group's
// members. They are inferred: frameworks lay a group out at even steps, and lay out its siblings alike.
#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using explain::Activity;
using Kind = Fact::Kind;

struct Group {
  std::string description;
  std::map<std::int64_t, Rank> places;
  bool is_shared_name = false;  ///< PyTorch 2.3 numbers groups on each rank by itself
  std::int64_t stride = 0;      ///< 0 if unknown, and -1 if uneven
};

/// The ranks that have timed out in one collective, each with the line that says most.
using Waiters = std::map<Rank, const Fact*>;

/// What all members must have alike. Empty where they may differ.
std::string signature_of(const Fact& fact) {
  const auto has = [&](const char* part) { return fact.name.find(part) != std::string::npos; };
  if (has("SEND") || has("RECV") || has("COALESCED")) return "";
  if (has("ALLTOALL") || fact.name == "GATHER" || fact.name == "SCATTER" || fact.elements_in < 0) return fact.name;
  return fmt::format("{} of {} elements", fact.name, std::max(fact.elements_in, fact.elements_out));
}

class WaitBuilder {
 public:
  WaitBuilder(const Incident& incident, explain::JobState& state)
      : incident_(incident), state_(state), size_(incident.processes().size()) {}

  void run() {
    const Facts waits = incident_.those([](const Fact& fact) { return fact.is_wait() && fact.rank != kNoRank; });
    for (const Fact* wait : waits) note_group(*wait);
    for (const Fact* wait : waits) note_op(*wait);
    for (auto& [name, group] : groups_) measure(group);
    for (const auto& [key, op] : ops_) find_mismatch(key.first, key.second, op);
    for (const auto& [key, op] : ops_) add_op(key.first, op);
    // Of these, nothing says for whom they wait.
    const Ranks others = those_of(incident_.processes().all(), [&](Rank rank) {
      return incident_.wait_of(rank) != nullptr && !state_.graph.is_waiting(rank) && !ops_of_.contains(rank);
    });
    if (state_.graph.waits().empty() || ops_.empty())
      state_.add_wait(others, silent_, "a group that the logs do not name");
  }

 private:
  void note_group(const Fact& fact) {
    explain::RankStatus& rank = state_.ranks[fact.rank];
    if (rank.activity != Activity::kWaiting) rank = {Activity::kWaiting, "call", incident_.quote({&fact})};
    if (fact.group.empty() || fact.place < 0) return;
    Group& group = groups_[fact.group];
    group.description = fact.description;
    if (group.places.emplace(fact.place, fact.rank).first->second != fact.rank) group.is_shared_name = true;
    if (fact.number >= 0) groups_of_ops_.emplace(std::tuple(fact.rank, fact.place, fact.number), fact.group);
  }

  /// The line that names the op lacks the group, which another line about the same op has.
  void note_op(const Fact& fact) {
    if (fact.kind > Kind::kAborting || (fact.number < 0 && fact.timeout_ms < 0) || fact.place < 0) return;
    std::string group = fact.group;
    const auto named = groups_of_ops_.find({fact.rank, fact.place, fact.number});
    if (group.empty() && named != groups_of_ops_.end()) group = named->second;
    if (group.empty() && groups_.empty() && fact.place == fact.rank) group = "0";
    if (group.empty() || (groups_.contains(group) && groups_.at(group).is_shared_name)) return;
    const Fact*& line = ops_[{group, fact.number}][fact.rank];
    if (line == nullptr || (line->name.empty() && !fact.name.empty())) line = &fact;
    ops_of_.insert(fact.rank);
    if (groups_.contains(group))
      groups_of_calls_[{groups_.at(group).description, signature_of(fact)}].insert(group);
    state_.ranks[fact.rank] = {Activity::kWaiting, line->name.empty() ? "call" : line->name,
                               incident_.quote({line})};
  }

  void measure(Group& group) {
    const auto [first_place, first] = *group.places.begin();
    const auto [last_place, last] = *group.places.rbegin();
    auto& [stride, size] = layouts_[group.description];
    size = std::max(size, last_place + 1);
    if (first_place == last_place) return;
    group.stride = (last - first) / (last_place - first_place);
    for (const auto& [place, rank] : group.places) {
      if (group.stride <= 0 || rank != first + (place - first_place) * group.stride) group.stride = -1;
    }
    stride = stride == 0 || stride == group.stride ? group.stride : -1;
  }

  /// Empty if they cannot be told.
  Ranks members_of(const std::string& name) const {
    if (name == "0" || groups_.at(name).description == "default_pg") return incident_.processes().all();
    const Group& group = groups_.at(name);
    const bool has_siblings = !group.description.empty() && group.description != "undefined";
    const auto [sibling_stride, sibling_size] = layouts_.at(group.description);
    const std::int64_t stride = group.stride == 0 && has_siblings ? sibling_stride : group.stride;
    const std::int64_t first = group.places.begin()->second - group.places.begin()->first * stride;
    if (stride <= 0 || first < 0) return {};
    Ranks members;
    const std::int64_t size = has_siblings ? sibling_size : group.places.rbegin()->first + 1;
    for (std::int64_t rank = first; std::ssize(members) < size && rank < size_; rank += stride)
      members.push_back(static_cast<Rank>(rank));
    return members;
  }

  std::string describe(const std::string& name) const {
    const std::string description = groups_.contains(name) ? groups_.at(name).description : "";
    return fmt::format("{}group {}", description.empty() ? "" : description + ' ', name);
  }

  void add_op(const std::string& group, const Waiters& op) {
    Ranks waiters;
    bool is_collective = true;
    for (const auto& [rank, line] : op) {
      waiters.push_back(rank);
      is_collective = is_collective && !signature_of(*line).empty();
    }
    // A rank that has timed out in this group, or in an unknown one, may well have come to this op.
    Ranks awaited = those_of(members_of(group), [&](Rank rank) {
      if (incident_.wait_of(rank) == nullptr) return true;
      return is_collective && ops_of_.contains(rank) && !has_spoken_in(group, rank);
    });
    // Its last member may be missing from the inferred ones.
    if (!overlap(awaited, silent_) && silent_.size() == 1 && (awaited.empty() || !is_collective))
      awaited = silent_;
    if (awaited.empty() && members_of(group).empty())
      awaited = those_of(silent_, [&](Rank) { return silent_.size() <= kMostUnplaced; });
    state_.add_wait(waiters, awaited, describe(group));
    if (awaited.empty() && state_.stalled.empty()) {
      state_.stalled = fmt::format("{} of {}", state_.ranks[waiters.front()].call, describe(group));
      state_.stalled_ranks = waiters;
    }
  }

  bool has_spoken_in(const std::string& group, Rank rank) const {
    for (auto op = ops_.lower_bound({group, -1}); op != ops_.end() && op->first.first == group; ++op) {
      if (op->second.contains(rank)) return true;
    }
    return false;
  }

  bool is_seen_in_siblings(const std::string& group, const std::string& signature) const {
    const auto seen = groups_.contains(group) ? groups_of_calls_.find({groups_.at(group).description, signature})
                                              : groups_of_calls_.end();
    return seen != groups_of_calls_.end() && seen->second.size() > 1;
  }

  void find_mismatch(const std::string& group, std::int64_t number, const Waiters& op) {
    std::map<std::string, Facts> sides;
    for (const auto& [rank, line] : op) sides[signature_of(*line)].push_back(line);
    sides.erase("");
    if (sides.size() < 2) return;
    std::vector<explain::Side> weighed;
    weighed.reserve(sides.size());
    for (const auto& [signature, lines] : sides)
      weighed.push_back(incident_.side_of(lines, signature, is_seen_in_siblings(group, signature) ? 1 : 0));
    state_.add_mismatch(weigh(std::move(weighed), fmt::format("collective {} of {}", number, describe(group))));
  }

  // Beyond this many, a wait for all silent ranks says nothing, and would cost the square of the ranks.
  static constexpr std::size_t kMostUnplaced = 64;

  const Incident& incident_;
  explain::JobState& state_;
  int size_;
  std::map<std::string, Group> groups_;
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> layouts_;  ///< by description: stride and size
  std::map<std::tuple<Rank, std::int64_t, std::int64_t>, std::string> groups_of_ops_;
  std::map<std::pair<std::string, std::int64_t>, Waiters> ops_;  ///< by group and number
  std::set<Rank> ops_of_;                                        ///< the ranks that are in any of them
  std::map<std::pair<std::string, std::string>, std::set<std::string>>
      groups_of_calls_;  ///< by description and signature
  Ranks silent_ = incident_.silent();
};

}  // namespace

void add_waits(const Incident& incident, explain::JobState& state) { WaitBuilder(incident, state).run(); }

}  // namespace faultline::logs
