// One op in the flow fidelity. It gathers its members, then moves as a single transfer whose progress runs from 0
// to 1, and drains by letting each member go when its profile says. A fault on the way prices the rest again, or
// leaves the op stuck. The probes' message counters are worked out from the progress only when a report needs
// them. An op that is alone on healthy links has a known end, so it lets its members go at once, with that time.
#include "faultline/sim/flow_operation.hpp"

#include <algorithm>
#include <utility>

namespace faultline::sim {

FlowOperation::FlowOperation(PricedPlan& plan, const ExitListener& on_exit, const Network& network,
                             NetworkNoise& noise, Traffic& traffic, TimerQueue& timers)
    : Operation(plan, on_exit),
      priced_plan_(plan),
      network_(network),
      noise_(noise),
      timers_(timers),
      transfer_(traffic, [this] { on_transfer_done(); }),
      timer_(timers, [this] { stage_ == Stage::kGathering ? launch() : release_due(); }),
      is_alone_(plan.has_own_links()) {}

void FlowOperation::on_entry(int /*member*/, const Entry& entry) {
  opened_at_ = std::min(opened_at_, entry.at);
  filled_at_ = std::max(filled_at_, entry.at);
  is_alone_ = is_alone_ && entry.is_alone;
  has_halts_ = has_halts_ || entry.halt_round != kNoRound;
  is_published_ = false;
}

void FlowOperation::begin(Duration horizon) {
  reprice();
  noise_.draw(plan(), profile(), filled_at_, noise_factors_);
  is_alone_ = is_alone_ && profile().in_lockstep;
  const Duration end = filled_at_ + noisy_duration();
  if (is_alone_ && !has_halts_ && price_->impaired.empty() && end < horizon) {
    for (int member = 0; member < size(); ++member) release(member, end);
  } else if (filled_at_ > timers_.now()) {
    timer_.set(filled_at_);
  } else {
    launch();
  }
}

void FlowOperation::on_halt_changed(int /*member*/) {
  has_halts_ = true;
  is_published_ = false;
  if (stage_ != Stage::kMoving && stage_ != Stage::kStuck) return;
  pause();
  move_on();
}

void FlowOperation::on_links_changed() {
  if (price_ == nullptr || price_ == &priced_plan_.price(network_)) return;
  is_published_ = false;
  if (stage_ == Stage::kGathering) return;
  pause();
  if (stage_ == Stage::kDraining) {
    release_due();
  } else {
    move_on();
  }
}

void FlowOperation::launch() {
  Duration begun = profile().in_lockstep ? filled_at_ : -kNever;
  for (int member = 0; member < size() && !profile().in_lockstep; ++member)
    begun = std::max(begun, seat(member).entered_at - profile().slack_of(member));
  progress_ = price_->is_cut ? 0 : std::min(profile().head_start(filled_at_ - begun), halting_point());
  head_start_ = progress_;
  move_on();
}

Duration FlowOperation::noise_on(int lane) const {
  return noise_factors_.empty() ? 0s : scaled(profile().lanes[lane].wire, noise_factors_[lane] - 1);
}

void FlowOperation::move_on() {
  reprice();
  for (const LinkId link : price_->impaired) network_.note_use(link);
  const double halt = halting_point();
  if (price_->is_cut || halt <= progress_) {
    stage_ = Stage::kStuck;
    stuck_since_ = timers_.now();
    stuck_connections_ = cut_connections();
    return;
  }
  goal_ = halt < 1 ? halt : std::max(profile().first_exit(head_start_), progress_);
  stage_ = Stage::kMoving;
  start_transfer();
}

void FlowOperation::start_transfer() {
  transfer_.start(is_alone_ ? std::span<const Load>() : plan().loads(), noisy_duration(), goal_ - progress_);
}

void FlowOperation::pause() {
  progress_ = progress();
  transfer_.stop();
  charge_contention(transfer_.take_delays());
  if (stage_ != Stage::kStuck) return;
  for (std::size_t i = 0; i < stuck_connections_.size(); ++i) {
    if (stuck_connections_[i]) add_extra_wire(plan().paths()[i].send_lane, timers_.now() - stuck_since_);
  }
}

void FlowOperation::reprice() {
  const PricedPlan::Price& price = priced_plan_.price(network_);
  if (&price != price_ && progress_ > 0) {
    // The part that is done keeps the wire time that it had.
    for (int lane = 0; lane < std::ssize(plan().lanes()); ++lane) {
      add_extra_wire(lane, scaled(profile().lanes[lane].wire - price.profile.lanes[lane].wire, progress_));
    }
  }
  price_ = &price;
}

void FlowOperation::on_transfer_done() {
  progress_ = goal_;
  is_published_ = false;
  const std::vector<Duration> delays = transfer_.take_delays();
  if (progress_ == 1 && profile().in_lockstep && can_defer_lanes()) {
    priced_plan_.defer_contention(profile(), delays);
  } else {
    charge_contention(delays);
  }
  if (stage_ == Stage::kMoving && halting_point() < 1) {
    move_on();
  } else if (stage_ == Stage::kMoving && progress_ < 1) {
    drain();
  } else {
    timer_.cancel();
    for (int place = 0; place < size(); ++place) release(profile().leaver(place), timers_.now());
  }
}

void FlowOperation::drain() {
  stage_ = Stage::kDraining;
  drain_origin_ = timers_.now() - scaled(profile().duration, progress_);
  goal_ = 1;
  start_transfer();
  release_due();
}

void FlowOperation::release_due() {
  for (; released_ < profile().exit_order.size(); ++released_) {
    const int member = profile().exit_order[released_];
    const Duration exit = profile().exits[member];
    // The last to leave wait for the transfer, which other traffic may still hold up.
    if (exit == profile().duration && transfer_.is_moving()) return;
    if (drain_origin_ + exit > timers_.now()) {
      timer_.set(drain_origin_ + exit);
      return;
    }
    release(member, timers_.now());
  }
}

void FlowOperation::release(int member, Duration at) {
  if (seat(member).presence != Presence::kInside) return;
  const Duration delay = at - seat(member).entered_at - profile().exit_of(member);
  if (delay >= 0s && can_defer_lanes()) {
    priced_plan_.defer(member, profile(), delay);
    return exit(member, at);
  }
  for (int lane = plan().first_lane_of(member); lane < plan().first_lane_of(member + 1); ++lane) {
    credit(lane, priced_plan_.credit_of(lane, profile())
                     .total(1, delay, noise_on(lane) + (extra_wire_.empty() ? 0s : extra_wire_[lane])));
  }
  exit(member, at);
}

double FlowOperation::progress() { return transfer_.is_moving() ? goal_ - transfer_.left() : progress_; }

int FlowOperation::round_at(double progress) const {
  // The margin keeps a halting point in the round that it was computed from.
  const int rounds = plan().schedule().rounds();
  return std::clamp(static_cast<int>(progress * rounds + 1e-6), 0, rounds - 1);
}

double FlowOperation::halting_point() const {
  if (!has_halts_) return 1;
  int round = plan().schedule().rounds();
  for (int member = 0; member < size(); ++member) {
    if (seat(member).presence == Presence::kInside) round = std::min(round, seat(member).halt_round);
  }
  return static_cast<double>(round) / plan().schedule().rounds();
}

std::vector<bool> FlowOperation::cut_connections() const {
  std::vector<bool> cut(plan().paths().size());
  for (std::size_t i = 0; price_->is_cut && i < cut.size(); ++i) {
    cut[i] = std::ranges::any_of(plan().paths()[i].loads,
                                 [&](int load) { return network_.is_down(plan().loads()[load].link); });
  }
  return cut;
}

StallFrontier FlowOperation::stall_frontier() {
  reprice();
  std::vector<int> halts(plan().size(), kNoRound);
  for (int member = 0; member < plan().size(); ++member) {
    if (seat(member).presence == Presence::kAbsent) halts[member] = 0;
    if (seat(member).presence == Presence::kInside) halts[member] = seat(member).halt_round;
  }
  return {plan(), round_at(progress_), halts, cut_connections()};
}

bool FlowOperation::has_posted(int member, int round) {
  if (stage_ == Stage::kDraining) return true;
  if (stage_ == Stage::kMoving) return round_at(progress()) >= round;
  const StallFrontier still = stall_frontier();
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    if (still.first_unposted(member, channel) > round) return true;
  }
  return false;
}

