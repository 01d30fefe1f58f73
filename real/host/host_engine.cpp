#include "faultline/real/host/host_engine.hpp"

#include <utility>

#include "faultline/real/host/wires.hpp"

namespace faultline::real {
namespace {

/// Walks this rank through the parts of one launch after another, on one communicator.
class Stream {
 public:
  Stream(RankContext& context, Wires& wires) : context_(context), wires_(wires) {}

  void start(Launch launch) {
    launch_ = std::move(launch);
    cursors_.clear();
    for (std::size_t i = 0; i < launch_.parts.size(); ++i) {
      Part& part = launch_.parts[i];
      std::vector<std::byte>& buffer = buffers_[i];
      buffer.resize(std::max(buffer.size(), part.payload.buffer_size()));
      part.prepare(buffer);
      for (int channel = 0; channel < part.schedule->channels(); ++channel) {
        cursors_.push_back({&part, buffer, channel, context_.now()});
      }
    }
    open_cursors_ = cursors_.size();
    for (Cursor& cursor : cursors_) post_round(cursor);
  }

  void resume() {
    for (Part& part : launch_.parts) part.halt_round = kNoRound;
    for (Cursor& cursor : cursors_) {
      if (cursor.pending == 0 && cursor.round != kNoRound) post_round(cursor);
    }
  }

 private:
  struct Cursor {
    const Part* part;
    std::span<std::byte> buffer;
    int channel;
    Duration idle_since;  ///< its last send ended then
    int round = 0;
    int pending = 0;
  };

  void post_round(Cursor& cursor) {
    const Part& part = *cursor.part;
    cursor.round = part.schedule_index->next_round(part.payload.member, cursor.channel, cursor.round);
    if (cursor.round == kNoRound && --open_cursors_ == 0) finish();
    if (cursor.round >= part.halt_round) return;
    for (const int index : part.schedule_index->connections(part.payload.member, cursor.channel)) {
      const Connection& connection = part.schedule->connections()[index];
      if (part.schedule_index->is_active(connection, cursor.round)) post(cursor, connection);
    }
  }

  void post(Cursor& cursor, const Connection& connection) {
    const Part& part = *cursor.part;
    const bool sends = connection.from == part.payload.member;
    const int peer = sends ? connection.to : connection.from;
    const int lane = lane_of(context_, launch_.slot, part, connection);
    const auto counters = [this, lane]() -> LaneCounters& { return context_.probe.lane(launch_.slot, lane); };
    const WireId wire{launch_.communicator, cursor.channel, part.payload.ranks[peer], connection.track};
    const int index = cursor.round - connection.first_round;
    const Message message = part.schedule->message(connection, index);
    const std::size_t width = width_of(part.payload.signature.type);
    const std::span bytes = cursor.buffer.subspan((sends ? message.source.offset : message.destination) * width,
                                                  message.source.count * width);

    ++cursor.pending;
    if (sends) {
      const Transport transport = context_.job.cluster.transport(context_.rank, wire.peer);
      const double inflation = part.schedule->overheads().inflation[static_cast<std::size_t>(transport)];
      wires_.send(wire, {bytes, part.tag(index), counters, cursor.idle_since, inflation, [this, &cursor] {
                           cursor.idle_since = context_.now();
                           settle(cursor);
                         }});
    } else {
      ++counters().receives_posted;
      wires_.receive(wire, bytes, part.tag(index), message.reduce, [this, &cursor, counters] {
        ++counters().receives_done;
        settle(cursor);
      });
    }
  }

  void settle(Cursor& cursor) {
    if (--cursor.pending > 0) return;
    ++cursor.round;
    post_round(cursor);
  }

  void finish() {
    bool right = true;
    for (std::size_t i = 0; i < launch_.parts.size(); ++i)
      right = launch_.parts[i].payload.is_right(buffers_[i]) && right;
    // From the loop, as the next launch replaces the cursors that are in use here.
    context_.at(0s, [done = std::move(launch_.done), right] { done(right); });
  }

  RankContext& context_;
  Wires& wires_;
  Launch launch_;
  std::array<std::vector<std::byte>, 2> buffers_;
  std::vector<Cursor> cursors_;
  std::size_t open_cursors_ = 0;
};

class HostEngine final : public Engine {
 public:
  explicit HostEngine(RankContext& context) : context_(context), wires_(context) {}

  std::string contact() override { return to_string(wires_.address()); }

  void connect_to_peers(const std::vector<std::string>& contacts) override {
    std::vector<Address> peers;
    peers.reserve(contacts.size());
    for (const std::string& contact : contacts) peers.push_back(parse_address(contact));
    wires_.set_peers(std::move(peers));
  }

  void compute(Duration time, std::function<void()> done) override {
    context_.at(context_.now() + time, std::move(done));
  }

  void launch(Launch launch) override {
    Stream& stream = streams_.try_emplace(launch.communicator, context_, wires_).first->second;
    stream.start(std::move(launch));
  }

  void resume() override {
    for (auto& [communicator, stream] : streams_) stream.resume();
  }

 private:
  RankContext& context_;
  Wires wires_;
  std::map<int, Stream> streams_;
};

}  // namespace

std::unique_ptr<Engine> make_host_engine(RankContext& context) { return std::make_unique<HostEngine>(context); }

}  // namespace faultline::real
