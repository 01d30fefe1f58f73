#include "faultline/sim/steady/step_table.hpp"

#include <unordered_map>
#include <utility>

namespace faultline::sim {
namespace {

// Beyond these the table would take gigabytes.
constexpr std::size_t kMostActions = 8 << 20;
constexpr std::size_t kMostOps = 64 << 20;

}  // namespace

class StepTable::Flattener {
 public:
  /// `rank` is one that runs the program.
  Flattener(const Job& job, Rank rank, std::size_t most_actions)
      : job_(job), rank_(rank), most_actions_(most_actions) {
    for (const Instruction& instruction : job.program_of(rank)) {
      const std::optional<Collective> call = call_in(instruction);
      if (call && call->async) queue_of_slot_.try_emplace(call->slot, static_cast<int>(queue_of_slot_.size()));
    }
  }

  std::optional<FlatProgram> flatten() {
    flat_.actions = {{Action::Kind::kEndStep}, {Action::Kind::kInput}};
    for (const Instruction& instruction : job_.program_of(rank_)) {
      if (!std::visit([&](const auto& each) { return add(each); }, instruction) ||
          flat_.actions.size() > most_actions_)
        return std::nullopt;
    }
    flat_.actions.push_back({Action::Kind::kStop});
    return std::move(flat_);
  }

  int queues() const { return static_cast<int>(queue_of_slot_.size()); }

 private:
  int seat_for(const Key& key) {
    const auto [entry, is_new] = seats_.try_emplace(key, static_cast<int>(flat_.keys.size()));
    if (is_new) flat_.keys.emplace_back(key, 0);
    ++flat_.keys[entry->second].second;
    return entry->second;
  }

  bool add(const Compute& compute, int count = 0) {
    flat_.actions.push_back({.kind = Action::Kind::kCompute, .count = count, .compute = compute});
    return true;
  }

  bool add(const Collective& collective) {
    const int seat = seat_for({collective.slot, collective.agreed(), collective.uneven});
    const auto queue = queue_of_slot_.find(collective.slot);
    if (queue == queue_of_slot_.end()) {
      flat_.actions.push_back({.kind = Action::Kind::kBlockingCall, .slot = collective.slot, .seat = seat});
      return true;
    }
    flat_.actions.push_back(
        {.kind = Action::Kind::kQueuedCall, .slot = collective.slot, .queue = queue->second, .seat = seat});
    return collective.async || add(Wait{collective.slot});
  }

  bool add(const Exchange& exchange) {
    // In a group of two, the next member is also the one before.
    const int id = job_.communicator_of(rank_, exchange.slot);
    const bool is_pair = id != Job::kNone && job_.communicators[id].ranks.size() == 2;
    const auto plain = [&](int offset) { return is_pair ? std::abs(offset) : offset; };
    Action action{.kind = Action::Kind::kBlockingCall, .slot = exchange.slot};
    const Key key{exchange.slot, exchange.signature};
    if (exchange.send_offset != 0)
      action.seat = seat_for({key.slot, key.signature, key.uneven, plain(exchange.send_offset), 0});
    if (exchange.receive_offset != 0)
      (action.seat == Action::kNone ? action.seat : action.second_seat) =
          seat_for({key.slot, key.signature, key.uneven, 0, plain(exchange.receive_offset)});
    const auto queue = queue_of_slot_.find(exchange.slot);
    if (exchange.async) {
      action.kind = Action::Kind::kQueuedCall;
      action.queue = queue->second;
    }
    flat_.actions.push_back(action);
    return action.seat != Action::kNone &&
           (exchange.async ? action.second_seat == Action::kNone : queue == queue_of_slot_.end());
  }

  bool add(const Wait& wait) {
    if (const auto queue = queue_of_slot_.find(wait.slot); queue != queue_of_slot_.end())
      flat_.actions.push_back(
          {.kind = Action::Kind::kWait, .slot = wait.slot, .queue = queue->second, .count = wait.unfinished});
    return true;
  }

  bool add(const Stretch& stretch) {
    const bool is_queued = queue_of_slot_.contains(stretch.collective.slot);
    for (int left = stretch.count; left > 0 && flat_.actions.size() <= most_actions_; --left) {
      add(stretch.compute, is_queued ? 0 : left);
      add(stretch.collective);
    }
    return true;
  }

  const Job& job_;
  Rank rank_;
  std::size_t most_actions_;
  std::map<int, int> queue_of_slot_;
  std::map<Key, int> seats_;
  FlatProgram flat_;
};

std::optional<StepTable> StepTable::make(const Job& job, Streams& streams) {
  StepTable table(job);
  std::size_t actions = 0;
  for (const Rank rank : job.members()) {
    FlatProgram& program = table.programs_[job.ranks[rank].program];
    if (!program.actions.empty()) continue;
    Flattener flattener(job, rank, kMostActions - actions);
    std::optional<FlatProgram> flat = flattener.flatten();
    if (!flat) return std::nullopt;
    program = std::move(*flat);
    actions = std::min(actions + program.actions.size(), kMostActions);
    table.queues_ = std::max(table.queues_, flattener.queues());
  }
  if (!table.add_seats(streams)) return std::nullopt;

  std::size_t ops = 0;
  for (OpSeries& series : table.series_) {
    series.first_op = std::exchange(ops, ops + series.ops);
    for (const Plan::LaneShare& lane : series.plan->lanes())
      series.uses[static_cast<std::size_t>(lane.is_on_nic ? Transport::kNic : Transport::kNvlink)] = true;
  }
  if (ops > kMostOps) return std::nullopt;
  for (std::vector<Duration>& ends : table.ends_) ends.resize(ops);
  return table;
}

bool StepTable::add_seats(Streams& streams) {
  std::unordered_map<const PricedPlan*, int> series_of;
  for (Rank rank = 0; rank < job_->rank_count(); ++rank) {
    first_seats_.push_back(seats_.size());
    if (!job_->has(rank)) continue;
    for (const auto& [key, uses] : programs_[job_->ranks[rank].program].keys) {
      if (!streams.is_in(rank, key.slot)) {
        seats_.emplace_back();
        continue;
      }
      Rendezvous& rendezvous = streams.rendezvous_of(rank, key.slot);
      Seat seat{.member = streams.member_of(rank, key.slot),
                .place_in_probe = streams.place_in_probe(rank, key.slot)};
      seat.call = call_among(rendezvous.ranks(), seat.member,
                             {key.slot, key.signature, key.send_offset, key.receive_offset});
      PricedPlan* plan = nullptr;
      if (key.signature.op == Op::kSendRecv) {
        seat.member = key.send_offset != 0 ? 0 : 1;
        plan = (seat.member == 0 ? rendezvous.pair(rank, seat.call.send_to, key.signature)
                                 : rendezvous.pair(seat.call.receive_from, rank, key.signature))
                   .plan.get();
      } else {
        plan = &rendezvous.collective_plan(key.signature, key.uneven);
      }
      const auto [entry, is_new] = series_of.try_emplace(plan, static_cast<int>(series_.size()));
      if (is_new) series_.push_back({.plan = plan, .ops = uses});
      seat.series = entry->second;
      seat.first_lane = plan->first_lane_of(seat.member);
      const auto own_seats = std::span(seats_).subspan(first_seats_.back());
      // A seat counts its ops by itself, so it must be the rank's only one in the series, and be in all of them.
      if (series_[seat.series].ops != uses || std::ranges::count(own_seats, seat.series, &Seat::series) > 0)
        return false;
      seats_.push_back(seat);
    }
  }
  first_seats_.push_back(seats_.size());
  return true;
}

}  // namespace faultline::sim
