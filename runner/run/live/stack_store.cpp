#include "faultline/runner/run/live/stack_store.hpp"

#include <sstream>
#include <tuple>

#include <fmt/core.h>

#include "faultline/detectors/view/waits.hpp"

namespace faultline {
namespace {

using real::StackKind;

constexpr std::size_t kLongestStack = 16 << 10;

// A departure from longer ago has nothing to do with a mismatch that is found now.
constexpr Duration kOldestDeparture = 20s;

std::string call_in(const Report& report, const JobView& view) {
  const CommunicatorReport* op = blocking_op(report);
  if (op == nullptr) return "";
  const Call& call = op->current;
  std::string name = to_string(call.signature);
  if (call.receive_from != kNoRank) name = fmt::format("receive from rank {}", call.receive_from);
  if (call.send_to != kNoRank) name = fmt::format("send to rank {}", call.send_to);
  return fmt::format("{} in {}", name, view.describe_group(op->id));
}

std::string departure_in(const Report& report) {
  return report.patterns.empty()
             ? ""
             : to_string(std::ranges::max(report.patterns, {}, [](const CallPattern& pattern) {
                           return std::pair(
                               pattern.departed_at > 0 && !pattern.is_settled,
                               pattern.departed_at > 0 && pattern.communicator != CallPattern::kAllCalls);
                         }).signature);
}

}  // namespace

void StackStore::add(Rank rank, StackKind kind, std::string frames, Duration now) {
  if (frames.size() <= kLongestStack) stacks_[rank][static_cast<std::size_t>(kind)] = {std::move(frames), now};
}

StackKind StackStore::kind_for_culprit(const Diagnosis& diagnosis) const {
  const Rank rank = diagnosis.ranks.front();
  const Duration departed_at = stack(rank, StackKind::kDeparture).at;
  if (diagnosis.fault_class == FaultClass::kH2 &&
      departed_at >= std::max<Duration>(diagnosis.at - kOldestDeparture, 0s))
    return StackKind::kDeparture;
  if (diagnosis.fault_class == FaultClass::kS1) return StackKind::kWorking;
  return stack(rank, StackKind::kWaiting).at > stack(rank, StackKind::kWorking).at ? StackKind::kWaiting
                                                                                   : StackKind::kWorking;
}

/// Best is a rank that now waits in one of the culprit's groups.
std::optional<Rank> StackStore::victim_of(const Diagnosis& diagnosis, const JobView& view) const {
  const auto merit = [&](Rank rank) {
    const CommunicatorReport* op = blocking_op(view.report(rank));
    return std::tuple(op != nullptr,
                      op != nullptr && overlap(view.manifest().communicators[op->id].ranks, diagnosis.ranks),
                      stack(rank, StackKind::kWaiting).at);
  };
  std::optional<Rank> best;
  for (Rank rank = 0; rank < view.ranks(); ++rank) {
    if (contains(diagnosis.ranks, rank) || stack(rank, StackKind::kWaiting).frames.empty()) continue;
    if (!best || merit(rank) > merit(*best)) best = rank;
  }
  return best;
}

RankStack StackStore::describe(Rank rank, StackKind kind, const JobView& view, bool is_hung) const {
  RankStack described{rank, view.manifest().hosts[view.manifest().ranks[rank].host]};
  // In a job that moves, the report and the stack are of different moments.
  if (kind == StackKind::kWaiting && is_hung) described.call = call_in(view.report(rank), view);
  if (kind == StackKind::kDeparture) described.call = departure_in(view.report(rank));
  std::istringstream lines(stack(rank, kind).frames);
  for (std::string line; std::getline(lines, line);) described.frames.push_back(line);
  return described;
}

std::vector<RankStack> StackStore::stacks_for(const Diagnosis& diagnosis, const JobView& view) const {
  const bool is_hung = !is_slowness(diagnosis.fault_class);
  std::vector<RankStack> stacks;
  if (!diagnosis.ranks.empty())
    stacks.emplace_back(describe(diagnosis.ranks.front(), kind_for_culprit(diagnosis), view, is_hung)).is_culprit =
        true;
  if (const std::optional<Rank> victim = victim_of(diagnosis, view))
    stacks.push_back(describe(*victim, StackKind::kWaiting, view, is_hung));
  std::erase_if(stacks, [](const RankStack& each) { return each.frames.empty(); });
  return stacks;
}

}  // namespace faultline
