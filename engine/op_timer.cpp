// An op goes by its profile from when its last member has entered, stretched by noise and by uneven experts. One
// that a fault meets is followed from change to change. link_sharing.cpp adds what it loses to other ops.
#include "faultline/engine/op_timer.hpp"

#include "faultline/engine/stall_frontier.hpp"

namespace faultline::engine {
namespace {

// When an op is held up for longer, the members that need nothing from those who hold it up go on.
constexpr Time kLongHold = 1e9;

}  // namespace

void OpTimer::time(Series& series, std::span<const Party> parties, Time earliest) {
  series_ = &series;
  earliest_ = earliest;
  first_began_ = first_exit_ = kEndless;
  last_exit_ = 0;
  find_rivals(parties);
  cells_.clear();
  for (const auto& [history, present] : parties) {
    Part& part = present != nullptr ? *present : stand_ins_.emplace_back();
    is_dispatch_ = present != nullptr && part.row->is_dispatch;
    part.exit = history->columns.take();
    if (!rivals_.empty() || (present != nullptr && !part.row->blocks)) part.began = history->columns.take();
    cells_.push_back({(present != nullptr ? part.row->entry : history->endless).get(), part.load.get(),
                      part.began.get(), part.exit.get()});
  }
  most_by_group(&Cells::entry, filled_);
  ends_.resize(filled_.size());
  const bool is_uneven = cells_.front().load != nullptr;
  for (int group = 0; (is_uneven || !series.noise.empty()) && group < std::ssize(series.paces); ++group) {
    if (is_uneven || filled_[group] < series.paces[group].from || filled_[group] >= series.paces[group].until)
      set_pace(group);
  }
  for (const auto& [history, part] :
       watched_[0] && !series.noise.empty() && stand_ins_.empty() ? parties : parties.first(0))
    part->extra_wire[0] = history->columns.make(
        [noise = series.noise.data(), seats = part->seats().seats.data()](int i) { return noise[seats[i]]; });
  if (series.is_plain) time_plain_groups();
  for (int group = 0; group < series.seating->groups() && !series.is_plain; ++group) time_group(group);
  for (auto exposed = series.exposed.begin(); series.is_plain && exposed != series.exposed.end(); ++exposed)
    time_group(exposed->first);
  if (given_) ++sequences_[series.seating];
  if (!series.bottlenecks.empty() && stand_ins_.empty()) share_links(parties);
  if (!rivals_.empty() && stand_ins_.empty()) contend(parties);
  for (; !let_through_.empty(); let_through_.pop_back()) {
    const auto [seat, exit] = let_through_.back();
    cells_[seat.side].exit[seat.index] = std::min(cells_[seat.side].exit[seat.index], exit);
    first_exit_ = std::min(first_exit_, exit);
  }
  for (const auto& [history, part] : parties) {
    if (part == nullptr) continue;
    std::tie(part->passages, part->first_began, part->first_exit, part->last_exit) =
        std::tie(passages_, first_began_, first_exit_, last_exit_);
    if (part->row->blocks) part->began = {};
  }
  passages_.reset();
  if (!stand_ins_.empty()) stand_ins_.clear();
}

template <class Value>
void OpTimer::most_by_group(Value* Cells::*column, std::vector<double>& most) const {
  const Seating& seating = *series_->seating;
  most.assign(seating.groups(), 0);
  for (std::size_t side = 0; side < cells_.size(); ++side) {
    const double* values = cells_[side].*column;
    const std::vector<int>& order = seating.sides[side].by_group;
    const std::size_t each = order.size() / most.size();
    const int* index = order.data();
    for (double& known : most) {
      std::array<double, 2> found{known, values[index[each - 1]]};
      for (std::size_t i = 0; i + 1 < each; i += 2)
        found = {greater(found[0], values[index[i]]), greater(found[1], values[index[i + 1]])};
      known = lesser(greater(found[0], found[1]), kEndless);
      index += each;
    }
  }
}

/// What `time_group` gives for all, where nothing but the last entry decides.
void OpTimer::time_plain_groups() {
  Time first_began = kEndless;
  Time first_exit = kEndless;
  Time last_exit = 0;
  for (std::size_t group = 0; group < ends_.size(); ++group) {
    const Time end = ends_[group] = filled_[group] + series_->paces[group].length;
    first_began = lesser(first_began, filled_[group]);
    first_exit = lesser(first_exit, end);
    last_exit = greater(last_exit, end);
  }
  std::tie(first_began_, first_exit_, last_exit_) = std::tie(first_began, first_exit, last_exit);
  for (std::size_t side = 0; side < cells_.size(); ++side) {
    const std::vector<int>& groups = series_->seating->sides[side].groups;
    std::ranges::transform(groups, cells_[side].exit, [ends = ends_.data()](int group) { return ends[group]; });
    if (cells_[side].began != nullptr)
      std::ranges::transform(groups, cells_[side].began,
                             [filled = filled_.data()](int group) { return filled[group]; });
  }
}

void OpTimer::time_group(int group, double crowding) {
  const Time filled = filled_[group];
  if (given_) {
    const Time end =
        filled + time_of(given_(series_->seating->communicators[group], sequences_[series_->seating]));
    return leave(group, nullptr, filled, end, end);
  }
  const Price& price = *series_->prices[group];
  const Profile& profile = price.profile;
  if (series_->signature.op == Op::kBroadcast) {
    std::vector<int> halts;
    Time present = -1;
    for (const Seating::Seat seat : seats_of(group)) {
      const bool is_late = entry_of(seat) > filled - kLongHold;
      halts.push_back(is_late ? 0 : kNoRound);
      if (!is_late) present = std::max(present, entry_of(seat));
    }
    if (present >= 0) let_through(group, price, present, 0, halts);
  }
  const Time end = filled + whole((time_of(profile.duration) - head_start_of(group, profile, filled)) *
                                  series_->paces[group].stretch * crowding);
  if (filled < kEndless && !series_->exposed.empty() && series_->exposed.contains(group)) {
    const Disturbance& disturbance = catalogue_.disturbance_of(*series_, group, filled);
    if (disturbance.price != &price || disturbance.halts || disturbance.until < end)
      return pass(group, filled, crowding);
  }
  leave(group, &profile, filled, end, std::min(filled + time_of(profile.shortest_stay), end));
}

void OpTimer::set_pace(int group) {
  const Price& price = *series_->prices[group];
  const std::span ranks = series_->seating->ranks_of(group);
  Series::Pace& pace = series_->paces[group];
  if (filled_[group] >= kEndless) return;
  pace = {};
  for (std::size_t member = 0; member < ranks.size() && !series_->noise.empty(); ++member) {
    if (price.nic_weights[member] == 0) continue;
    const Duration start = duration_of(filled_[group]);
    series_->noise[group * ranks.size() + member] =
        noise_.factor(ranks[member], start, price.profile.duration) - 1;
    const Time changed_at = time_of(noise_.changed_at(ranks[member], start));
    pace.from = greater(pace.from, changed_at);
    pace.until = lesser(pace.until, changed_at + time_of(Noise::kNetworkInterval));
  }
  std::tie(pace.stretch, pace.volume) = stretch_and_volume_of(group, price);
  pace.length = whole(time_of(price.profile.duration) * pace.stretch);
}

/// An op ends with the member whose noise and experts keep its port busy longest.
std::pair<double, double> OpTimer::stretch_and_volume_of(int group, const Price& price) const {
  if (series_->noise.empty() && cells_.front().load == nullptr) return {1, 1};
  const auto noise_of = [&](const Seating::Seat& seat) {
    return series_->noise.empty() ? 0 : series_->noise[&seat - series_->seating->seats.data()];
  };
  const auto load_of = [&](Seating::Seat seat) {
    return cells_[seat.side].load != nullptr ? cells_[seat.side].load[seat.index] : 1;
  };
  double mean_noise = 0;
  double mean_load = 0;
  double senders = 1e-9;
  const double* weight = price.nic_weights.data();
  for (const Seating::Seat& seat : seats_of(group)) {
    mean_noise += noise_of(seat);
    mean_load += load_of(seat);
    senders += *weight++ > 0 ? 1 : 0;
  }
  mean_noise /= senders;
  mean_load /= series_->seating->size;
  const double bytes_share =
      std::max(1 - ratio(price.plan->schedule().overheads().latency, price.profile.duration), 0.0);
  const auto slowdown = [&](double load) { return 1 + bytes_share * (load - 1); };
  double stretch = 0;
  weight = price.nic_weights.data();
  for (const Seating::Seat& seat : seats_of(group)) {
    const double noise = 1 + mean_noise + price.nic_use * (noise_of(seat) - mean_noise);
    const double load = slowdown(mean_load + price.member_use * (load_of(seat) - mean_load));
    // In a dispatch a member's load is what it receives, and its noise is on what it sends.
    const double on_nic =
        is_dispatch_ ? greater(noise * slowdown(mean_load), (1 + mean_noise) * load) : noise * load;
    stretch = greater(stretch, greater(*weight++ * on_nic, price.nvlink_weight * load));
  }
  return {stretch, (1 + mean_noise) * mean_load};
}

/// Those who came early have run ahead, as far as the slack of those who came late allowed.
Time OpTimer::head_start_of(int group, const Profile& profile, Time filled) const {
  if (profile.in_lockstep || filled >= kEndless) return 0;
  Time begun = -kEndless;
  const Duration* slack = profile.slack.data();
  for (const Seating::Seat seat : seats_of(group)) begun = std::max(begun, entry_of(seat) - time_of(*slack++));
  return std::min(filled - begun, time_of(profile.duration - profile.shortest_stay));
}

void OpTimer::leave(int group, const Profile* profile, Time began, Time end, Time floor) {
  const bool in_lockstep = profile == nullptr || profile->in_lockstep || end >= kEndless;
  first_began_ = std::min(first_began_, began);
  first_exit_ = std::min(first_exit_, in_lockstep ? end : floor);
  last_exit_ = std::max(last_exit_, ends_[group] = end);
  int member = 0;
  for (const Seating::Seat seat : seats_of(group)) {
    const Cells& cells = cells_[seat.side];
    cells.exit[seat.index] =
        in_lockstep ? end : std::max(end - time_of(profile->duration - profile->exits[member++]), floor);
    if (cells.began != nullptr) cells.began[seat.index] = began;
  }
}

void OpTimer::pass(int group, Time filled, double crowding) {
  if (!passages_) passages_ = std::make_shared<Passages>();
  std::vector<Leg>& legs = (*passages_)[group] = {};
  const std::span seats = seats_of(group);
  const Price* price = nullptr;
  Time now = filled;
  Time moves_from = filled;
  for (double progress = 0; now < kEndless && progress < 1;) {
    const Disturbance& disturbance = catalogue_.disturbance_of(*series_, group, now);
    price = disturbance.price;
    for (const LinkId link : disturbance.impaired) conditions_.note_use(link, now);
    const Schedule& schedule = price->plan->schedule();
    std::vector<int> halts;
    double goal = price->cut.empty() ? 1 : 0;
    if (disturbance.halts || goal == 0) {
      halts =
          catalogue_.halts_of(*series_, group, now, progress, [&](int member) { return entry_of(seats[member]); });
      goal = std::min(goal, 1.0 * std::ranges::min(halts) / schedule.rounds());
      for (const int member : series_->exposed.at(group).victims) {
        if (halts[member] != kNoRound)
          conditions_.note_effect(series_->seating->ranks_of(group)[member], Site::kGpuHang, now);
      }
    }
    Leg leg{now, std::min(disturbance.until, kEndless), progress, 0, price};
    if (goal > progress) {
      const Time length = time_of(price->profile.duration);
      const double stretch = stretch_and_volume_of(group, *price).first * crowding;
      const Time left = std::max(
          (goal - progress) * length - (now == filled ? head_start_of(group, price->profile, filled) : 0), 0.0);
      leg.until = std::min(leg.until, now + whole(left * stretch));
      progress =
          goal - (leg.until < now + whole(left * stretch) ? (left - (leg.until - now) / stretch) / length : 0);
      leg.gain = progress - leg.progress;
    } else {
      if (leg.until - now > kLongHold) let_through(group, *price, now, progress, halts);
      moves_from = leg.until;
    }
    now = legs.emplace_back(leg).until;
  }
  const auto first_move = std::ranges::find_if(legs, [](const Leg& leg) { return leg.gain > 0; });
  leave(group, &price->profile, first_move == legs.end() ? now : first_move->from, now,
        std::min(std::max(filled + time_of(price->profile.shortest_stay), moves_from), now));
}

void OpTimer::let_through(int group, const Price& price, Time time, double progress,
                          const std::vector<int>& halts) {
  const StallFrontier frontier(*price.plan, progress, halts, price.cut);
  for (int member = 0; member < price.plan->size(); ++member) {
    const Time exit = time + whole(time_of(price.profile.exits[member]) * (1 - progress));
    if (frontier.gets_through(member))
      let_through_.emplace_back(seats_of(group)[member], std::max(exit, earliest_));
  }
}

}  // namespace faultline::engine
