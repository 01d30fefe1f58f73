// Finds where a hang began. Most stuck ranks only wait for another, so this looks at those who wait for nobody,
// and asks why each has stopped: it is silent, it has exited, it makes no call, or its GPU does not run the call
// that it made. If all of them wait, it looks for messages that both ends have posted and that never arrive.
#include "faultline/detectors/analyzer/hangs.hpp"

#include <fmt/core.h>

#include "faultline/detectors/analyzer/link_blame.hpp"
#include "faultline/detectors/analyzer/stopped_ops.hpp"
#include "faultline/detectors/analyzer/thresholds.hpp"
#include "faultline/detectors/view/symptoms.hpp"
#include "faultline/detectors/view/waits.hpp"

namespace faultline::analyzer {
namespace {

using explain::Sign;

class HangSearch {
 public:
  HangSearch(const JobView& view, const Ranks& stuck, const WaitGraph& graph, const HangWaits& waits, Duration now)
      : view_(view), stuck_(stuck), graph_(graph), waits_(waits), now_(now) {}

  Findings run(bool are_calls_in_step) {
    find_dead();
    // A rank that has skipped a call comes to the job's end early.
    if (are_calls_in_step) find_exited();
    find_idle();
    find_stopped_gpus();
    // After a mismatch, NCCL can tell of a kernel's end while some of its threads wait for ever.
    if (are_calls_in_step) find_unstarted_kernels();
    for (const Transport transport : kTransports)
      find_dead_links(stuck_messages(transport, are_calls_in_step ? stuck_ : Ranks{}));
    if (are_calls_in_step && findings_.empty() && !view_.sees_program()) find_stopped_nodes();
    return std::move(findings_);
  }

 private:
  Ranks hung_ranks(const auto& predicate, std::optional<Duration> wait = {}) const {
    return those_of(stuck_, [&](Rank rank) {
      return view_.still_for(rank) >= wait.value_or(hang_after_) && predicate(view_.report(rank));
    });
  }

  Ranks silent_for(Duration time) const {
    return those_of(view_.all(), [&](Rank rank) { return view_.silent_for(rank, now_) >= time; });
  }

  /// Ranks that stopped at about the same time, earliest first.
  std::vector<Ranks> by_onset(Ranks ranks) const {
    std::ranges::stable_sort(ranks, {}, [&](Rank rank) { return view_.moved_at(rank); });
    std::vector<Ranks> groups;
    for (const Rank rank : ranks) {
      if (groups.empty() || view_.moved_at(rank) - view_.moved_at(groups.back().front()) >= hang_after_)
        groups.emplace_back();
      groups.back().push_back(rank);
    }
    for (Ranks& group : groups) std::ranges::sort(group);
    return groups;
  }

  void report(Sign sign, const Ranks& ranks, Duration since, const std::string& what, bool is_ambiguous = false) {
    explain::Observation seen{
        sign, ranks, what, "", {}, is_ambiguous, view_.describe(ranks), graph_.held_up_by(ranks).size()};
    const Component component = findings_.emplace_back(finding_of(with_xid(view_, seen), since)).component;
    if (component == Component::kHost || component == Component::kGpu) explained_ = united(explained_, ranks);
  }

  void find_dead() {
    Duration last_progress{};
    for (const Rank rank : view_.all()) last_progress = std::max(last_progress, view_.moved_at(rank));
    for (const Ranks& group : by_onset(silent_for(hang_after_))) {
      // If the job goes on without a silent rank, only its reports are missing.
      const bool is_missed = std::ranges::any_of(
          graph_.held_up_by(group), [&](Rank rank) { return 2 * view_.still_for(rank) >= hang_after_; });
      if (!is_missed && 2 * (now_ - last_progress) < hang_after_) continue;
      report(view_.are_hosts_gone(group, now_) ? Sign::kHostGone : Sign::kKilled, group,
             view_.moved_at(group.front()),
             ", with no heartbeat for " + approximately(view_.silent_for(group.front(), now_)));
    }
  }

  /// An uncaught exception in Python ends a process in good order, so its probe even says goodbye.
  void find_exited() {
    const auto waiter_of = [&](Rank rank) { return graph_.wait_for(rank)->waiters.front(); };
    const Ranks exited = those_of(graph_.origins(), [&](Rank rank) {
      return view_.report(rank).phase == Phase::kFinished && view_.still_for(waiter_of(rank)) >= hang_after_;
    });
    if (!exited.empty()) report(Sign::kLeftEarly, exited, view_.moved_at(waiter_of(exited.front())), "");
  }

