#pragma once

#include "faultline/core/telemetry/probe.hpp"

namespace faultline {

/// What a probe makes of NCCL's events, which say only when the kernel of each op begins and ends. The plugin
/// feeds it from NCCL, and a simulation from its model, so both report the same.
///
/// An op is a collective, one send or one receive. `communicator` counts in the order of `follow`.
class NcclProbe {
 public:
  /// Of one communicator. Each direction with a peer on a channel counts.
  static constexpr std::size_t kMostLanes = 128;

  /// Without a size: a send and a receive that run together may differ in it.
  static constexpr Signature kSendOrReceive{Op::kSendRecv, DataType::kUint8, {0}};

  static constexpr Signature as_nccl_runs_it(Signature collective) {
    if (collective.op == Op::kBarrier) collective.op = Op::kAllReduce;
    return collective;
  }

  struct Communicator {
    int slot = 0;
    std::uint64_t enqueued = 0;
    std::uint64_t entered = 0;
    std::uint64_t completed = 0;
    bool sends_and_receives = false;  ///< with one peer or two, unlike in an all-to-all
    bool is_finalized = false;
    Call open_exchange;  ///< the sends and receives that run together, as one call
    int peers_in_exchange = 0;
    std::array<Rank, 3> first_peers{kNoRank, kNoRank, kNoRank};
    Duration opened_at{};
    Duration stay{};  ///< of the stays that have ended
    std::uint64_t stays = 0;
    std::uint64_t overlapped = 0;
    bool is_overlapped = false;  ///< the open stay

    bool is_open() const { return entered > completed && !is_finalized; }
  };

  explicit NcclProbe(Probe& probe) : probe_(probe) {}

  void follow(int id) { communicators_.push_back({probe_.add_communicator(id)}); }
  Communicator& operator[](int communicator) { return communicators_[communicator]; }

  void enter(int communicator, const Call& op, Duration now);
  void exit(int communicator, Duration now);

  /// The same as `enter` for `count` more ops of an all-to-all, whose first six have shown it to be one.
  void enter_more(int communicator, std::uint64_t count);
  /// The same as `exit` for each open op.
  void exit_all(int communicator, Duration now);

  /// After each event. A rank is taken to be waiting whenever any of its ops is open.
  void show_activity(Phase phase, Duration now);

  /// Takes out of the probe's report what NCCL's events cannot tell.
  void finish(Report& report, Duration now) const;

 private:
  static Call call_of(Communicator& communicator, const Call& op);
  void note_overlaps();

  Probe& probe_;
  std::vector<Communicator> communicators_;
  std::size_t newest_ = 0;  ///< where an op was entered last
};

}  // namespace faultline
