#include "faultline/workloads/trace/twin.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "faultline/core/names.hpp"
#include "faultline/workloads/trace/replay.hpp"

namespace faultline::trace {
namespace {

bool mentions(const TracedGroup& group, std::initializer_list<std::string_view> words) {
  const std::string label = lower_case(group.label);
  return std::ranges::any_of(words, [&](std::string_view word) { return label.find(word) != std::string::npos; });
}

bool is_tensor_parallel(const TracedGroup& group) { return mentions(group, {"tp", "tensor"}); }

/// By group: it joins its like in the other copies. A group without a telling name is taken to be data-parallel if
/// it has all ranks, or else is the widest spread among those of like ranks, as frameworks lay ranks out so.
std::vector<bool> widening_groups(const Trace& trace) {
  const auto is_of_model = [](const TracedGroup& group) {
    return group.sender != kNoRank || is_tensor_parallel(group) ||
           mentions(group, {"pp", "pipe", "cp", "context", "_ep", "expert_model"});
  };
  const auto is_of_likes = [&](const TracedGroup& group) {
    return std::ranges::all_of(
        group.ranks, [&](Rank rank) { return trace.ranks[rank].like == trace.ranks[group.ranks[0]].like; });
  };
  const auto merit = [&](const TracedGroup& group) {
    if (is_of_model(group) || !is_of_likes(group) ||
        (group.ranks.size() == trace.ranks.size() && group.label.empty()))
      return std::pair(0, 0);
    return std::pair(mentions(group, {"replicate"}) ? 3 : (mentions(group, {"dp", "data", "shard"}) ? 2 : 1),
                     group.ranks[1] - group.ranks[0]);
  };
  const auto best = merit(std::ranges::max(trace.groups, {}, merit));
  std::vector<bool> widens;
  for (const TracedGroup& group : trace.groups) {
    const bool is_world =
        group.ranks.size() == trace.ranks.size() && group.label.empty() && group.sender == kNoRank;
    widens.push_back(is_world || (best.first > 0 && merit(group) == best));
  }
  return widens;
}

class TwinBuilder {
 public:
  TwinBuilder(const Trace& trace, Job& job)
      : trace_(trace),
        job_(job),
        traced_(static_cast<int>(trace.ranks.size())),
        copies_(job.cluster.ranks() / traced_),
        widens_(widening_groups(trace)) {}

  std::vector<int> build(bool warms_up) {
    auto paces = std::make_shared<RecordedPaces>();
    std::vector<std::vector<Stream>> streams(traced_);
    for (Rank rank = 0; rank < traced_; ++rank) {
      job_.programs.push_back(program_of(rank, streams[rank], paces->emplace_back()));
      if (warms_up) paces->back().insert(paces->back().begin(), paces->back().front());
      job_.slots = std::max(job_.slots, static_cast<int>(streams[rank].size()));
    }
    job_.noise.follow(std::move(paces));
    job_.communicators_in_slots.assign(static_cast<std::size_t>(job_.cluster.ranks()) * job_.slots, Job::kNone);
    std::map<int, int> roles;
    for (Rank rank = 0; rank < job_.cluster.ranks(); ++rank) {
      const Rank own = rank % traced_;
      const int role = roles.try_emplace(trace_.ranks[own].like, static_cast<int>(roles.size())).first->second;
      job_.ranks.push_back({own, role, rank});
      for (std::size_t slot = 0; slot < streams[own].size(); ++slot) {
        const int id = communicator_of(streams[own][slot], rank / traced_);
        job_.communicators_in_slots[static_cast<std::size_t>(rank) * job_.slots + slot] = id;
        if (job_.communicators[id].shares_input) job_.ranks.back().replica = job_.communicators[id].ranks.front();
      }
    }
    return groups_;
  }

 private:
  /// A group's calls, and whether they reach across the copies.
  using Stream = std::pair<int, bool>;

  /// Experts and embedding tables are divided among the traced ranks, so an all-to-all stays within its copy.
  Stream stream_of(const TracedOp& op) const {
    return {op.group, copies_ > 1 && widens_[op.group] && op.signature.op != Op::kAllToAll};
  }

