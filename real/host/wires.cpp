#include "faultline/real/host/wires.hpp"

#include <utility>

namespace faultline::real {
namespace {

// Links are reserved a slice at a time, so that connections take turns and a fault bites in mid-message.
constexpr Duration kSliceTime = 2ms;
constexpr double kLeastSlice = 1024;

// Waiting for less than this would cost more than it is long.
constexpr Duration kShortestWait = 50us;

// A piece is reduced while it is still in the cache.
constexpr std::size_t kPiece = 256 << 10;

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace

Wires::Wires(RankContext& context)
    : context_(context),
      pacer_(context.job.cluster, context.timeline, context.reservations),
      secret_(std::hash<std::string>{}(context.token)),
      address_(context.loop.listen({context.own_host, 0}, [this](const auto& socket) { accept(socket); })) {}

void Wires::accept(const std::shared_ptr<Socket>& socket) {
  auto greeting = std::make_shared<Greeting>();
  socket->read(bytes_of(*greeting), [this, socket, greeting](std::size_t read) {
    if (read == 0 || greeting->secret != secret_) return;
    Inbound& wire = inbound_[greeting->id];
    wire.socket = socket;
    if (wire.done) post(wire);
  });
}

void Wires::send(const WireId& id, Send send) {
  const auto [entry, is_new] = outbound_.try_emplace(id);
  Outbound& wire = entry->second;
  wire.send = std::move(send);
  ++wire.send.counters().sends_posted;
  wire.send.counters().gpu_wait += lap(wire.send);
  if (is_new) {
    wire.peer = id.peer;
    wire.channel = id.channel;
    wire.socket = context_.loop.connect(peers_[id.peer]);
    wire.greeting = {secret_, {id.communicator, id.channel, context_.rank, id.track}};
    if (wire.socket) wire.socket->write(bytes_of(wire.greeting), [](std::size_t) {});
  }
  if (wire.socket) await_tag(wire);
}

void Wires::await_tag(Outbound& wire) {
  wire.socket->read(bytes_of(wire.posted_tag), [this, &wire](std::size_t read) {
    if (read == 0 || wire.posted_tag != wire.send.tag) return;
    ++wire.send.counters().sends_started;
    wire.send.counters().peer_wait += lap(wire.send);
    wire.link_time = wire.send.since + context_.job.cluster.latency(context_.rank, wire.peer);
    send_slice(wire);
  });
}

void Wires::send_slice(Outbound& wire) {
  const Duration now = context_.now();
  const Bandwidth rate = pacer_.rate(context_.rank, wire.peer, now, wire.channel);
  if (rate.bytes_per_second == 0) {
    wire.link_time = pacer_.next_change(context_.rank, wire.peer, now);
    if (wire.link_time != kNever) context_.at(wire.link_time, [this, &wire] { send_slice(wire); });
    return;
  }
  const double most = std::max(rate.bytes_per_second * to_seconds(kSliceTime), kLeastSlice);
  const std::span slice = wire.send.bytes.first(std::min(wire.send.bytes.size(), static_cast<std::size_t>(most)));
  // Reserved from the end of the last slice and not from now, so that a late wake-up does not slow the link.
  const Bytes on_links{static_cast<std::uint64_t>(static_cast<double>(slice.size()) * wire.send.inflation)};
  wire.link_time = pacer_.reserve(context_.rank, wire.peer, on_links, wire.link_time, wire.channel);

  const auto write = [this, &wire, slice] {
    wire.socket->write(slice, [this, &wire, slice](std::size_t written) {
      if (written != slice.size()) return;
      Send& send = wire.send;
      send.bytes = send.bytes.subspan(written);
      send.counters().bytes_sent += written;
      send.counters().wire += lap(send);
      if (!send.bytes.empty()) return send_slice(wire);
      ++send.counters().sends_done;
      std::exchange(send.done, nullptr)();
    });
  };
  if (wire.link_time - now < kShortestWait) return write();
  context_.at(wire.link_time, write);
}

void Wires::receive(const WireId& id, std::span<std::byte> bytes, std::uint64_t tag, bool reduce,
                    std::function<void()> done) {
  Inbound& wire = inbound_[id];
  wire.bytes = bytes;
  wire.tag = tag;
  wire.reduce = reduce;
  wire.done = std::move(done);
  if (wire.socket) post(wire);
}

void Wires::post(Inbound& wire) {
  wire.socket->write(bytes_of(wire.tag), [this, &wire](std::size_t written) {
    if (written > 0) receive_piece(wire);
  });
}

void Wires::receive_piece(Inbound& wire) {
  if (wire.bytes.empty()) return std::exchange(wire.done, nullptr)();
  if (wire.reduce) wire.scratch.resize(kPiece);
  const std::span target =
      wire.reduce ? std::span(wire.scratch).first(std::min(kPiece, wire.bytes.size())) : wire.bytes;
  wire.socket->read_some(target, [this, &wire, target](std::size_t read) {
    if (read == 0) return;
    if (wire.reduce) add_bytes(wire.bytes, target.first(read));
    wire.bytes = wire.bytes.subspan(read);
    receive_piece(wire);
  });
}

Duration Wires::lap(Send& send) const {
  const Duration now = context_.now();
  return now - std::exchange(send.since, now);
}

}  // namespace faultline::real
