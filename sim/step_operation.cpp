#include "faultline/sim/step_operation.hpp"

#include <utility>

namespace faultline::sim {

StepOperation::StepOperation(const Plan& plan, const ExitListener& on_exit, const Network& network,
                             NetworkNoise& noise, Flows& flows, TimerQueue& timers)
    : Operation(plan, on_exit),
      network_(network),
      noise_(noise),
      flows_(flows),
      timers_(timers),
      cursors_(plan.schedule_index().seats()),
      open_channels_(plan.size(), plan.schedule().channels()) {
  for (int i = 0; i < std::ssize(plan.paths()); ++i) wires_.emplace_back(timers, [this, i] { on_timer(i); });
}

void StepOperation::on_entry(int member, const Entry& /*entry*/) {
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    for (const int i : plan().schedule_index().connections(member, channel)) {
      if (plan().schedule().connections()[i].from == member) wires_[i].since = timers_.now();
    }
    post_next_round(member, channel);
  }
}

void StepOperation::on_halt_changed(int member) {
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    const Cursor& cursor = cursors_[plan().schedule_index().seat(member, channel)];
    if (cursor.pending == 0 && cursor.round != kNoRound) post_next_round(member, channel);
  }
}

bool StepOperation::has_posted(int member, int round) {
  for (int channel = 0; channel < plan().schedule().channels(); ++channel) {
    const Cursor& cursor = cursors_[plan().schedule_index().seat(member, channel)];
    if (cursor.round > round || (cursor.round == round && cursor.pending > 0)) return true;
  }
  return false;
}

void StepOperation::post_next_round(int member, int channel) {
  const ScheduleIndex& schedule_index = plan().schedule_index();
  Cursor& cursor = cursors_[schedule_index.seat(member, channel)];
  cursor.round = schedule_index.next_round(member, channel, cursor.round);
  if (cursor.round == kNoRound) {
    if (--open_channels_[member] == 0) exit(member, timers_.now());
    return;
  }
  if (cursor.round >= seat(member).halt_round) return;
  for (const int i : schedule_index.connections(member, channel)) {
    const Connection& connection = plan().schedule().connections()[i];
    if (!schedule_index.is_active(connection, cursor.round)) continue;
    ++cursor.pending;
    post(i, connection.from == member);
  }
}

void StepOperation::post(int connection, bool as_sender) {
  Wire& wire = wires_[connection];
  const Plan::Path& path = plan().paths()[connection];
  LaneCounters& sender = sender_counters(connection);
  if (as_sender) {
    wire.send_posted = true;
    ++sender.sends_posted;
    sender.gpu_wait += lap(wire);
  } else {
    wire.receive_posted = true;
    ++plan().counters(path.receive_lane).receives_posted;
  }
  if (!wire.send_posted || !wire.receive_posted) return;

  ++sender.sends_started;
  sender.peer_wait += lap(wire);
  const Message message = plan().schedule().message(plan().schedule().connections()[connection], wire.index);
  wire.uncounted_bytes = message.source.count * width_of(plan().signature().type);
  wire.stage = Wire::Stage::kLatency;
  const Plan::LaneShare& lane = plan().lanes()[path.send_lane];
  const double noise =
      noise_.is_on() && lane.is_on_nic ? noise_.factor(plan().rank_of(lane.member), timers_.now()) : 1;
  wire.inflation = path.inflation * noise;
  wire.timer.set(timers_.now() + scaled(plan().message_latency(), noise));
  note_use(connection);
}

void StepOperation::on_timer(int connection) {
  Wire& wire = wires_[connection];
  if (wire.stage == Wire::Stage::kFlowing) {
    finish_message(connection);
    return;
  }
  const Route route = route_of(connection);
  wire.stage = Wire::Stage::kFlowing;
  const auto bytes = static_cast<double>(wire.uncounted_bytes);
  const double least =
      to_seconds(plan().schedule().overheads().least_transfer) / plan().schedule().messages_per_connection();
  std::optional<Bandwidth> limit;
  if (least > 0 && bytes > 0) limit = {bytes * plan().paths()[connection].inflation / least};
  wire.flow = flows_.start({route.begin(), route.end()}, bytes * wire.inflation, limit, wire.timer);
}

void StepOperation::finish_message(int connection) {
  Wire& wire = wires_[connection];
  LaneCounters& sender = sender_counters(connection);
  ++sender.sends_done;
  sender.bytes_sent += wire.uncounted_bytes;
  sender.wire += lap(wire);
  ++plan().counters(plan().paths()[connection].receive_lane).receives_done;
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

void StepOperation::on_links_changed() {
  for (int i = 0; i < std::ssize(wires_); ++i) {
    if (wires_[i].stage != Wire::Stage::kIdle) note_use(i);
  }
}

void StepOperation::publish(Duration since) {
  for (int i = 0; i < std::ssize(wires_); ++i) {
    Wire& wire = wires_[i];
    if (wire.stage != Wire::Stage::kFlowing || wire.timer.is_set() || wire.since > since) continue;
    const auto left = static_cast<std::uint64_t>(flows_.remaining_bytes(wire.flow) / wire.inflation) + 1;
    if (left >= wire.uncounted_bytes) continue;
    sender_counters(i).bytes_sent += std::exchange(wire.uncounted_bytes, left) - left;
    sender_counters(i).wire += lap(wire);
  }
}

Route StepOperation::route_of(int connection) const {
  Route route;
  for (const int load : plan().paths()[connection].loads) route.add(plan().loads()[load].link);
  return route;
}

void StepOperation::note_use(int connection) const {
  for (const LinkId link : route_of(connection)) network_.note_use(link);
}

Duration StepOperation::lap(Wire& wire) const { return timers_.now() - std::exchange(wire.since, timers_.now()); }

}  // namespace faultline::sim