  /// This is how one rank gets to download or prepare data for all, before the first step.
  bool is_awaited_at_barrier(Rank rank) const {
    const GroupWait* wait = graph_.wait_for(rank);
    return wait != nullptr &&
           view_.report(wait->waiters.front()).communicator(wait->communicator)->current.signature == kBarrier;
  }

  /// A probe that sees neither the GPU's work nor marks cannot tell a hang from a checkpoint or a compilation.
  Duration wait_before_calling_idle(const Report& report) const {
    if (report.gpu_time || report.steps > 0) return waits_.for_idle;
    if (view_.sees_program()) return waits_.for_idle * (is_awaited_at_barrier(report.rank) ? kWaitsForData : 1);
    return waits_.for_idle * (report.calls < kCallsOfStartUp ? kWaitsInStartUp : kWaitsWithoutMarks);
  }

  bool is_origin(Rank rank) const { return graph_.wait_for(rank) != nullptr && !graph_.is_waiting(rank); }

  /// The communicator on which others wait for an op that the rank has enqueued, though no kernel has begun it.
  const CommunicatorReport* unstarted_op(const Report& report) const {
    for (const int index : graph_.waits_for(report.rank)) {
      const GroupWait& wait = graph_.waits()[index];
      const CommunicatorReport* own = report.communicator(wait.communicator);
      const CommunicatorReport* theirs = view_.report(wait.waiters.front()).communicator(wait.communicator);
      if (own != nullptr && own->issued > own->entered && (!report.gpu_time || !own->is_open()) &&
          (theirs->collectives == 0 || own->issued >= theirs->entered))
        return own;
    }
    return nullptr;
  }

  /// A peer's death ends the thread of NCCL's that tells of kernels, so then a missing start means nothing.
  void find_unstarted_kernels() {
    if (!silent_for(hang_after_ / 2).empty()) return;
    const auto is_stuck = [&](const Report& report) {
      return report.blocked_on == Report::kNotBlocked && is_origin(report.rank) && unstarted_op(report) != nullptr;
    };
    for (const Ranks& group : by_onset(hung_ranks(is_stuck))) {
      report(Sign::kKernelNotBegun, group, view_.moved_at(group.front()),
             fmt::format("{} {} ago", view_.describe_group(unstarted_op(view_.report(group.front()))->id),
                         approximately(view_.still_for(group.front()))));
    }
  }

  void find_idle() {
    const auto is_idle = [&](const Report& report) {
      if (report.blocked_on != Report::kNotBlocked) return false;
      // If the GPU's work is unseen and nobody waits, all may just be busy.
      return is_origin(report.rank) ? unstarted_op(report) == nullptr
                                    : report.gpu_time && !has_unstarted_op(report);
    };
    for (const Ranks& group : by_onset(hung_ranks(is_idle, waits_.for_suspicion))) {
      const Report& first = view_.report(group.front());
      const Duration still = view_.still_for(group.front());
      std::string what = fmt::format("{} for {}, with a live heartbeat",
                                     first.gpu_time ? " and ran no kernel" : "", approximately(still));
      if (const GroupWait* wait = graph_.wait_for(group.front())) {
        const CommunicatorReport* op = view_.report(wait->waiters.front()).communicator(wait->communicator);
        what += fmt::format(", and did not enter the {} in {}", to_string(op->current.signature),
                            view_.describe_group(wait->communicator));
      }
      const bool is_sure = still >= wait_before_calling_idle(first);
      if (is_sure || !view_.sees_program())
        report(is_sure ? Sign::kIdle : Sign::kSuspectedIdle, group, view_.moved_at(group.front()), what);
    }
  }

  /// A rank that waits for a peer has posted something for it. One that has not is waiting for its own GPU.
  void find_stopped_gpus() {
    const auto posts_nothing = [](const Report& report) {
      const CommunicatorReport* op = blocking_op(report);
      // Only a probe that sees the GPU's work also sees every transport that it could be waiting on.
      return report.gpu_time && op != nullptr && !op->lanes.empty() &&
             std::ranges::none_of(op->lanes, has_pending_send) &&
             std::ranges::none_of(op->lanes, has_pending_receive);
    };
    for (const Ranks& group : by_onset(hung_ranks(posts_nothing))) {
      const CommunicatorReport& op = *blocking_op(view_.report(group.front()));
      report(Sign::kGpuStopped, group, view_.moved_at(group.front()),
             fmt::format(" for {} inside the {} in {}, and has no send or receive posted",
                         approximately(view_.still_for(group.front())), to_string(op.current.signature),
                         view_.describe_group(op.id)));
    }
  }

