#pragma once

#include <map>

#include "faultline/real/worker/engine.hpp"

namespace faultline::real {

/// One communicator's messages in one direction between two ranks, on one channel.
struct WireId {
  std::int32_t communicator = 0;
  std::int32_t channel = 0;
  std::int32_t peer = 0;
  std::int32_t track = 0;

  auto operator<=>(const WireId&) const = default;
};

/// A rank's TCP connections. The receiver posts a message by sending its tag, and only then does the sender write
/// it, at the pace of the scenario's links. A connection that breaks just goes quiet, as the job would see it.
class Wires {
 public:
  struct Send {
    std::span<const std::byte> bytes;
    std::uint64_t tag = 0;
    std::function<LaneCounters&()> counters;
    Duration since{};      ///< the sender's time up to here is counted
    double inflation = 1;  ///< link time for each byte
    std::function<void()> done;
  };

  explicit Wires(RankContext& context);

  const Address& address() const { return address_; }
  void set_peers(std::vector<Address> peers) { peers_ = std::move(peers); }

  void send(const WireId& id, Send send);
  void receive(const WireId& id, std::span<std::byte> bytes, std::uint64_t tag, bool reduce,
               std::function<void()> done);

 private:
  struct Greeting {
    std::uint64_t secret = 0;
    WireId id;
  };

  struct Outbound {
    std::shared_ptr<Socket> socket;
    Rank peer = 0;
    int channel = 0;
    Greeting greeting;
    std::uint64_t posted_tag = 0;
    Send send;
    Duration link_time{};  ///< when the link has carried all that was reserved
  };

  struct Inbound {
    std::shared_ptr<Socket> socket;
    std::span<std::byte> bytes;
    std::uint64_t tag = 0;
    bool reduce = false;
    std::function<void()> done;  ///< set while a receive is posted
    std::vector<std::byte> scratch;
  };

  void accept(const std::shared_ptr<Socket>& socket);
  void await_tag(Outbound& wire);
  void send_slice(Outbound& wire);
  void post(Inbound& wire);
  void receive_piece(Inbound& wire);
  Duration lap(Send& send) const;

  RankContext& context_;
  Pacer pacer_;
  std::uint64_t secret_;
  Address address_;
  std::vector<Address> peers_;
  std::map<WireId, Outbound> outbound_;
  std::map<WireId, Inbound> inbound_;
};

}  // namespace faultline::real
