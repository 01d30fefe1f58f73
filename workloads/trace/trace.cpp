// Joins the ranks' steps into one job. It keeps the steps that make the job's usual calls, lets traced ranks stand
// in for the others, and matches each group's calls by their order.
#include "faultline/workloads/trace/trace.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"
#include "faultline/workloads/trace/rank_steps.hpp"

namespace faultline::trace {
namespace {

namespace fs = std::filesystem;
using Steps = std::map<std::int64_t, RankStep>;

// Of ranks, steps and calls together. Beyond it the tables would take gigabytes.
constexpr double kMostCalls = 1e8;

class TraceBuilder {
 public:
  void add(Profile profile) {
    if (profile.rank == kNoRank || profile.rank >= profile.world_size)
      throw InputError(
          "a trace does not say which rank of how many it is; start the profiler after init_process_group");
    if (world_size_ != 0 && profile.world_size != world_size_)
      throw InputError(fmt::format("the traces are of jobs of {} and of {} ranks; keep one job's in a folder",
                                   world_size_, profile.world_size));
    world_size_ = profile.world_size;
    const Rank rank = profile.rank;
    traced_[rank].merge(steps_of(std::move(profile), table_, assumptions_));
  }

  Trace build() {
    choose_steps();
    double calls = 0;
    for (const auto& [rank, steps] : traced_)
      calls = std::max(calls, static_cast<double>(steps.at(kept_.front()).calls.size()));
    if (calls == 0)
      throw InputError(
          "the traced steps have no collective, send or receive; profile a job of several ranks with "
          "ProfilerActivity.CPU and .CUDA");
    if (calls * world_size_ * static_cast<double>(kept_.size()) > kMostCalls)
      throw InputError(
          fmt::format("the trace stands for more than {:.0f} calls; profile fewer steps", kMostCalls));
    trace_.ranks.resize(world_size_);
    for (Rank rank = 0; rank < world_size_; ++rank) add_rank(rank);
    for (std::size_t op = 0; op < trace_.ops.size(); ++op) measure(op);
    if (std::ssize(traced_) < world_size_)
      assumptions_.insert(
          fmt::format("{} of {} ranks were not traced, and copy a rank that was; a wait for one of them counts as "
                      "a slow transfer",
                      world_size_ - std::ssize(traced_), world_size_));
    trace_.groups = std::move(table_.groups);
    find_likes();
    trace_.assumptions.assign(assumptions_.begin(), assumptions_.end());
    return std::move(trace_);
  }

 private:
  void choose_steps() {
    std::map<std::uint64_t, std::vector<std::int64_t>> by_calls;
    std::size_t common = 0;
    for (const auto& entry : traced_.begin()->second) {
      const std::int64_t number = entry.first;
      if (!std::ranges::all_of(traced_, [&](const auto& other) { return other.second.contains(number); }))
        continue;
      std::uint64_t hash = 0;
      for (const auto& [rank, steps] : traced_) {
        for (const RankStep::TimedCall& call : steps.at(number).calls)
          hash = hash_of(hash, rank, call.group, call.signature.op);
      }
      by_calls[hash].push_back(number);
      ++common;
    }
    if (common == 0)
      throw InputError(
          "the traces have no whole step in common; trace the same steps on all ranks, and let the job make at "
          "least ten");
    kept_ = std::ranges::max_element(by_calls, {}, [](const auto& entry) { return entry.second.size(); })->second;
    if (kept_.size() < common)
      assumptions_.insert(
          fmt::format("{} of {} steps make other calls than most, as an evaluation does, and are left out",
                      common - kept_.size(), common));
    // Ranks that begin a short trace early only wait for the others, so the shortest total is the job's.
    const auto total_of = [&](const auto& entry) {
      return std::accumulate(kept_.begin(), kept_.end(), 0.0, [&](double sum, std::int64_t number) {
        return sum + entry.second.at(number).length;
      });
    };
    const Steps& last_to_begin = std::ranges::min_element(traced_, {}, total_of)->second;
    for (const std::int64_t number : kept_) trace_.steps.push_back(last_to_begin.at(number).length);
    std::vector<std::size_t> order(kept_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t step) { return trace_.steps[step]; });
    typical_ = kept_[order[order.size() / 2]];
  }