  void find_stopped_nodes() {
    const Ranks hung = hung_ranks([](const Report& report) { return !report.gpu_time; });
    for (const auto& [communicator, ranks] : find_stopped_ops(view_, hung)) {
      if (view_.host_of(ranks.front()) != view_.host_of(ranks.back())) continue;
      const std::string what =
          fmt::format("all of {} have been in one op for {}", view_.describe_group(communicator),
                      approximately(view_.still_for(ranks.front())));
      // Members of an all-to-all may differ in their sizes, so no hash shows a send that its receive does not fit.
      const Op op = view_.report(ranks.front()).communicator(communicator)->current.signature.op;
      const Sign sign = op == Op::kSendRecv ? Sign::kNodeStoppedOrMismatch : Sign::kNodeStopped;
      const bool is_one = ranks.size() == 1;
      report(is_one ? Sign::kGpuStopped : sign, ranks, view_.moved_at(ranks.front()),
             is_one ? ": " + what + ", and it waits for no other host" : what, !is_one);
    }
  }

  /// NCCL stops moving all of a rank's messages once one of its peers has died.
  Ranks silent_and_their_peers() const {
    const Ranks silent = silent_for(hang_after_ / 2);
    const auto has_silent_peer = [&](const CommunicatorReport& op) {
      return std::ranges::any_of(op.lanes, [&](const Lane& lane) { return contains(silent, lane.peer); });
    };
    return silent.empty() ? silent
                          : united(silent, those_of(stuck_, [&](Rank rank) {
                                     return std::ranges::any_of(view_.report(rank).communicators, has_silent_peer);
                                   }));
  }

  LinkEvidence stuck_messages(Transport transport, const Ranks& senders) const {
    LinkEvidence evidence{transport};
    const Ranks excused = united(explained_, silent_and_their_peers());
    for (const Rank rank : senders) {
      for (const CommunicatorReport& op : view_.report(rank).communicators) {
        for (const Lane& lane : op.lanes) {
          if (lane.transport != transport || !has_message_on_wire(view_, rank, op.id, lane)) continue;
          if (lane.peer != kNoRank && !contains(excused, lane.peer) && !contains(excused, rank))
            evidence.bad_edges.push_back({rank, lane.peer});
        }
      }
    }
    for (Rank rank = 0; !evidence.bad_edges.empty() && rank < view_.ranks(); ++rank) {
      const std::optional<PortState>& port = view_.report(rank).port(transport);
      if (port && !port->up) evidence.bad_ports.insert(port_of(view_.manifest(), rank, transport));
    }
    return evidence;
  }

  void find_dead_links(const LinkEvidence& evidence) {
    for (const LinkCulprit& culprit : blame_links(view_, evidence)) {
      // Younger stuck messages help to place the fault, but only an old one proves it.
      Duration since = kNever;
      for (const int edge : culprit.edges) {
        const Rank sender = evidence.bad_edges[edge].from;
        if (view_.still_for(sender) >= hang_after_) since = std::min(since, view_.moved_at(sender));
      }
      if (since == kNever) continue;
      const Edge& example = evidence.bad_edges[*culprit.edges.begin()];
      const Sign of_port = evidence.transport == Transport::kNic ? Sign::kNicStopped : Sign::kNvlinkStopped;
      report(
          culprit.component == Component::kSwitch ? Sign::kSwitchStopped : of_port, culprit.ranks, since,
          fmt::format("{} for {}: {}, and a message from rank {} to rank {} is stuck on the wire", culprit.name,
                      approximately(now_ - since),
                      culprit.admits_it ? "the port is down" : "no port shows a fault", example.from, example.to),
          culprit.is_ambiguous);
    }
  }

  const JobView& view_;
  const Ranks& stuck_;
  const WaitGraph& graph_;
  HangWaits waits_;
  Duration hang_after_ = waits_.for_hardware;
  Duration now_;
  Ranks explained_;  ///< messages to these may be stuck through no fault of a link
  Findings findings_;
};

}  // namespace

Findings find_hangs(const JobView& view, const Ranks& stuck, const WaitGraph& graph, const Findings& mismatches,
                    const HangWaits& waits, Duration now) {
  return HangSearch(view, stuck, graph, waits, now).run(mismatches.empty());
}

}  // namespace faultline::analyzer
