#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// Elements `offset` up to `offset + count` of a buffer.
struct Slice {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;

  /// One of `parts` pieces that differ by at most one element.
  constexpr Slice part(std::uint64_t index, std::uint64_t parts) const {
    const std::uint64_t longer = count % parts;
    return {offset + count / parts * index + (index < longer ? index : longer),
            count / parts + (index < longer ? 1 : 0)};
  }
};

/// The elements that a member with this call sends to each member, itself included.
constexpr std::uint64_t part_of_all_to_all(const Signature& signature, std::size_t members) {
  return (signature.elements() + members - 1) / members;
}

/// A stream of messages from one member to another on one channel: one in each round from `first_round` on.
struct Connection {
  int from = 0;
  int to = 0;
  int channel = 0;
  int first_round = 0;
  std::uint64_t elements = 0;  ///< of all its messages together
  int role = 0;                ///< private to the schedule that made it
  int track = 0;               ///< tells apart the connections of one channel that have the same ends
};

struct Message {
  Slice source;                   ///< in the sender's buffer
  std::uint64_t destination = 0;  ///< offset in the receiver's buffer
  bool reduce = false;            ///< add to what is there, rather than replace it
};

/// A copy within one member's buffer.
struct LocalCopy {
  Slice source;
  std::uint64_t destination = 0;
};

/// What the cost model adds to a schedule's bytes.
struct Overheads {
  std::array<double, 2> inflation{1, 1};  ///< link time for each byte of payload, by Transport
  Duration latency{};                     ///< of the whole op, a pipeline's filling included
  Duration least_transfer{};              ///< of each connection's bytes, however fast its links are
};

/// One collective as sends, receives and reductions. Backends execute or price this; none has its own idea of a
/// ring.
///
/// Channels are independent. On each, a member goes through the rounds in order: it posts all its sends and
/// receives of a round, and goes on once they have all completed. A message moves when both ends have posted it.
class Schedule {
 public:
  virtual ~Schedule() = default;

  int members() const { return members_; }
  int channels() const { return channels_; }
  int rounds() const { return rounds_; }
  int messages_per_connection() const { return messages_; }
  const std::vector<Connection>& connections() const { return connections_; }

  /// The elements of each member's buffer. Most ops work in place; the others have their output after their input.
  std::uint64_t buffer_elements() const { return buffer_elements_; }

  const Overheads& overheads() const { return overheads_; }
  void set_overheads(const Overheads& overheads) { overheads_ = overheads; }

  /// A large group in which all talk to all has too many peers for a probe's lane each. Those at a distance that
  /// is a power of two keep theirs, so that every rank is still watched by several others.
  bool has_own_lane(int member, int peer) const {
    constexpr int kMostPeers = 32;
    if (members_ <= kMostPeers || !joins_all_pairs()) return true;
    const int distance = std::abs(member - peer);
    return std::has_single_bit(static_cast<unsigned>(std::min(distance, members_ - distance)));
  }

  virtual Message message(const Connection& connection, int index) const = 0;

  /// What a member moves from its input to its output by itself.
  virtual LocalCopy local_copy(int /*member*/) const { return {}; }

 protected:
  Schedule(int members, int channels, int messages, std::uint64_t buffer_elements)
      : members_(members), channels_(channels), messages_(messages), buffer_elements_(buffer_elements) {}

  void connect(const Connection& connection) {
    connections_.push_back(connection);
    if (connection.first_round + messages_ > rounds_) rounds_ = connection.first_round + messages_;
  }

 private:
  virtual bool joins_all_pairs() const { return false; }

  Overheads overheads_;
  int members_;
  int channels_;
  int messages_;
  int rounds_ = 0;
  std::uint64_t buffer_elements_;
  std::vector<Connection> connections_;
};

}  // namespace faultline