  /// A traced rank of the same pipeline stage. Stages are as wide as the distance between a sender and its peer.
  Rank source_of(Rank rank) const {
    if (traced_.contains(rank)) return rank;
    int width = world_size_;
    for (const TracedGroup& group : table_.groups) {
      if (group.sender != kNoRank) width = std::min(width, group.ranks[1] - group.ranks[0]);
    }
    const auto first = traced_.lower_bound(rank / width * width);
    const auto count = std::distance(first, traced_.lower_bound(rank / width * width + width));
    if (count == 0)
      throw InputError(fmt::format(
          "rank {} has no trace, nor has any other of its pipeline stage; trace one rank of each", rank));
    return std::next(first, rank % count)->first;
  }

  /// The group that is to `rank` what this one is to `source`, in a regular grid of ranks.
  int group_for(Rank rank, Rank source, int number) {
    TracedGroup group = table_.groups[number];
    if (rank == source || (group.sender == kNoRank && contains(group.ranks, rank))) return number;
    const int stride = group.ranks[1] - group.ranks[0];
    const int shift = group.sender != kNoRank
                          ? rank - source
                          : rank - rank / stride % static_cast<int>(group.ranks.size()) * stride - group.ranks[0];
    for (Rank& member : group.ranks) member += shift;
    if (group.sender != kNoRank) group.sender += shift;
    if (group.ranks.front() < 0 || group.ranks.back() >= world_size_ || !contains(group.ranks, rank))
      throw InputError(fmt::format(
          "rank {} has no trace, and its groups do not follow from those of rank {}; trace it too", rank, source));
    const auto known = std::ranges::find_if(table_.groups, [&](const TracedGroup& other) {
      return other.ranks == group.ranks && other.sender == group.sender && other.label == group.label;
    });
    return table_.number_of(known != table_.groups.end() ? TracedGroup(*known) : group);
  }

  void add_rank(Rank rank) {
    TracedRank& own = trace_.ranks[rank];
    own.source = source_of(rank);
    const Steps& steps = traced_.at(own.source);
    const RankStep& typical = steps.at(typical_);
    std::map<int, std::pair<int, int>> groups;  // by the source's: this rank's, and its calls there so far
    for (const RankStep::TimedCall& call : typical.calls) {
      const auto [known, is_first] = groups.try_emplace(call.group);
      auto& [group, calls] = known->second;
      if (is_first) group = group_for(rank, own.source, call.group);
      const auto [entry, is_new] = ops_.try_emplace({group, calls++}, static_cast<int>(trace_.ops.size()));
      if (is_new) trace_.ops.push_back({group, call.signature});
      callers_.resize(trace_.ops.size());
      callers_[entry->second].emplace_back(rank, own.ops.size());
      Signature& agreed = trace_.ops[entry->second].signature;
      if (agreed.op != call.signature.op) refuse_unmatched(group);
      if (call.signature.size > agreed.size) agreed = call.signature;
      own.ops.push_back(entry->second);
    }
    own.events = typical.events;
    std::erase_if(own.events, [&](const Event& event) { return event.call >= std::ssize(own.ops); });
    add_unseen_waits(own);
    for (const std::int64_t number : kept_) own.work.push_back(work_between(own.events, steps.at(number)));
  }

  /// A call that ended in good time shows no wait, yet on slower links the rank would need its result: that of a
  /// reduction or a send by the step's end, and any other before the group's next call.
  void add_unseen_waits(TracedRank& own) const {
    std::vector<bool> is_awaited(own.ops.size());
    for (const Event& event : own.events) is_awaited[event.call] = is_awaited[event.call] || event.is_wait;
    std::vector<Event> events;
    std::map<int, int> open;  // by group
    for (const Event& event : own.events) {
      const TracedOp& op = trace_.ops[own.ops[event.call]];
      if (const auto earlier = open.find(op.group); !event.is_wait && earlier != open.end()) {
        const Op kind = trace_.ops[own.ops[earlier->second]].signature.op;
        if (kind == Op::kAllGather || kind == Op::kAllToAll) events.push_back({earlier->second, true});
        open.erase(earlier);
      }
      if (!event.is_wait && !is_awaited[event.call]) open[op.group] = event.call;
      events.push_back(event);
    }
    for (const auto& [group, call] : open) events.push_back({call, true});
    own.events = std::move(events);
  }

  static std::vector<double> work_between(const std::vector<Event>& events, const RankStep& step) {
    std::vector<double> done(events.size() + 1, step.work);
    for (std::size_t i = events.size(); i-- > 0;) {
      const RankStep::TimedCall& call = step.calls[events[i].call];
      done[i] = events[i].is_wait ? call.work_at_end : call.work_at_start;
      if (events[i].is_of_last_step) {
        const auto seen = std::ranges::find_if(step.events, [&](const Event& other) {
          return other.is_of_last_step && other.call == events[i].call;
        });
        done[i] = seen == step.events.end() ? 0 : step.work_at_event[seen - step.events.begin()];
      }
      done[i] = std::min(done[i], done[i + 1]);
    }
    std::adjacent_difference(done.begin(), done.end(), done.begin());
    return done;
  }

