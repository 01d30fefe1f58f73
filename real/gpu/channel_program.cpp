#include "faultline/real/gpu/channel_program.hpp"

namespace faultline::real::gpu {

std::vector<Action> actions_of(const Part& part, int channel, unsigned char* buffer,
                               const std::function<void(const Connection&, Action&)>& place) {
  const std::size_t width = width_of(part.payload.signature.type);
  std::vector<Action> actions;
  for (const int i : part.schedule_index->connections(part.payload.member, channel)) {
    const Connection& connection = part.schedule->connections()[i];
    Action action{.is_send = connection.from == part.payload.member};
    place(connection, action);
    for (int index = 0; index < part.schedule->messages_per_connection(); ++index) {
      const Message message = part.schedule->message(connection, index);
      action.round = connection.first_round + index;
      action.reduce = message.reduce;
      action.tag = part.tag(index);
      action.data = buffer + (action.is_send ? message.source.offset : message.destination) * width;
      action.bytes = message.source.count * width;
      actions.push_back(action);
    }
  }
  std::ranges::stable_sort(actions, {}, &Action::round);
  return actions;
}

LaneCounters read_frame(const LaneFrame& frame) {
  return {frame.sends_posted.load(),       frame.sends_started.load(),       frame.sends_done.load(),
          frame.receives_posted.load(),    frame.receives_done.load(),       frame.bytes_sent.load(),
          Duration{frame.gpu_wait.load()}, Duration{frame.peer_wait.load()}, Duration{frame.wire.load()}};
}

}  // namespace faultline::real::gpu
