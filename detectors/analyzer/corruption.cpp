#include "faultline/detectors/analyzer/corruption.hpp"

#include <fmt/core.h>

namespace faultline::analyzer {

void WrongResults::observe(const Report& report, Duration now) {
  const Numerics& numerics = report.numerics;
  if (numerics.spoiled_step != 0 && numerics.spoiled_step != view_.report(report.rank).numerics.spoiled_step)
    spoiled_steps_.try_emplace(numerics.spoiled_step, now);
  if (numerics.lineage == 0) return;
  for (const Checksum& sum : numerics.checksums) {
    Position& position = positions_.try_emplace(sum.position, Position{now}).first->second;
    position.by_lineage_and_calls[{numerics.lineage, sum.calls}].push_back({report.rank, sum.hash});
  }
}

bool WrongResults::is_settled(Duration since, Duration now) const {
  return now - since >= settled_after_ ||
         view_.ranks_where([](const Report& report) { return !has_ended(report.phase) && !report.has_hung_up; })
             .empty();
}

const Findings& WrongResults::find(Duration now) {
  std::erase_if(spoiled_steps_, [&](const auto& entry) {
    if (!is_settled(entry.second, now)) return false;
    judge_gradients(entry.first, entry.second);
    return true;
  });
  while (!positions_.empty() && is_settled(positions_.begin()->second.first_heard_at, now)) {
    const auto position = positions_.extract(positions_.begin());
    for (const auto& [key, readings] : position.mapped().by_lineage_and_calls)
      judge_replicas(position.key(), key.first, readings, position.mapped().first_heard_at);
  }
  return findings_;
}

Findings WrongResults::recent() const {
  const bool is_recent = last_spoiled_step_ && *last_spoiled_step_ + 1 >= view_.totals().steps;
  return is_recent ? Findings{findings_[last_spoiled_finding_]} : Findings{};
}

/// A NaN reaches a rank's peers at its next call, and all ranks through the weights in the next step.
void WrongResults::judge_gradients(std::uint64_t step, Duration since) {
  const auto spoiled_in = [&](std::uint64_t that) {
    return view_.ranks_where(
        [&](const Report& report) { return that != 0 && report.numerics.spoiled_step == that; });
  };
  const Ranks spoiled = spoiled_in(step);
  if (spoiled.empty() || !spoiled_in(step - 1).empty()) return;
  const auto call_of = [&](Rank rank) { return view_.report(rank).numerics.spoiled_call; };
  std::map<int, std::uint64_t> first_calls;  // by role, as other roles count other calls
  for (const Rank rank : spoiled) {
    std::uint64_t& first = first_calls.try_emplace(view_.role_of(rank), call_of(rank)).first->second;
    first = std::min(first, call_of(rank));
  }
  Ranks origins = those_of(spoiled, [&](Rank rank) { return call_of(rank) == first_calls[view_.role_of(rank)]; });
  const bool is_everyones = std::ssize(origins) == view_.ranks() && view_.ranks() > 1;
  const std::string evidence =
      is_everyones ? fmt::format(
                         "In step {} the gradients of all ranks ceased to be finite at once, so no GPU stands "
                         "out; look at the learning rate and the data, and go back to a checkpoint from before.",
                         step)
                   : fmt::format(
                         "In step {} the gradient of {} was the first not to be finite, before any reduction; run "
                         "that step again, as a NaN that comes back is the data's or the model's, and one that "
                         "does not points to that GPU.",
                         step, view_.describe(origins));
  last_spoiled_step_ = step;
  last_spoiled_finding_ = findings_.size();
  findings_.push_back({.fault_class = FaultClass::kC1,
                       .ranks = is_everyones ? Ranks{} : origins,
                       .since = since,
                       .evidence = evidence,
                       .is_ambiguous = !is_everyones && first_calls.size() > 1});
}

void WrongResults::judge_replicas(std::uint64_t step, std::uint64_t lineage, const std::vector<Reading>& readings,
                                  Duration since) {
  std::map<std::uint64_t, std::vector<Rank>> by_hash;
  for (const Reading& reading : readings) by_hash[reading.hash].push_back(reading.rank);
  if (by_hash.size() < 2) return;
  const Ranks replicas =
      view_.ranks_where([&](const Report& report) { return report.numerics.lineage == lineage; });
  const Ranks most = sorted_set(
      std::ranges::max_element(by_hash, {}, [](const auto& each) { return each.second.size(); })->second);
  // Replicas that all go their own ways are meant to, as in local SGD.
  const bool is_pair = replicas.size() == 2;
  if (!is_pair && 2 * most.size() <= replicas.size()) return;
  std::vector<Rank> found;
  for (const Reading& reading : readings) {
    if ((is_pair || !contains(most, reading.rank)) && !contains(strays_, reading.rank))
      found.push_back(reading.rank);
  }
  if (found.empty()) return;
  const Ranks strays = sorted_set(std::move(found));
  strays_ = united(strays_, strays);
  const std::string evidence =
      is_pair ? fmt::format(
                    "By step {} the weights of {} differ, which were the same, and there is no third copy to tell "
                    "which is right",
                    step, view_.describe(strays))
              : fmt::format("By step {} the weights of {} have left those of {} other replicas, which agree", step,
                            view_.describe(strays), most.size());
  findings_.push_back(
      {.fault_class = FaultClass::kC1,
       .ranks = strays,
       .since = since,
       .evidence =
           evidence + "; look for code that changes them on one rank, and otherwise test that GPU's memory.",
       .is_ambiguous = is_pair});
}

}  // namespace faultline::analyzer
