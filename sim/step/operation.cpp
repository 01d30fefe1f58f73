#include "faultline/sim/step/operation.hpp"

#include <utility>

namespace faultline::sim {

WatchedPlan::WatchedPlan(std::unique_ptr<Schedule> schedule, const Signature& signature, const Ranks& ranks,
                         int communicator, World& world)
    : Plan(std::move(schedule), signature, ranks, world.network) {
  for (const LaneShare& lane : lanes()) {
    Probe& probe = world.probes[rank_of(lane.member)];
    const auto place =
        static_cast<int>(probe.state().communicator(communicator) - probe.state().communicators.data());
    places.emplace_back(
        place, probe.lane_index(place, lane.channel, lane.peer == kManyPeers ? kNoRank : rank_of(lane.peer),
                                lane.transport));
  }
}

Operation::Operation(const WatchedPlan& plan, const ExitListener& on_exit, World& world)
    : plan_(plan),
      on_exit_(on_exit),
      world_(world),
      entries_(plan.size()),
      cursors_(plan.schedule_index().seats()),
      open_channels_(plan.size(), plan.schedule().channels()) {
  for (int i = 0; i < std::ssize(plan.paths()); ++i) wires_.emplace_back(world.timers, [this, i] { on_timer(i); });
}

void Operation::enter(int member, const Entry& entry) {
  entries_[member] = entry;
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    for (const int i : plan().schedule_index().connections(member, channel)) {
      if (plan().schedule().connections()[i].from == member) wires_[i].since = world_.now();
    }
    post_next_round(member, channel);
  }
}

void Operation::halt(int member, int round) {
  entries_[member].halt_round = round;
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    const Cursor& cursor = cursors_[plan().schedule_index().seat(member, channel)];
    if (cursor.pending == 0 && cursor.round != kNoRound) post_next_round(member, channel);
  }
}

bool Operation::has_posted(int member, int round) const {
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    const Cursor& cursor = cursors_[plan().schedule_index().seat(member, channel)];
    if (cursor.round > round || (cursor.round == round && cursor.pending > 0)) return true;
  }
  return false;
}

void Operation::post_next_round(int member, int channel) {
  const ScheduleIndex& schedule_index = plan().schedule_index();
  Cursor& cursor = cursors_[schedule_index.seat(member, channel)];
  cursor.round = schedule_index.next_round(member, channel, cursor.round);
  if (cursor.round == kNoRound) {
    if (--open_channels_[member] > 0) return;
    ++exited_;
    return on_exit_(*this, plan().rank_of(member));
  }
  if (cursor.round >= entries_[member].halt_round) return;
  for (const int i : schedule_index.connections(member, channel)) {
    const Connection& connection = plan().schedule().connections()[i];
    if (!schedule_index.is_active(connection, cursor.round)) continue;
    ++cursor.pending;
    post(i, connection.from == member);
  }
}

void Operation::post(int connection, bool as_sender) {
  Wire& wire = wires_[connection];
  const Plan::Path& path = plan().paths()[connection];
  LaneCounters& sender = sender_counters(connection);
  if (as_sender) {
    wire.send_posted = true;
    ++sender.sends_posted;
    sender.gpu_wait += lap(wire);
  } else {
    wire.receive_posted = true;
    ++counters(path.receive_lane).receives_posted;
  }
  if (!wire.send_posted || !wire.receive_posted) return;

  ++sender.sends_started;
  sender.peer_wait += lap(wire);
  const Connection& ends = plan().schedule().connections()[connection];
  const std::uint64_t bytes =
      plan().schedule().message(ends, wire.index).source.count * width_of(plan().signature().type);
  wire.load = entries_[ends.from].sent_load * entries_[ends.to].received_load;
  wire.uncounted_bytes = static_cast<std::uint64_t>(static_cast<double>(bytes) * wire.load);
  wire.stage = Wire::Stage::kLatency;
  const Plan::LaneShare& lane = plan().lanes()[path.send_lane];
  const double noise = world_.noise.is_on() && lane.transport == Transport::kNic
                           ? world_.noise.factor(plan().rank_of(lane.member), world_.now())
                           : 1;
  wire.inflation = path.inflation * noise;
  wire.timer.set(world_.now() + scaled(plan().message_latency(), noise));
  note_use(connection);
}

void Operation::on_timer(int connection) {
  Wire& wire = wires_[connection];
  if (wire.stage == Wire::Stage::kFlowing) {
    finish_message(connection);
    return;
  }
  wire.stage = Wire::Stage::kFlowing;
  const auto bytes = static_cast<double>(wire.uncounted_bytes);
  const double least =
      to_seconds(plan().schedule().overheads().least_transfer) / plan().schedule().messages_per_connection();
  std::optional<Bandwidth> limit;
  if (least > 0 && bytes > 0) limit = {bytes / wire.load * plan().paths()[connection].inflation / least};
  wire.flow = world_.flows.start(route_of(connection), bytes * wire.inflation, limit, wire.timer);
}

void Operation::finish_message(int connection) {
  Wire& wire = wires_[connection];
  LaneCounters& sender = sender_counters(connection);
  ++sender.sends_done;
  sender.bytes_sent += wire.uncounted_bytes;
  sender.wire += lap(wire);
  ++counters(plan().paths()[connection].receive_lane).receives_done;
  wire.stage = Wire::Stage::kIdle;
  wire.send_posted = wire.receive_posted = false;
  ++wire.index;

  const Connection& ends = plan().schedule().connections()[connection];
  for (const int member : {ends.from, ends.to}) {
    Cursor& cursor = cursors_[plan().schedule_index().seat(member, ends.channel)];
    if (--cursor.pending > 0) continue;
    ++cursor.round;
    post_next_round(member, ends.channel);
  }
}

void Operation::on_links_changed() {
  for (int i = 0; i < std::ssize(wires_); ++i) {
    if (wires_[i].stage != Wire::Stage::kIdle) note_use(i);
  }
}

void Operation::publish(Duration since) {
  for (int i = 0; i < std::ssize(wires_); ++i) {
    Wire& wire = wires_[i];
    if (wire.stage != Wire::Stage::kFlowing || wire.timer.is_set() || wire.since > since) continue;
    const auto left = static_cast<std::uint64_t>(world_.flows.remaining_bytes(wire.flow) / wire.inflation) + 1;
    if (left >= wire.uncounted_bytes) continue;
    sender_counters(i).bytes_sent += std::exchange(wire.uncounted_bytes, left) - left;
    sender_counters(i).wire += lap(wire);
  }
}

Route Operation::route_of(int connection) const {
  Route route;
  for (const int load : plan().paths()[connection].loads) route.add(plan().loads()[load].link);
  return route;
}

void Operation::note_use(int connection) const {
  for (const LinkId link : route_of(connection)) world_.network.note_use(link);
}

LaneCounters& Operation::counters(int lane) const {
  return world_.probes[plan().rank_of(plan().lanes()[lane].member)].lane(plan_.places[lane].first,
                                                                         plan_.places[lane].second);
}

Duration Operation::lap(Wire& wire) const { return world_.now() - std::exchange(wire.since, world_.now()); }

}  // namespace faultline::sim
