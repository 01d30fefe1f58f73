#pragma once

#include <deque>

#include "faultline/faults/interpreter.hpp"
#include "faultline/sim/step/rendezvous.hpp"

namespace faultline::sim {

/// Each rank's queue of calls on each of its communicators. A queue runs one call at a time, like a CUDA stream.
class Streams {
 public:
  explicit Streams(World& world);

  void issue(Rank rank, int slot, const IssuedCall& call);
  int unfinished(Rank rank, int slot) const { return static_cast<int>(stream(rank, slot).calls.size()); }
  int place_in_probe(Rank rank, int slot) const { return stream(rank, slot).place_in_probe; }

  /// A rank that has completed a call, or kNoRank. The call that was next in line there is started.
  Rank next_woken();

  /// Halts a collective that the rank is in and has not half done, if there is one.
  std::optional<int> halt_open_collective(Rank rank);
  void release_halts(Rank rank);

  /// A frozen rank posts nothing more and starts no call.
  void set_frozen(Rank rank, bool frozen);

  void for_each_open_op(const auto& visit) {
    for (Rendezvous& rendezvous : rendezvous_) rendezvous.for_each_open_op(visit);
  }

 private:
  /// A send_recv has up to two.
  struct Seat {
    Operation* operation = nullptr;
    int member = 0;
  };

  struct Stream {
    Rendezvous* rendezvous = nullptr;
    int place_in_probe = 0;
    int member = 0;
    std::uint64_t collectives = 0;  ///< entered so far
    std::list<IssuedCall> calls;    ///< the unfinished ones
    std::vector<Seat> seats;        ///< of the oldest, while it runs
  };

  Stream& stream(Rank rank, int slot) { return streams_[rank][slot]; }
  const Stream& stream(Rank rank, int slot) const { return streams_[rank][slot]; }

  void start_head(Rank rank, Stream& stream);
  void on_exit(const Operation& operation, Rank rank, int slot);
  int halt_round(Rank rank, const Stream& stream, const Seat& seat) const;
  void refresh_halts(Rank rank);

  World& world_;
  std::deque<Rendezvous> rendezvous_;
  std::vector<bool> is_frozen_;
  std::vector<std::vector<Stream>> streams_;
  std::vector<std::pair<Rendezvous*, const Operation*>> over_;
  std::vector<std::pair<Rank, int>> completed_;
};

}  // namespace faultline::sim