  [[noreturn]] void refuse_unmatched(int group) const {
    throw InputError(
        fmt::format("the calls of {} in one step do not match each other; the traces must be of one run, and of "
                    "the same steps",
                    describe_ranks(table_.groups[group].ranks)));
  }

  /// The last member to enter has the shortest stay, which is the transfer. Where a member has not seen the end,
  /// the members' clocks must do.
  void measure(std::size_t number) {
    TracedOp& op = trace_.ops[number];
    if (callers_[number].size() != table_.groups[op.group].ranks.size()) refuse_unmatched(op.group);
    for (const std::int64_t step : kept_) {
      double shortest = HUGE_VAL;
      double last_start = -HUGE_VAL;
      double first_end = HUGE_VAL;
      bool are_all_exact = true;
      for (const auto& [rank, place] : callers_[number]) {
        const RankStep::TimedCall& call = traced_.at(trace_.ranks[rank].source).at(step).calls[place];
        last_start = std::max(last_start, call.start);
        are_all_exact = are_all_exact && call.is_end_exact;
        if (!call.is_end_exact) continue;
        shortest = std::min(shortest, call.end - call.start);
        first_end = std::min(first_end, call.end);
      }
      if (shortest == HUGE_VAL) shortest = NAN;
      op.transfers.push_back(
          are_all_exact || std::isnan(shortest) ? shortest : std::clamp(first_end - last_start, 0.0, shortest));
    }
  }

  /// Ranks are alike if they make the same calls and share a group with only such ranks, directly or through
  /// others.
  void find_likes() {
    std::vector<std::uint64_t> shapes;
    for (Rank rank = 0; rank < world_size_; ++rank) {
      trace_.ranks[rank].like = rank;
      std::uint64_t& shape = shapes.emplace_back();
      for (const int op : trace_.ranks[rank].ops)
        shape = hash_of(shape, trace_.ops[op].signature.op, trace_.groups[trace_.ops[op].group].sender == rank);
    }
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const TracedGroup& group : trace_.groups) {
        if (group.sender != kNoRank ||
            std::ranges::any_of(group.ranks, [&](Rank rank) { return shapes[rank] != shapes[group.ranks[0]]; }))
          continue;
        int least = world_size_;
        for (const Rank rank : group.ranks) least = std::min(least, trace_.ranks[rank].like);
        for (const Rank rank : group.ranks)
          has_changed = std::exchange(trace_.ranks[rank].like, least) != least || has_changed;
      }
    }
  }

  int world_size_ = 0;
  GroupTable table_;
  std::set<std::string> assumptions_;
  std::map<Rank, Steps> traced_;
  std::vector<std::int64_t> kept_;
  std::int64_t typical_ = 0;
  std::map<std::pair<int, int>, int> ops_;                          ///< by group and place in it
  std::vector<std::vector<std::pair<Rank, std::size_t>>> callers_;  ///< by op: who makes it as which call
  Trace trace_;
};

}  // namespace

std::vector<fs::path> profiles_in(const fs::path& folder) {
  std::error_code missing;
  if (fs::is_regular_file(folder, missing)) return {folder};
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::directory_iterator(fs::is_directory(folder / "calls", missing) ? folder / "calls" : folder, missing)) {
    const std::string name = lower_case(entry.path().filename().string());
    const bool is_ours =
        name == "result.json" || (name == "trace.json" && fs::exists(folder / "telemetry", missing));
    if (!is_ours && !name.starts_with('.') && (name.ends_with(".json") || name.ends_with(".json.gz")))
      files.push_back(entry.path());
  }
  // Other JSON may lie beside the traces. If there is no trace, reading it says why it is none.
  if (std::ranges::any_of(files, looks_like_profile)) std::erase_if(files, std::not_fn(looks_like_profile));
  std::ranges::sort(files);
  return files;
}

Trace read_trace(const std::vector<fs::path>& files) {
  TraceBuilder builder;
  for (const fs::path& file : files) builder.add(read_profile(file));
  return builder.build();
}

Trace trace_of(std::vector<Profile> profiles) {
  TraceBuilder builder;
  for (Profile& profile : profiles) builder.add(std::move(profile));
  return builder.build();
}

}  // namespace faultline::trace
