#include "faultline/detectors/view/waits.hpp"

#include <map>

namespace faultline {
namespace {

/// A send_recv's two directions end apart. Without lanes there is no telling, and both count as pending.
bool is_pending(const CommunicatorReport& op, Rank peer, bool (*pending)(const Lane&)) {
  bool has_lane = false;
  for (const Lane& lane : op.lanes) {
    if (lane.peer == peer && pending(lane)) return true;
    has_lane = has_lane || lane.peer == peer;
  }
  return !has_lane;
}

Ranks absent_peers(const JobView& view, Rank rank, const CommunicatorReport& op) {
  const auto has_come = [&](Rank peer, Rank Call::*towards_us, bool (*pending)(const Lane&)) {
    const CommunicatorReport* theirs = view.report(peer).communicator(op.id);
    const auto is_on_its_way = [&](const Lane& lane) {
      return lane.peer == rank && has_message_on_wire(view, peer, op.id, lane);
    };
    if (theirs != nullptr && towards_us == &Call::send_to && std::ranges::any_of(theirs->lanes, is_on_its_way))
      return true;
    return theirs != nullptr && theirs->is_open() && theirs->current.signature == op.current.signature &&
           theirs->current.*towards_us == rank && is_pending(*theirs, rank, pending);
  };
  const auto [signature, send_to, receive_from] = op.current;
  std::vector<Rank> absent;
  if (send_to != kNoRank && is_pending(op, send_to, has_pending_send) &&
      !has_come(send_to, &Call::receive_from, has_pending_receive)) {
    absent.push_back(send_to);
  }
  if (receive_from != kNoRank && is_pending(op, receive_from, has_pending_receive) &&
      !has_come(receive_from, &Call::send_to, has_pending_send)) {
    absent.push_back(receive_from);
  }
  return sorted_set(std::move(absent));
}

/// No member can be through with such a collective before all have entered it.
bool needs_all_members(const CommunicatorReport& op) {
  const Op kind = op.current.signature.op;
  return op.collectives > 0 && (kind == Op::kAllReduce || kind == Op::kBarrier ||
                                (kind == Op::kAllGather && op.current.signature.size.count > 0));
}

}  // namespace

const CommunicatorReport* blocking_op(const Report& report) {
  const CommunicatorReport* op = report.communicator(report.blocked_on);
  return op != nullptr && op->is_open() ? op : nullptr;
}

bool has_unstarted_op(const Report& report) {
  return std::ranges::any_of(report.communicators,
                             [](const CommunicatorReport& op) { return op.issued > op.entered && !op.is_open(); });
}

bool has_pending_send(const Lane& lane) { return lane.counters.sends_posted > lane.counters.sends_done; }
bool has_pending_receive(const Lane& lane) { return lane.counters.receives_posted > lane.counters.receives_done; }

bool has_message_on_wire(const JobView& view, Rank rank, int communicator, const Lane& lane) {
  if (lane.counters.sends_started > lane.counters.sends_done) return true;
  // On a socket, a send is done once the kernel has taken its bytes. Only the receiver knows that they are
  // missing.
  const CommunicatorReport* theirs =
      lane.peer != kNoRank ? view.report(lane.peer).communicator(communicator) : nullptr;
  return theirs != nullptr && lane.transport == Transport::kNic &&
         std::ranges::any_of(theirs->lanes, [&](const Lane& end) {
           return end.peer == rank && end.channel == lane.channel && has_pending_receive(end) &&
                  end.counters.receives_done < lane.counters.sends_done;
         });
}

WaitGraph waits_of(const JobView& view, const Ranks& stuck) {
  WaitGraph graph(view.ranks());
  std::map<std::pair<int, std::uint64_t>, Ranks> inside;
  // NCCL runs an all-to-all as sends and receives, of which each member has as many.
  std::map<std::pair<int, std::uint64_t>, Ranks> exchanging;
  for (const Rank rank : stuck) {
    const Report& report = view.report(rank);
    const CommunicatorReport* op = blocking_op(report);
    // NCCL can tell of an op's end too early, and a program can wait in ways that its probe does not see.
    if (op == nullptr && !report.gpu_time) {
      for (const CommunicatorReport& last : report.communicators) {
        if (needs_all_members(last)) inside[{last.id, last.collectives}].push_back(rank);
      }
    }
    if (op == nullptr) continue;
    for (const CommunicatorReport& open : report.communicators) {
      // A probe that sees no compute cannot tell which of its open ops a rank waits for.
      if (&open != op && (!open.is_open() || report.gpu_time || view.sees_program())) continue;
      if (open.current.signature.op != Op::kSendRecv) {
        inside[{open.id, open.collectives}].push_back(rank);
      } else if (names_peers(open.current)) {
        graph.add({{rank}, absent_peers(view, rank, open), open.id});
      } else if (!view.sees_program()) {
        exchanging[{open.id, open.entered}].push_back(rank);
      }
    }
  }
  for (const auto& [ops, count] : {std::pair(&inside, &CommunicatorReport::collectives),
                                   std::pair(&exchanging, &CommunicatorReport::entered)}) {
    for (auto& [op, waiters] : *ops) {
      GroupWait wait{std::move(waiters), {}, op.first};
      for (const Rank member : view.manifest().communicators[op.first].ranks) {
        const CommunicatorReport* theirs = view.report(member).communicator(op.first);
        if (theirs == nullptr || theirs->*count < op.second) wait.awaited.push_back(member);
      }
      graph.add(std::move(wait));
    }
  }
  return graph;
}

void add_waits_for_messages(const JobView& view, const Ranks& stuck, WaitGraph& graph) {
  for (const Rank rank : stuck) {
    const CommunicatorReport* op = blocking_op(view.report(rank));
    if (op == nullptr) continue;
    std::vector<Rank> peers;
    for (const Lane& lane : op->lanes) {
      if (lane.peer != kNoRank && (has_pending_send(lane) || has_pending_receive(lane)))
        peers.push_back(lane.peer);
    }
    graph.add({{rank}, sorted_set(std::move(peers)), op->id});
  }
}

}  // namespace faultline
