#include "faultline/real/worker/call_queues.hpp"

namespace faultline::real {

CallQueues::CallQueues(RankContext& context, Engine& engine, std::function<void(bool)> on_done)
    : context_(context), engine_(engine), on_done_(std::move(on_done)), queues_(context.job.slots) {
  for (const int id : context.job.communicators_of(context.rank)) {
    Queue& queue = queues_[context.job.slot_of(context.rank, id)];
    queue.communicator = id;
    queue.place_in_probe = context.probe.add_communicator(id);
  }
}

void CallQueues::issue(int slot, const Call& call, int uneven, bool halt_midway, std::span<std::byte> data) {
  Queue& queue = queues_[slot];
  context_.probe.issue(queue.place_in_probe, call.signature, context_.now());
  queue.calls.push_back({call, uneven, halt_midway, data});
  if (queue.calls.size() == 1) start_head(queue);
}

void CallQueues::forget_halts() {
  for (Queue& queue : queues_) {
    for (Queued& queued : queue.calls) queued.halts = false;
  }
}

void CallQueues::start_head(Queue& queue) {
  const Queued& head = queue.calls.front();
  const Call& call = head.call;
  const Communicator communicator = context_.job.communicator(queue.communicator);
  const std::vector<Bytes> sizes =
      head.uneven == Collective::kEven ? std::vector<Bytes>{} : context_.job.uneven_sizes[head.uneven];
  const auto make_schedule = [&](const std::vector<Rank>& ranks) {
    if (call.signature.op == Op::kSendRecv) return communicator.schedule(call.signature, ranks[0], ranks[1]);
    return context_.job.schedule(communicator, call.signature, head.uneven, true);
  };
  Launch launch{queue.communicator, queue.place_in_probe};
  const auto add_part = [&](std::vector<Rank> ranks, int member, std::uint64_t salt) {
    const std::tuple key(call.signature, head.uneven, ranks);
    auto plan = queue.plans.find(key);
    if (plan == queue.plans.end()) {
      std::unique_ptr<Schedule> schedule = make_schedule(ranks);
      ScheduleIndex index(*schedule);
      plan = queue.plans.emplace(key, Planned{std::move(schedule), std::move(index)}).first;
    }
    const ScheduleIndex& index = plan->second.schedule_index;
    Payload payload{call.signature, std::move(ranks), member, salt, head.data, sizes};
    if (!sizes.empty()) payload.signature.size = std::ranges::max(sizes);
    launch.parts.push_back({plan->second.schedule.get(), &index, std::move(payload),
                            head.halts ? index.middle_round(member) : kNoRound});
  };
  const Rank self = context_.rank;
  if (call.signature.op != Op::kSendRecv)
    add_part(communicator.ranks(), communicator.member_of(self), ++queue.collectives);
  if (call.send_to != kNoRank) add_part({self, call.send_to}, 0, ++queue.sends[{self, call.send_to}]);
  if (call.receive_from != kNoRank)
    add_part({call.receive_from, self}, 1, ++queue.sends[{call.receive_from, self}]);

  launch.done = [this, &queue](bool results_are_right) {
    on_done_(results_are_right);
    context_.probe.complete(queue.place_in_probe, context_.now());
    queue.calls.pop_front();
    if (!queue.calls.empty()) start_head(queue);
  };
  context_.probe.enter(queue.place_in_probe, call, context_.now());
  engine_.launch(std::move(launch));
}

}  // namespace faultline::real
