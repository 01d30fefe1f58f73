#include "faultline/core/telemetry/nccl_probe.hpp"

#include <algorithm>
#include <utility>

namespace faultline {

void NcclProbe::enter(int communicator, const Call& op, Duration now) {
  Communicator& state = communicators_[communicator];
  const Call call = call_of(state, op);
  if (!state.is_open()) {
    note_overlaps();
    state.opened_at = now;
    ++state.stays;
  }
  ++state.entered;
  newest_ = communicator;
  probe_.issue(state.slot, call.signature, now);
  probe_.enter(state.slot, call, now);
}

void NcclProbe::exit(int communicator, Duration now) {
  Communicator& state = communicators_[communicator];
  if (++state.completed == state.entered) {
    state.stay += now - state.opened_at;
    state.is_overlapped = false;
  }
  probe_.complete(state.slot, now);
}

void NcclProbe::enter_more(int communicator, std::uint64_t count) {
  Communicator& state = communicators_[communicator];
  state.entered += count;
  probe_.enter_more(state.slot, count);
}

void NcclProbe::exit_all(int communicator, Duration now) {
  Communicator& state = communicators_[communicator];
  if (!state.is_open()) return;
  const std::uint64_t others = state.entered - state.completed - 1;
  state.completed += others;
  probe_.complete_more(state.slot, others);
  exit(communicator, now);
}

void NcclProbe::note_overlaps() {
  for (Communicator& other : communicators_) {
    if (other.is_open() && !std::exchange(other.is_overlapped, true)) ++other.overlapped;
  }
}

Call NcclProbe::call_of(Communicator& communicator, const Call& op) {
  if (op.signature.op != Op::kSendRecv) return op;
  std::array<Rank, 3>& peers = communicator.first_peers;
  const Rank peer = std::max(op.send_to, op.receive_from);
  auto* place = std::ranges::find_if(peers, [&](Rank known) { return known == peer || known == kNoRank; });
  if (place != peers.end()) *place = peer;
  communicator.sends_and_receives = peers.back() == kNoRank;
  Call& exchange = communicator.open_exchange;
  if (communicator.entered == communicator.completed) {
    exchange = {op.signature};
    communicator.peers_in_exchange = 0;
  }
  exchange.send_to = std::max(exchange.send_to, op.send_to);
  exchange.receive_from = std::max(exchange.receive_from, op.receive_from);
  // With more peers than a call can name, naming some would show waits that are not there.
  return ++communicator.peers_in_exchange > 2 ? Call{op.signature} : exchange;
}

void NcclProbe::show_activity(Phase phase, Duration now) {
  for (std::size_t other = 0; other < communicators_.size() && !communicators_[newest_].is_open(); ++other) {
    if (communicators_[other].is_open()) newest_ = other;
  }
  if (!communicators_.empty() && communicators_[newest_].is_open()) {
    probe_.begin_waiting(communicators_[newest_].slot, now);
  } else if (phase != Phase::kTraining) {
    probe_.begin_phase(phase, now);
  } else {
    probe_.begin_host_work(now);
  }
}

void NcclProbe::finish(Report& report, Duration now) const {
  // NCCL shows nothing of compute.
  report.gpu_time.reset();
  for (const Communicator& communicator : communicators_) {
    CommunicatorReport& reported = report.communicators[communicator.slot];
    reported.stay =
        communicator.stay + (communicator.is_open() ? std::max(now - communicator.opened_at, Duration{}) : 0s);
    reported.stays = communicator.stays;
    reported.overlapped = report.times_waits ? 0 : communicator.overlapped;
  }
  // Ops that are enqueued while none runs tell a GPU that is stuck from a host that has made no call.
  if (report.blocked_on != Report::kNotBlocked) return;
  for (const Communicator& communicator : communicators_)
    report.communicators[communicator.slot].issued = std::max(communicator.enqueued, communicator.entered);
}

}  // namespace faultline
