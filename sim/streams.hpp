#pragma once

#include <deque>

#include "faultline/sim/rendezvous.hpp"

namespace faultline::sim {

/// Each rank's queue of calls on each of its communicators. A queue runs one call at a time, like a CUDA stream.
class Streams {
 public:
  explicit Streams(World& world);

  /// With `halt_midway`, the GPU stops in the middle of this call.
  void issue(Rank rank, int slot, const Call& call, int uneven, bool halt_midway);
  int unfinished(Rank rank, int slot) const { return stream(rank, slot).unfinished; }
  /// False for a slot that holds no communicator for this rank.
  bool is_in(Rank rank, int slot) const { return stream(rank, slot).rendezvous != nullptr; }

  const Ranks& members_with(Rank rank, int slot) const { return stream(rank, slot).rendezvous->ranks(); }
  Call call_of(Rank rank, const Exchange& exchange) const;
  int place_in_probe(Rank rank, int slot) const { return stream(rank, slot).place_in_probe; }

  /// Starts the calls that were next in line behind completed ones, and returns the ranks that completed any.
  /// The list is valid until the next call.
  const std::vector<Rank>& take_completions();
  bool has_completions() const { return !completed_.empty() || !over_.empty(); }

  /// Halts a collective that the rank is in and has not half done, if there is one.
  std::optional<int> halt_open_collective(Rank rank);
  void release_halts(Rank rank);

  /// A frozen rank posts nothing more and starts no call.
  void set_frozen(Rank rank, bool frozen);

  /// A collective that can be priced without being run: in lockstep, on healthy NVLink ports that nothing else is
  /// using.
  struct Quiet {
    PricedPlan* plan = nullptr;
    const Profile* profile = nullptr;
  };
  std::optional<Quiet> quiet(Rank rank, const Collective& collective);

  /// Accounts for `count` such collectives for one member, one every `period` from now, each after its `compute`.
  void repeat(Rank rank, int slot, const Quiet& collective, int count, Duration compute, Duration period);

  /// For these ranks' next calls on that slot; see prefetch.hpp.
  void prefetch_calls(std::span<const Rank> ranks, int slot) const;

  void on_links_changed();
  void publish(Duration since);

 private:
  struct Queued {
    Call call;
    int uneven = Collective::kEven;
    bool halt_midway = false;
  };

  /// A seat in an op. A send_recv has up to two.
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
    int seat_count = 0;
    bool uses_nvlink = false;
    std::array<Rank, 3> neighbours{};                 ///< at the offsets -1, 0 and 1
    Queued head;                                      ///< the oldest unfinished call
    std::array<SeatInOp, 2> seats;                    ///< the first `part_count` are the head's, while it runs
    std::array<Rendezvous::Pair*, 4> recent_pairs{};  ///< enough for both ways along a pipeline
    std::vector<Queued> behind;
    std::size_t next_behind = 0;

    std::span<const SeatInOp> taken_seats() const { return {seats.data(), static_cast<std::size_t>(seat_count)}; }
  };

  std::size_t index_of(Rank rank, int slot) const { return static_cast<std::size_t>(rank) * slots_ + slot; }
  Stream& stream(Rank rank, int slot) { return streams_[index_of(rank, slot)]; }
  const Stream& stream(Rank rank, int slot) const { return streams_[index_of(rank, slot)]; }

  static Rendezvous::Pair& pair_of(Stream& stream, Rank from, Rank to, const Signature& signature);
  void start_head(Rank rank, Stream& stream);
  void on_exit(const Operation& operation, int member, int slot);
  int halt_round(Rank rank, const Stream& stream, const SeatInOp& seat) const;
  void refresh_halts(Rank rank);

  World& world_;
  std::deque<Rendezvous> rendezvous_;
  int slots_;
  std::vector<Stream> streams_;
  std::vector<std::pair<Rendezvous*, const Operation*>> over_;
  std::vector<bool> frozen_;
  std::vector<int> calls_on_nvlink_;  ///< by rank: unfinished, on communicators that use it
  std::vector<std::pair<Rank, int>> completed_;
  std::vector<Rank> woken_;
};

}  // namespace faultline::sim
