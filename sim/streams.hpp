#pragma once

#include <deque>

#include "faultline/faults/interpreter.hpp"
#include "faultline/sim/rendezvous.hpp"

namespace faultline::sim {

/// Each rank's clock, and its queue of calls on each of its communicators. A queue runs one call at a time, like a
/// CUDA stream.
class Streams {
 public:
  explicit Streams(World& world);

  /// How far the rank's program has come. It may be ahead of the simulation, but never reaches the horizon.
  Duration& clock(Rank rank) { return callers_[rank].clock; }

  /// A probe that sees less needs its rank's events in order, so there no call may be left behind.
  bool may_run_ahead(Rank rank) const { return !needs_order_ || !has_calls(rank); }

  void issue(Rank rank, int slot, const IssuedCall& call);
  int unfinished(Rank rank, int slot) const { return stream(rank, slot).unfinished; }
  /// False for a slot that holds no communicator for this rank.
  bool is_in(Rank rank, int slot) const { return stream(rank, slot).rendezvous != nullptr; }

  const Ranks& members_with(Rank rank, int slot) const { return stream(rank, slot).rendezvous->ranks(); }
  Call call_of(Rank rank, const Exchange& exchange) const;
  int place_in_probe(Rank rank, int slot) const { return stream(rank, slot).place_in_probe; }

  Rendezvous& rendezvous_of(Rank rank, int slot) { return *stream(rank, slot).rendezvous; }
  int member_of(Rank rank, int slot) const { return stream(rank, slot).member; }
  bool has_calls(Rank rank) const { return callers_[rank].calls != std::array{0, 0}; }

  /// Begins the ops that are full, until a rank has completed a call. Starts the call that was next in line there,
  /// and returns that rank, or kNoRank. The newest comes first, so that a group goes on while it is in the cache.
  Rank next_woken();

  /// Halts a collective that the rank is in and has not half done, if there is one.
  std::optional<int> halt_open_collective(Rank rank);
  void release_halts(Rank rank);

  /// A frozen rank posts nothing more and starts no call.
  void set_frozen(Rank rank, bool frozen);

  /// A collective that can be priced without being run: in lockstep, on healthy links that nothing else is using.
  struct Quiet {
    PricedPlan* plan = nullptr;
    const Profile* profile = nullptr;
  };
  std::optional<Quiet> quiet(Rank rank, const Collective& collective);

  /// Accounts for `count` such collectives for one member, one every `period`, each after its `compute`.
  void repeat(Rank rank, int slot, const Quiet& collective, int count, Duration compute, Duration period);

  void on_links_changed();
  void publish(Duration since);

 private:
  struct Caller {
    Duration clock{};
    std::array<int, 2> calls{};  ///< unfinished ones, by the Transport that their communicators use
    bool is_frozen = false;
  };

  struct Queued : IssuedCall {
    Duration issued_at{};
  };

  /// A send_recv has up to two.
  struct SeatInOp {
    Operation* operation = nullptr;
    int member = 0;
  };

  struct Stream {
    Rendezvous* rendezvous = nullptr;
    int place_in_probe = 0;
    int member = 0;
    std::uint64_t collectives = 0;  ///< entered so far
    int unfinished = 0;
    std::uint8_t seat_count = 0;
    std::array<bool, 2> uses{};  ///< by Transport
    Duration free_at{};
    std::array<SeatInOp, 2> seats;  ///< the head's, while it runs
    Queued head;                    ///< the oldest unfinished call
    std::vector<Queued> behind;
    std::size_t next_behind = 0;
    std::array<Rendezvous::Pair*, 4> recent_pairs{};  ///< enough for both ways along a pipeline

    std::span<const SeatInOp> taken_seats() const { return {seats.data(), seat_count}; }
  };

  std::size_t index_of(Rank rank, int slot) const {
    return static_cast<std::size_t>(columns_[slot]) * callers_.size() + rank;
  }
  Stream& stream(Rank rank, int slot) { return streams_[index_of(rank, slot)]; }
  const Stream& stream(Rank rank, int slot) const { return streams_[index_of(rank, slot)]; }

  void add_communicator(int id);
  static Rendezvous::Pair& pair_of(Stream& stream, Rank from, Rank to, const Signature& signature);
  bool has_other_calls(Rank rank, const Stream& stream) const;
  void start_head(Rank rank, Stream& stream);
  void on_exit(const Operation& operation, Rank rank, int slot, Duration at);
  int halt_round(Rank rank, const Stream& stream, const SeatInOp& seat) const;
  void refresh_halts(Rank rank);

  World& world_;
  bool needs_order_;
  std::deque<Rendezvous> rendezvous_;
  std::vector<Caller> callers_;
  std::vector<int> columns_;  ///< by slot. Those that no rank uses share one
  std::vector<Stream> streams_;
  std::vector<Operation*> full_;
  std::vector<std::pair<Rendezvous*, const Operation*>> over_;
  std::vector<std::pair<Rank, int>> completed_;
};

}  // namespace faultline::sim