  int communicator_of(const Stream& stream, int copy) {
    const auto [group, widens] = stream;
    const auto [known, is_new] =
        communicators_.try_emplace({stream, widens ? 0 : copy}, static_cast<int>(job_.communicators.size()));
    if (!is_new) return known->second;
    const TracedGroup& traced = trace_.groups[groups_.emplace_back(group)];
    std::string label = traced.label.starts_with("mesh_") ? traced.label.substr(5) : traced.label;
    if (label.empty()) label = std::ssize(traced.ranks) == traced_ ? "world" : "group";
    CommunicatorInfo& info = job_.communicators.emplace_back(
        CommunicatorInfo{traced.sender == kNoRank ? label : "p2p", {}, is_tensor_parallel(traced)});
    for (int each = widens ? 0 : copy; each < (widens ? copies_ : copy + 1); ++each) {
      for (const Rank member : traced.ranks) info.ranks.push_back(each * traced_ + member);
    }
    return known->second;
  }

  /// Each piece of work is a pass of its own, whose mean time the recorded paces scale in each step.
  Program program_of(Rank rank, std::vector<Stream>& streams, std::vector<std::vector<float>>& paces) const {
    const TracedRank& own = trace_.ranks[rank];
    std::vector<int> slots;  // by call
    for (const int op : own.ops) {
      const Stream stream = stream_of(trace_.ops[op]);
      slots.push_back(static_cast<int>(std::ranges::find(streams, stream) - streams.begin()));
      if (slots.back() == std::ssize(streams)) streams.push_back(stream);
    }
    Program program;
    paces.resize(own.work.size());
    int issued = 0;
    for (std::size_t piece = 0; piece <= own.events.size(); ++piece) {
      double mean = 0;
      for (const std::vector<double>& step : own.work) mean += step[piece] / static_cast<double>(own.work.size());
      if (mean >= 1e-7) {
        program.emplace_back(Compute{from_seconds(mean), static_cast<int>(paces.front().size()), 0});
        for (std::size_t step = 0; step < paces.size(); ++step)
          paces[step].push_back(static_cast<float>(own.work[step][piece] / mean));
      }
      if (piece == own.events.size()) break;
      const Event& event = own.events[piece];
      const int slot = slots[event.call];
      const TracedOp& op = trace_.ops[own.ops[event.call]];
      if (event.is_wait) {
        const auto calls_in = [&](int from, int to) {
          return static_cast<int>(std::count(slots.begin() + from, slots.begin() + to, slot));
        };
        const int later = event.is_of_last_step
                              ? calls_in(event.call + 1, static_cast<int>(slots.size())) + calls_in(0, issued)
                              : calls_in(event.call + 1, issued);
        program.emplace_back(Wait{slot, later});
      } else if (const Rank sender = trace_.groups[op.group].sender; sender == kNoRank) {
        program.emplace_back(Collective{slot, op.signature, true});
      } else {
        program.emplace_back(Exchange{.slot = slot,
                                      .signature = op.signature,
                                      .send_offset = sender == rank ? 1 : 0,
                                      .receive_offset = sender == rank ? 0 : -1,
                                      .async = true});
      }
      issued += event.is_wait ? 0 : 1;
    }
    return program;
  }

  const Trace& trace_;
  Job& job_;
  int traced_;
  int copies_;
  std::vector<bool> widens_;
  std::vector<int> groups_;                              ///< by communicator
  std::map<std::pair<Stream, int>, int> communicators_;  ///< by stream and copy
};

}  // namespace

std::vector<int> fill_in_twin(const Trace& trace, Job& job, bool warms_up) {
  return TwinBuilder(trace, job).build(warms_up);
}

std::vector<std::string> assumptions_of_widening(const Trace& trace, int ranks) {
  const int copies = ranks / static_cast<int>(trace.ranks.size());
  if (copies == 1) return {};
  const std::vector<bool> widens = widening_groups(trace);
  std::set<std::string> wider;
  for (std::size_t group = 0; group < widens.size(); ++group) {
    const TracedGroup& traced = trace.groups[group];
    if (!widens[group]) continue;
    wider.insert(fmt::format(
        "{} from {} to {} ranks",
        !traced.label.empty() ? traced.label : (traced.ranks.size() == trace.ranks.size() ? "world" : "unnamed"),
        traced.ranks.size(), traced.ranks.size() * copies));
  }
  return {fmt::format("the {} traced ranks are copied {} times, each with the work that it had, so the batch "
                      "grows; a slow rank is slow in every copy",
                      trace.ranks.size(), copies),
          wider.empty() ? "no traced group is data-parallel, so the copies exchange nothing"
                        : fmt::format("these groups widen: {}. Their buffers keep their size, so each rank's "
                                      "shard shrinks; all-to-alls stay within a copy",
                                      fmt::join(wider, "; "))};
}

}  // namespace faultline::trace