void FlowOperation::publish(Duration since) {
  if (opened_at_ > since || is_published_) return;
  if (stage_ == Stage::kMoving || stage_ == Stage::kDraining) {
    charge_contention(transfer_.take_delays());
    const int next_round = round_at(progress()) + 1;
    credit_messages([&](int, int) { return next_round; }, std::vector<bool>(plan().paths().size(), true));
    return;
  }
  const StallFrontier still = stall_frontier();
  credit_messages([&](int member, int channel) { return still.first_unposted(member, channel); },
                  cut_connections());
  for (int member = 0; member < plan().size(); ++member) {
    if (still.gets_through(member)) release(member, timers_.now());
  }
  is_published_ = true;
}

void FlowOperation::add_extra_wire(int lane, Duration time) {
  extra_wire_.resize(plan().lanes().size());
  extra_wire_[lane] += time;
}

void FlowOperation::charge_contention(const std::vector<Duration>& delays) {
  if (!delays.empty()) plan().add_delays_to_lanes(delays, extra_wire_);
}

void FlowOperation::credit_messages(const std::function<int(int, int)>& first_unposted,
                                    const std::vector<bool>& in_flight) {
  const Schedule& schedule = plan().schedule();
  const int messages = schedule.messages_per_connection();
  const double fraction = progress();
  std::vector<LaneCounters> so_far(plan().lanes().size());
  for (std::size_t i = 0; i < plan().paths().size(); ++i) {
    const Connection& connection = schedule.connections()[i];
    const auto before = [&](int round) { return std::clamp(round - connection.first_round, 0, messages); };
    const int sends = before(first_unposted(connection.from, connection.channel));
    const int receives = before(first_unposted(connection.to, connection.channel));
    const int started = std::min(sends, receives);
    const int done = in_flight[i] ? std::min(started, before(round_at(fraction))) : started;
    const double moved = std::clamp<double>(fraction * schedule.rounds() - connection.first_round, done, started);

    LaneCounters& sender = so_far[plan().paths()[i].send_lane];
    sender.sends_posted += sends;
    sender.sends_started += started;
    sender.sends_done += done;
    sender.bytes_sent +=
        static_cast<std::uint64_t>(static_cast<double>(plan().bytes_of(connection)) * moved / messages);
    LaneCounters& receiver = so_far[plan().paths()[i].receive_lane];
    receiver.receives_posted += receives;
    receiver.receives_done += done;
  }

  credited_.resize(so_far.size());
  for (int lane = 0; lane < std::ssize(so_far); ++lane) {
    const Plan::LaneShare& share = plan().lanes()[lane];
    if (seat(share.member).presence != Presence::kInside) continue;
    if (so_far[lane].bytes_sent > credited_[lane].bytes_sent) {
      const double sent = static_cast<double>(so_far[lane].bytes_sent) / static_cast<double>(share.bytes);
      so_far[lane].wire = scaled(profile().lanes[lane].wire + noise_on(lane), sent) +
                          (extra_wire_.empty() ? 0s : extra_wire_[lane]);
    }
    credit(lane, so_far[lane]);
  }
}

void FlowOperation::credit(int lane, const LaneCounters& so_far) {
  if (credited_.empty()) {
    plan().counters(lane) += so_far;
    return;
  }
  const auto raise = [](auto& in_probe, auto& credited, auto target) {
    if (target > credited) in_probe += target - std::exchange(credited, target);
  };
  for_each_counter(raise, plan().counters(lane), credited_[lane], so_far);
}

}  // namespace faultline::sim
