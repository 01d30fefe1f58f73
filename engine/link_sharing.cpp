// What ops lose to each other. The groups of one call may share a NIC or an uplink, and a call shares its ranks'
// ports with the async calls that they still have running.
#include "faultline/engine/op_timer.hpp"

namespace faultline::engine {
namespace {

// A barrier beside a bulk transfer slows nothing.
constexpr double kToleratedExcess = 1.002;

// Ops that begin within this share of their work on a link are taken to end together.
constexpr double kTogether = 0.1;

/// A crowded link is divided by connections, and what one op does not want goes to the other.
double pace_beside(const Demand& own, const Demand& other) {
  if (own.share + other.share <= kToleratedExcess) return 1;
  const double fair = own.connections / (own.connections + other.connections);
  return std::min(std::max(fair, 1 - other.share) / own.share, 1.0);
}

}  // namespace

void OpTimer::delay_groups() {
  last_exit_ += std::ranges::max(delays_);
  for (std::size_t side = 0; side < cells_.size(); ++side) {
    Time* exit = cells_[side].exit;
    for (const int group : series_->seating->sides[side].groups) *exit++ += delays_[group];
  }
}

void OpTimer::share_links(std::span<const Party> parties) {
  delays_.assign(filled_.size(), 0);
  for (const Bottleneck& bottleneck : series_->bottlenecks) share(bottleneck);
  delay_groups();
  for (int group = 0; group < std::ssize(delays_); ++group) delays_[group] /= movement_of(group).second;
  // An op that takes longer may meet more faults.
  for (const auto& [group, exposure] : series_->exposed) {
    if (delays_[group] > 0) time_group(group, 1 + delays_[group]);
  }
  for (const auto& [history, part] : watched_[0] ? parties : parties.first(0)) {
    part->crowded = history->columns.take();
    std::ranges::transform(part->seats().groups, part->crowded.get(), [&](int group) { return delays_[group]; });
  }
}

/// When the op first moves, and for how long in all.
std::pair<Time, Time> OpTimer::movement_of(int group) const {
  if (!passages_ || !passages_->contains(group))
    return {filled_[group], greater(ends_[group] - filled_[group], 1)};
  std::pair<Time, Time> movement(kEndless, 1);
  for (const Leg& leg : passages_->at(group)) {
    if (leg.gain > 0) movement = {lesser(movement.first, leg.from), movement.second + leg.until - leg.from};
  }
  return movement;
}

/// While the ops on the link want more than it has, all go slower by the same factor.
void OpTimer::share(const Bottleneck& bottleneck) {
  users_.clear();
  Time now = kEndless;
  Time last_start = 0;
  Time last_end = 0;
  Time all_work = 0;
  for (const auto& [group, work] : bottleneck.work) {
    if (ends_[group] >= kEndless) continue;
    const auto [start, alone] = movement_of(group);
    // The noisiest NIC decides, and is one of these. On an uplink its messages are among others, and idle less.
    const Series::Pace& pace = series_->paces[group];
    const User& user = users_.emplace_back(User{
        group, start, work * (bottleneck.is_uplink ? (pace.volume + pace.stretch) / 2 : pace.stretch), alone});
    all_work += user.work;
    now = lesser(now, start);
    last_start = greater(last_start, start);
    last_end = greater(last_end, start + alone);
  }
  if (users_.empty()) return;
  // While the link is down no op moves, and that time is in none of theirs.
  Time change = kEndless;
  const double share =
      conditions_.may_hit(bottleneck.link) ? conditions_.share_of(bottleneck.link, now, change) : 1;
  const double cost = share > 0 ? 1 / share : 1;
  const auto end = [&](const User& user, Time at) {
    delays_[user.group] = greater(delays_[user.group], whole(greater(at - user.start - user.alone, 0)));
  };
  // The ops before were timed as if nothing came after them, so these wait for what is left of their work.
  auto& [busy_from, busy_until] = *bottleneck.busy;
  if (now < busy_from || now > busy_until) busy_from = busy_until = now;
  now = busy_until;
  busy_until += all_work * cost;
  const Time full_until = busy_until + bottleneck.other_work * cost;
  if (last_start - now <= kTogether * all_work && last_end <= full_until) {
    for (const User& user : users_) end(user, full_until);
    return;
  }
  std::ranges::sort(users_, {}, [](const User& user) { return std::pair(user.start, user.group); });
  busy_until = now;
  for (const User& user : users_) {
    if (user.start > busy_until) busy_from = busy_until = user.start;
    busy_until += user.work * cost;
  }
  // Those that run are a heap at the front.
  auto running = users_.begin();
  double demand = bottleneck.other_work / users_.front().alone;
  Time progress = 0;
  for (auto next = users_.begin(); next != users_.end() || running != users_.begin();) {
    const double slowdown = greater(demand * cost, 1);
    const Time first_end =
        running == users_.begin() ? HUGE_VAL : now + (users_.front().goal - progress) * slowdown;
    if (next != users_.end() && next->start < first_end) {
      progress += greater(next->start - now, 0) / slowdown;
      now = greater(now, next->start);
      *running = *next++;
      running->goal = progress + running->alone;
      demand += running->work / running->alone;
      std::ranges::push_heap(users_.begin(), ++running, std::greater{}, &User::goal);
    } else {
      std::ranges::pop_heap(users_.begin(), running--, std::greater{}, &User::goal);
      progress = running->goal;
      demand -= running->work / running->alone;
      end(*running, now = first_end);
    }
  }
}

/// On a port that a fault has slowed, both want more of what is left.
OpTimer::Paces OpTimer::paces_beside(const Series& other, const Condition& condition) const {
  Paces paces;
  for (std::size_t kind = 0; kind < other.demands.size(); ++kind) {
    const Transport transport =
        static_cast<Network::Kind>(kind) == Network::Kind::kNvlink ? Transport::kNvlink : Transport::kNic;
    const double share =
        static_cast<Network::Kind>(kind) <= Network::Kind::kNic ? condition.port(transport).share : 1;
    std::array demands{series_->demands[kind], other.demands[kind]};
    if (demands[0].share == 0 || demands[1].share == 0) continue;
    for (Demand& demand : demands)
      demand.share = share > 0 && share < 1 ? lesser(demand.share / share, 1) : demand.share;
    const double own = pace_beside(demands[0], demands[1]);
    const double its = pace_beside(demands[1], demands[0]);
    paces = {lesser(paces.own, own), lesser(paces.its, its),
             own * its < paces.own * paces.its ? transport : paces.transport};
  }
  return paces;
}

void OpTimer::find_rivals(std::span<const Party> parties) {
  rivals_.clear();
  for (int side = 0; side < std::ssize(parties); ++side) {
    const Seating::Side& own = series_->seating->sides[side];
    for (std::vector<Row*>& queue : parties[side].history->queues) {
      for (std::size_t place = 0; place < queue.size() && queue[place]->slot != own.slot; ++place) {
        const Part& part = queue[place]->all_parts[0];
        if (!part.began) break;
        const Seating::Way way = part.seats().way;
        if (way != Seating::Way::kBoth && own.way != Seating::Way::kBoth && way != own.way) continue;
        const Paces paces = paces_beside(*part.series);
        const bool may_meet =
            !parties[side].history->victims.empty() && std::ranges::any_of(kTransports, [&](Transport port) {
              return conditions_.may_slow(port) && series_->uses[static_cast<std::size_t>(port)] &&
                     part.series->uses[static_cast<std::size_t>(port)];
            });
        if (paces.own * paces.its < 1 || may_meet) rivals_.push_back({side, &queue, place, paces});
      }
    }
  }
}

/// An op is held back by the member that loses most.
void OpTimer::contend(std::span<const Party> parties) {
  std::vector<Column> lost;
  const Rival* last = nullptr;
  for (const Rival& rival : rivals_) {
    const Part& part = (*rival.queue)[rival.place]->all_parts[0];
    if (part.last_exit <= first_began_ || part.first_began >= last_exit_) continue;
    while (lost.size() < parties.size()) {
      const std::size_t side = lost.size();
      cells_[side].lost = lost.emplace_back(parties[side].history->columns.filled(0)).get();
    }
    share_ports(*(last = &rival), parties[rival.side]);
  }
  if (last == nullptr) return;
  most_by_group(&Cells::lost, delays_);
  delay_groups();
  for (std::size_t side = 0; side < parties.size(); ++side) {
    const auto [history, part] = parties[side];
    add_extra_wire(*history, *part, last->paces.transport, cells_[side].lost);
    if (!part->row->blocks)
      part->slack =
          history->columns.make([&](int i) { return delays_[part->seats().groups[i]] - cells_[side].lost[i]; });
  }
}

/// While both run on a rank, each goes at its own pace. The calls behind the rival move back with it.
FAULTLINE_VECTORISED void OpTimer::share_ports(const Rival& rival, const Party& party) {
  const Cells& own = cells_[rival.side];
  Part* part = (*rival.queue)[rival.place]->all_parts.data();
  const Column its_loss = party.history->columns.take();
  const int size = party.history->size();
  const Time* began = part->began.get();
  Time* exit = part->exit.get();
  Time* lost = its_loss.get();
  if (!part->slack) part->slack = party.history->columns.filled(0);
  Time* slack = part->slack.get();
  Time longest = 0;
  const auto share_among = [&](int first, int end, const Paces& paces) {
    const std::array slowdowns{1 / paces.own, 1 / paces.its};
    // A send and a receive that run together go opposite ways, and cost the rival its time only once.
    const std::array costs{1 - paces.own, (1 - paces.its) / party.part->row->part_count};
    Time most = 0;
#pragma omp simd reduction(max : most)
    for (int i = first; i < end; ++i) {
      const Time from = greater(own.began[i], began[i]);
      const Time together = greater(
          lesser((own.exit[i] + own.lost[i] - from) * slowdowns[0], (exit[i] - slack[i] - from) * slowdowns[1]),
          0);
      own.lost[i] += whole(together * costs[0]);
      lost[i] = whole(together * costs[1]);
      const Time shift = greater(lost[i] - slack[i], 0);
      slack[i] -= lost[i] - shift;
      exit[i] += shift;
      most = greater(most, shift);
    }
    longest = greater(longest, most);
  };
  int first = 0;
  for (const int victim : party.history->victims) {
    const Condition& condition =
        conditions_.of(party.history->ranks[victim], greater(own.began[victim], began[victim]));
    if (condition.ports[0].share == 1 && condition.ports[1].share == 1) continue;
    share_among(std::exchange(first, victim + 1), victim, rival.paces);
    share_among(victim, victim + 1, paces_beside(*part->series, condition));
  }
  share_among(first, size, rival.paces);
  part->last_exit += longest;
  add_extra_wire(*party.history, *part, rival.paces.transport, lost);
  for (std::size_t place = rival.place + 1; longest > 0 && place < rival.queue->size(); ++place) {
    Row& next = *(*rival.queue)[place];
    if (next.entry == party.history->endless) break;
    const Time* free_at = part->exit.get();
    Time* entry = next.entry.get();
#pragma omp simd
    for (int i = 0; i < size; ++i) entry[i] = greater(entry[i], free_at[i]);
    part = next.all_parts.data();
    if (!part->began) break;
    Time* start = part->began.get();
    exit = part->exit.get();
    longest = 0;
#pragma omp simd reduction(max : longest)
    for (int i = 0; i < size; ++i) {
      const Time shift = greater(entry[i] - start[i], 0);
      start[i] += shift;
      exit[i] += shift;
      longest = greater(longest, shift);
    }
    part->last_exit += longest;
  }
}

void OpTimer::add_extra_wire(History& history, Part& part, Transport transport, const Time* lost) {
  if (!watched_[static_cast<std::size_t>(transport)]) return;
  Column& column = part.extra_wire[static_cast<std::size_t>(transport)];
  if (!column) column = history.columns.filled(0);
  double* extra = column.get();
  const Time* began = part.began.get();
  const Time* exit = part.exit.get();
  const int size = history.size();
#pragma omp simd
  for (int i = 0; i < size; ++i) extra[i] += lost[i] / greater(exit[i] - began[i] - lost[i], 1);
}

}  // namespace faultline::engine
