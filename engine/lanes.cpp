#include "faultline/engine/lanes.hpp"

#include <bit>

#include "faultline/core/telemetry/nccl_probe.hpp"
#include "faultline/engine/stall_frontier.hpp"

namespace faultline::engine {
namespace {

/// By lane: the messages of an op that has come so far. One that is `moving` has the next round under way.
std::vector<LaneCounters> messages_of(const Price& price, double progress, bool is_moving,
                                      const std::vector<int>& halts) {
  const Plan& plan = *price.plan;
  const Schedule& schedule = plan.schedule();
  const int messages = schedule.messages_per_connection();
  std::optional<StallFrontier> frontier;
  if (!is_moving) frontier.emplace(plan, progress, halts, price.cut);
  std::vector<LaneCounters> lanes(plan.lanes().size());
  for (std::size_t i = 0; i < plan.paths().size(); ++i) {
    const Connection& connection = schedule.connections()[i];
    const auto before = [&](int round) { return std::clamp(round - connection.first_round, 0, messages); };
    const auto posted_by = [&](int member) {
      return before(frontier ? frontier->first_unposted(member, connection.channel) : plan.round_at(progress) + 1);
    };
    const int started = std::min(posted_by(connection.from), posted_by(connection.to));
    const bool is_under_way = is_moving || (!price.cut.empty() && price.cut[i]);
    const int done = is_under_way ? std::min(started, before(plan.round_at(progress))) : started;
    const double moved = std::clamp<double>(progress * schedule.rounds() - connection.first_round, done, started);
    LaneCounters& sender = lanes[plan.paths()[i].send_lane];
    sender.sends_posted += posted_by(connection.from);
    sender.sends_started += started;
    sender.sends_done += done;
    sender.bytes_sent +=
        static_cast<std::uint64_t>(static_cast<double>(plan.bytes_of(connection)) * moved / messages);
    LaneCounters& receiver = lanes[plan.paths()[i].receive_lane];
    receiver.receives_posted += posted_by(connection.to);
    receiver.receives_done += done;
  }
  return lanes;
}

/// Of one lane's connections.
int cut_connections(const Price& price, int lane) {
  const Plan& plan = *price.plan;
  if (price.cut.empty()) return 0;
  return static_cast<int>(std::ranges::count_if(
      plan.schedule_index().connections(plan.lanes()[lane].member, plan.lanes()[lane].channel),
      [&](int i) { return price.cut[i] && plan.paths()[i].send_lane == lane; }));
}

double taken(std::vector<double>& sums, int index) { return sums.empty() ? 0 : std::exchange(sums[index], 0); }

}  // namespace

void Lanes::move_to(Time now) {
  before_ = std::exchange(now_, now);
  counted_.resize(engine_.cohorts().ranks.size());
  for (std::size_t cohort = 0; cohort < counted_.size(); ++cohort) {
    counted_[cohort].resize(engine_.history(static_cast<int>(cohort)).queues.size());
    for (std::vector<Tally*>& tallies : counted_[cohort]) tallies.clear();
  }
  by_op_.clear();
  by_state_[1] = std::exchange(by_state_[0], {});
}

Lanes::Tally& Lanes::tally_of(const Series& series, int side) {
  if (std::ssize(tallies_) <= series.first_side + side) tallies_.resize(engine_.catalogue().sides());
  Tally& tally = tallies_[series.first_side + side];
  if (std::exchange(tally.series, &series) != nullptr) return tally;
  tally.side = side;
  for (std::vector<double>* sums : {&tally.all_ops, &tally.ops, &tally.stay})
    sums->resize(series.seating->sides[side].seats.size());
  return tally;
}

FAULTLINE_VECTORISED void Lanes::count(const Part& part) {
  const bool is_seen = sees_all_ || part.series->uses[static_cast<std::size_t>(Transport::kNic)];
  if (!is_seen || part.first_exit > now_ || part.last_exit <= before_) return;
  Tally& tally = tally_of(*part.series, part.side);
  if (std::exchange(tally.counted_at, now_) != now_)
    counted_[part.seats().cohort][part.seats().slot].push_back(&tally);
  const auto size = static_cast<int>(tally.ops.size());
  const Time* exit = part.exit.get();
  const auto add_where_ended = [&, before = before_, now = now_](std::vector<double>& column,
                                                                 const auto& value_of) {
    column.resize(size);
    double* sums = column.data();
#pragma omp simd
    for (int i = 0; i < size; ++i) {
      sums[i] += if_within(exit[i], before, now, value_of(i));
    }
  };
  add_where_ended(tally.ops, [](int) { return 1.0; });
  add_where_ended(tally.stay, [exit, entry = part.row->entry.get()](int i) { return exit[i] - entry[i]; });
  if (const Time* crowded = part.crowded.get())
    add_where_ended(tally.crowded, [crowded](int i) { return crowded[i]; });
  if (part.load && !part.row->is_dispatch)
    add_where_ended(tally.extra_load, [load = part.load.get()](int i) { return load[i] - 1; });
  for (const std::size_t transport : {0, 1}) {
    if (const double* extra = part.extra_wire[transport].get())
      add_where_ended(tally.extra_wire[transport], [extra](int i) { return extra[i]; });
  }
  if (!part.passages) return;
  tally.surcharges.resize(size);
  const Seating& seating = *part.series->seating;
  for (const auto& [group, legs] : *part.passages) {
    for (const auto [side, index] : seating.seats_of(group)) {
      if (side == part.side && exit[index] > before_ && exit[index] <= now_)
        add(legs, kEndless, tally.surcharges[index]);
    }
  }
}

/// A wait for a link counts once it is over.
void Lanes::add(const std::vector<Leg>& legs, Time until, Surcharges& surcharges) {
  for (const Leg& leg : legs) {
    if (leg.from > until) break;
    auto known = std::ranges::find(surcharges, leg.price, &Surcharge::price);
    if (known == surcharges.end()) known = surcharges.insert(known, {leg.price});
    known->fraction += leg.until <= until ? leg.gain : leg.gain * (until - leg.from) / (leg.until - leg.from);
    if (leg.gain == 0 && leg.until < until) known->stuck += leg.until - leg.from;
  }
}

void Lanes::update(int cohort, int slot, int index, const Row* open, std::vector<Lane>& lanes) {
  for (Tally* tally : counted_[cohort][slot]) {
    if (tally->ops[index] > 0) credit(*tally, index, lanes);
  }
  if (open == nullptr || now_ - open->entry[index] < period_) return;
  for (const Part& part : open->parts()) {
    if (part.exit[index] > now_ && (sees_all_ || part.series->uses[static_cast<std::size_t>(Transport::kNic)]))
      advance(part, index, lanes);
  }
}

/// Null for a lane that the probe does not have. Lanes are mostly asked for in the order in which they stand.
LaneCounters* Lanes::counters_of(const Plan::LaneShare& lane, std::span<const Rank> ranks,
                                 std::vector<Lane>& lanes) {
  if (!sees_all_ && (lane.transport != Transport::kNic || lane.peer == Plan::kManyPeers)) return nullptr;
  const Rank peer = lane.peer == Plan::kManyPeers ? kNoRank : ranks[lane.peer];
  std::size_t directions = (lane.sending_connections > 0 ? 1 : 0) + (lane.receiving_connections > 0 ? 1 : 0);
  for (std::size_t tried = 0; tried < lanes.size(); ++tried) {
    if (next_lane_ >= lanes.size()) next_lane_ = 0;
    Lane& known = lanes[next_lane_++];
    if (known.peer == peer && known.channel == lane.channel && known.transport == lane.transport)
      return &known.counters;
    directions += (known.counters.sends_posted > 0 ? 1 : 0) + (known.counters.receives_posted > 0 ? 1 : 0);
  }
  if (!sees_all_ && directions > NcclProbe::kMostLanes) return nullptr;
  return &lanes.emplace_back(Lane{lane.channel, peer, lane.transport}).counters;
}

/// What a member stays beyond its profile, and not on the wire, it spends waiting for its peers.
void Lanes::credit(Tally& tally, int index, std::vector<Lane>& lanes) {
  const Seating& seating = *tally.series->seating;
  const auto [group, member] = std::div(seating.sides[tally.side].seats[index], seating.size);
  const Price& price = *tally.series->prices[group];
  const Plan& plan = *price.plan;
  const double ops = taken(tally.ops, index);
  tally.all_ops[index] += ops;
  const double volume = ops + taken(tally.extra_load, index);
  const Time crowded = taken(tally.crowded, index);
  const std::array extra{taken(tally.extra_wire[0], index), taken(tally.extra_wire[1], index)};
  const Time delay = taken(tally.stay, index) - ops * time_of(price.profile.exits[member]);
  const std::span surcharges = tally.surcharges.empty() ? std::span<Surcharge>() : tally.surcharges[index];
  const auto advanced = tally.advances.empty() ? tally.advances.end() : tally.advances.find(index);
  const auto messages = static_cast<std::uint64_t>(ops) * plan.schedule().messages_per_connection();
  next_lane_ = 0;
  for (int lane = plan.first_lane_of(member); lane < plan.first_lane_of(member + 1); ++lane) {
    const Plan::LaneShare& share = plan.lanes()[lane];
    LaneCounters* counters = counters_of(share, seating.ranks_of(group), lanes);
    if (counters == nullptr) continue;
    const std::uint64_t sends = messages * share.sending_connections;
    const std::uint64_t receives = messages * share.receiving_connections;
    LaneCounters more{sends, sends, sends, receives, receives};
    if (sends > 0) {
      const Profile::LaneTimes& times = price.profile.lanes[lane];
      const double stretch = (volume + extra[static_cast<std::size_t>(share.transport)]) *
                             (crowded > 0 ? 1 + crowded / ops * tally.series->crowding[group][lane] : 1);
      Time wire = time_of(times.wire) * stretch;
      Time gpu_wait = time_of(times.gpu_wait) * ops;
      for (const auto& [other, fraction, stuck] : surcharges) {
        wire += fraction * time_of(other->profile.lanes[lane].wire - times.wire) * stretch / ops;
        if (stuck > 0) wire += stuck * cut_connections(*other, lane);
        gpu_wait += fraction * time_of(other->profile.lanes[lane].gpu_wait - times.gpu_wait);
      }
      const Time all =
          time_of(times.gpu_wait + times.peer_wait + times.wire) * ops + delay * share.sending_connections;
      more.bytes_sent = static_cast<std::uint64_t>(static_cast<double>(share.bytes) * volume);
      more.gpu_wait = duration_of(greater(gpu_wait, 0));
      more.peer_wait = duration_of(greater(all - gpu_wait - wire, 0));
      more.wire = duration_of(wire);
    }
    if (advanced != tally.advances.end())
      for_each_counter([](auto& total, auto part) { total -= std::min(total, part); }, more,
                       advanced->second[lane - plan.first_lane_of(member)]);
    *counters += more;
  }
  if (advanced != tally.advances.end()) tally.advances.erase(advanced);
  if (!surcharges.empty()) tally.surcharges[index].clear();
}

void Lanes::advance(const Part& part, int index, std::vector<Lane>& lanes) {
  const Seating& seating = *part.series->seating;
  const auto [group, member] = std::div(part.seats().seats[index], seating.size);
  const Price& price = *part.series->prices[group];
  const Plan& plan = *price.plan;
  const std::vector<LaneCounters>& so_far = progress_of(part, index);
  std::vector<LaneCounters>& advanced = tally_of(*part.series, part.side).advances[index];
  advanced.resize(plan.first_lane_of(member + 1) - plan.first_lane_of(member));
  Surcharges surcharges;
  if (part.passages && part.passages->contains(group)) add(part.passages->at(group), now_, surcharges);
  for (int lane = plan.first_lane_of(member); lane < plan.first_lane_of(member + 1); ++lane) {
    const Plan::LaneShare& share = plan.lanes()[lane];
    LaneCounters target = so_far[lane];
    LaneCounters& shown = advanced[lane - plan.first_lane_of(member)];
    const bool is_news = (target.sends_posted > 0 || target.receives_posted > 0 || sees_all_);
    LaneCounters* counters = is_news ? counters_of(share, seating.ranks_of(group), lanes) : nullptr;
    if (counters == nullptr) continue;
    if (target.bytes_sent > shown.bytes_sent) {
      const Time healthy = time_of(price.profile.lanes[lane].wire);
      const Column& extra = part.extra_wire[static_cast<std::size_t>(share.transport)];
      Time wire = healthy * static_cast<double>(target.bytes_sent) / static_cast<double>(share.bytes) *
                  (1 + (extra ? extra[index] : 0));
      for (const auto& [other, fraction, stuck] : surcharges)
        wire += fraction * (time_of(other->profile.lanes[lane].wire) - healthy) +
                stuck * cut_connections(*other, lane);
      target.wire = duration_of(wire);
    }
    for_each_counter(
        [](auto& total, auto& old, auto fresh) {
          if (fresh > old) total += fresh - std::exchange(old, fresh);
        },
        *counters, shown, target);
  }
}

/// By lane of the plan, for the op that the rank is in.
const std::vector<LaneCounters>& Lanes::progress_of(const Part& part, int index) {
  Series& series = *part.series;
  const Seating& seating = *series.seating;
  const int group = part.seats().seats[index] / seating.size;
  const auto ended_by = [&](Seating::Seat seat) {
    const Tally& tally = tally_of(series, seat.side);
    return tally.all_ops[seat.index] + tally.ops[seat.index];
  };
  const double sequence = ended_by({part.side, index});
  const std::vector<LaneCounters>*& known = by_op_[{&series, group, sequence}];
  if (known != nullptr) return *known;

  std::vector<Time> entries;  // by member; 0 for one that has left
  for (const Seating::Seat seat : seating.seats_of(group)) {
    const Row* call = last_call_(seating.sides[seat.side].cohort, seating.sides[seat.side].slot, seat.index);
    const bool is_inside =
        call != nullptr && ended_by(seat) == sequence && std::ranges::any_of(call->parts(), [&](const Part& each) {
          return each.series == &series && each.side == seat.side && each.exit[seat.index] > now_;
        });
    entries.push_back(ended_by(seat) > sequence ? 0 : (is_inside ? call->entry[seat.index] : kEndless));
  }
  const Time filled = std::ranges::max(entries);
  const Time exit = part.exit[index];
  bool is_moving = filled < kEndless && exit < kEndless;
  double progress = is_moving ? (now_ - filled) / (exit - filled) : 0;
  if (filled < kEndless && part.passages && part.passages->contains(group)) {
    const std::vector<Leg>& legs = part.passages->at(group);
    const Leg& leg = *std::ranges::upper_bound(legs.begin(), legs.end() - 1, now_, {}, &Leg::until);
    is_moving = leg.gain > 0;
    progress =
        leg.progress + leg.gain * std::clamp((now_ - leg.from) / std::max(leg.until - leg.from, 1.0), 0.0, 1.0);
  }
  Catalogue& catalogue = engine_.catalogue();
  const Price& price = series.exposed.contains(group) ? *catalogue.disturbance_of(series, group, now_).price
                                                      : *series.prices[group];
  std::vector<int> halts =
      catalogue.halts_of(series, group, now_, progress, [&](int member) { return entries[member]; });
  std::uint64_t state =
      hash_of(std::bit_cast<std::uintptr_t>(&price), std::bit_cast<std::uint64_t>(progress), is_moving);
  for (std::size_t member = 0; member < halts.size(); ++member) {
    if (entries[member] >= kEndless) halts[member] = 0;
    state = hash_of(state + halts[member]);
  }
  auto& counters = by_state_[0][state];
  if (!counters) counters = by_state_[1][state];
  if (!counters)
    counters = std::make_shared<const std::vector<LaneCounters>>(messages_of(price, progress, is_moving, halts));
  return *(known = counters.get());
}

}  // namespace faultline::engine
