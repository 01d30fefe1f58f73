#include "faultline/detectors/view/job_view.hpp"

#include <cctype>
#include <map>

#include <fmt/core.h>

#include "faultline/detectors/view/waits.hpp"

namespace faultline {
namespace {

/// A GPU that is busy for longer, with no call, is taken to be in a loop. Rollouts take minutes.
constexpr Duration kLongestSilentCompute = 30min;

/// Grows whenever the rank gets anything done. Time on the host does not count: a stalled rank spends that too.
std::uint64_t progress_of(const Report& report) {
  std::uint64_t progress = report.calls + report.steps + report.gpu_time.value_or(0s).count();
  for (const CommunicatorReport& communicator : report.communicators) {
    progress += communicator.entered + communicator.completed;
    for (const Lane& lane : communicator.lanes) {
      progress += lane.counters.sends_started + lane.counters.bytes_sent + lane.counters.receives_done;
    }
  }
  return progress;
}

/// Its GPU was busy for most of the time between two reports, and with no op. A kernel that never ends is busy
/// too, but the host then enqueues its next op behind it.
bool computes(const Report& before, const Report& report) {
  return before.idle_time && report.idle_time && report.blocked_on == Report::kNotBlocked &&
         2 * (*report.idle_time - *before.idle_time) < report.clock - before.clock && !has_unstarted_op(report);
}

}  // namespace

std::vector<Ranks> ranks_by_role(const Manifest& manifest) {
  std::vector<Ranks> roles;
  for (Rank rank = 0; rank < manifest.rank_count(); ++rank) {
    const std::size_t role = manifest.ranks[rank].role;
    roles.resize(std::max(roles.size(), role + 1));
    roles[role].push_back(rank);
  }
  return roles;
}

JobView::JobView(const Manifest& manifest)
    : manifest_(manifest),
      ranks_(manifest.ranks.size()),
      reports_(manifest.ranks.size()),
      roles_(ranks_by_role(manifest)) {
  for (Rank rank = 0; rank < ranks(); ++rank) all_.push_back(reports_[rank].rank = rank);
}

void JobView::update(const Report& report, Duration now) {
  State& state = ranks_[report.rank];
  const std::uint64_t progress = progress_of(report);
  // A marked phase counts as progress, and so does its end.
  const auto is_marked = [](Phase phase) { return phase != Phase::kTraining && phase <= Phase::kFinished; };
  const bool in_phase = is_marked(report.phase) || is_marked(reports_[report.rank].phase);
  if (report.phase > Phase::kFinished && !state.aborted_at) state.aborted_at = now;
  if (!totals_.aborted_at) totals_.aborted_at = state.aborted_at;
  const Report& before = reports_[report.rank];
  totals_.steps = std::max(totals_.steps, report.steps);
  totals_.calls += report.calls - before.calls;
  if (is_marked(report.phase) && !has_ended(report.phase)) totals_.marked_at = now;
  // It falls when a connection closes and takes its lane away.
  const bool has_moved = progress > state.progress;
  if (before.gpu_id != 0 && before.blocked_on != Report::kNotBlocked) --waiting_on_gpu_[before.gpu_id];
  if (report.gpu_id != 0 && report.blocked_on != Report::kNotBlocked) ++waiting_on_gpu_[report.gpu_id];
  // A rank that waits in an op spins, which keeps the GPU busy for all ranks that share it.
  const bool is_computing = computes(before, report) && now - state.called_at < kLongestSilentCompute &&
                            (report.gpu_id == 0 || waiting_on_gpu_[report.gpu_id] == 0);
  if (has_moved && before.blocked_on == Report::kNotBlocked)
    totals_.pause = std::max(totals_.pause, state.heard_at - state.called_at);
  if ((has_moved || is_computing) && before.blocked_on == Report::kNotBlocked)
    totals_.idle_pause = std::max(totals_.idle_pause, still_for(report.rank));
  if (has_moved || in_phase) state.called_at = now;
  if (has_moved || in_phase || is_computing) state.moved_at = now;
  state.progress = progress;
  state.heard_at = now;
  times_waits_ = times_waits_ || report.times_waits;
  for (const CommunicatorReport& each : report.communicators)
    has_overlapped_ops_ = has_overlapped_ops_ || each.overlapped * 10 > each.stays + 10;
  reports_[report.rank] = report;
  // Reports tend to come in the order of their ranks.
  prefetch_reports_after(report.rank, ranks(), [&](Rank rank) -> const Report& { return reports_[rank]; });
  if (!first_heard_at_) first_heard_at_ = now;
}

Duration JobView::silent_for(Rank rank, Duration now) const {
  return now - std::max(ranks_[rank].heard_at, first_heard_at_.value_or(now));
}

bool JobView::are_hosts_gone(const Ranks& silent, Duration now) const {
  std::map<int, Duration> silences;  // by host
  for (const Rank rank : silent) silences[manifest_.ranks[rank].host] = silent_for(rank, now);
  for (Rank rank = 0; rank < ranks(); ++rank) {
    const auto silence = silences.find(manifest_.ranks[rank].host);
    // The report of a rank that has finished is only repeated.
    if (silence == silences.end() || report(rank).phase == Phase::kFinished) continue;
    if (report(rank).has_hung_up || (!contains(silent, rank) && 2 * silent_for(rank, now) < silence->second))
      return false;
  }
  return true;
}

std::string JobView::describe(const Ranks& ranks) const {
  if (ranks.empty()) return describe_ranks(ranks);
  const RankInfo& first = manifest_.ranks[ranks.front()];
  const std::string& host = manifest_.hosts[first.host];
  if (ranks.size() == 1) return fmt::format("{} ({}, GPU {})", describe_ranks(ranks), host, first.gpu);
  const bool one_host =
      std::ranges::all_of(ranks, [&](Rank rank) { return manifest_.ranks[rank].host == first.host; });
  return one_host ? fmt::format("{} ({})", describe_ranks(ranks), host) : describe_ranks(ranks);
}

std::string JobView::describe_group(int communicator) const {
  const CommunicatorInfo& info = manifest_.communicators[communicator];
  return fmt::format("the {} group of {}", info.label, describe_ranks(info.ranks));
}

std::string as_sentence(std::string text) {
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text + '.';
}

}  // namespace faultline
