// A kernel's log covers weeks, and every job that ran on its host. So an Xid is a cause only if it could cause
// this failure, and if something ties it there: its time, its process, or what the rank on its GPU did.
#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

constexpr Clock kDay = 86'400;
constexpr Clock kLongestStep = 900;
constexpr std::size_t kMostGpus = 64;

bool is_of_gpu(Sign sign) {
  return sign == Sign::kGpuFault || sign == Sign::kNvlinkFault || sign == Sign::kGpuError ||
         sign == Sign::kGpuUnusable || sign == Sign::kCudaError || sign == Sign::kPeerMemory;
}

/// Zones are whole half hours apart. An error follows its Xid at once, and a timeout after ten minutes.
bool fits_in_another_zone(Clock before_failure) {
  const Clock rest = (before_failure + kYear + 120) % 1800;
  return std::abs(before_failure) < Clock{15} * 3600 && (rest < 240 || (rest >= 600 && rest < 840));
}

/// The ranks that may be on the Xid's GPU, narrowed to those that have failed if that leaves any.
Ranks ranks_hit_by(const Processes& processes, const Fact& xid, const Ranks& failed) {
  if (xid.rank != kNoRank) return {xid.rank};
  const Ranks near = processes.on_host(xid.host);
  const Ranks fitting = those_of(near.empty() ? processes.all() : near, [&](Rank rank) {
    const Processes::Process& process = processes[rank];
    const bool is_on_that_gpu = process.bus >= 0 && process.bus == xid.bus;
    // A pod has a name of its own, so there only a failure on a GPU with that address ties the two.
    const bool may_be_there =
        !near.empty() || xid.host.empty() || process.host.empty() || (is_on_that_gpu && contains(failed, rank));
    return may_be_there && (is_on_that_gpu || process.bus < 0 || xid.bus < 0);
  });
  const Ranks both = those_of(fitting, [&](Rank rank) { return contains(failed, rank); });
  return both.empty() ? fitting : both;
}

}  // namespace

void add_xids(const Incident& incident, explain::JobState& state) {
  const Processes& processes = incident.processes();
  if (!incident.has_failed() && incident.outcome() != JobOutcome::kUnknown &&
      incident.outcome() != JobOutcome::kTimeLimit)
    return;
  const Facts errors = incident.those(
      [](const Fact& fact) { return fact.kind != Kind::kXid && fact.sign && is_of_gpu(*fact.sign); });
  Ranks failed = ranks_of(errors);
  bool is_possible = true;
  bool is_usual_bug = false;
  for (const Observation& seen : heaviest_of(state.seen)) {
    if (is_of_gpu(seen.sign)) failed = united(failed, seen.ranks);
    is_usual_bug = seen.sign == Sign::kCudaError;
    is_possible = is_of_gpu(seen.sign) || seen.sign > Sign::kOwnError || seen.sign == Sign::kNodeFailure;
  }
  const Ranks silent = incident.silent();
  const Facts kept = incident.all(Kind::kXid);
  const std::set<const Fact*> timely(kept.begin(), kept.end());
  const Clock ended_at = incident.failed_at().value_or(incident.log().last_progress);
  // An Xid at the very time shows that the clocks are in one zone.
  const bool may_differ = std::ranges::none_of(kept, [](const Fact* xid) { return xid->rank != kNoRank; });

  std::set<std::tuple<std::string, std::int64_t, Sign>> gpus;
  Facts unused;
  for (const Fact& xid : incident.log().facts) {
    if (xid.kind != Kind::kXid || !xid.sign || gpus.size() == kMostGpus ||
        gpus.contains({xid.host, xid.bus, *xid.sign}))
      continue;
    const bool has_times = ended_at != kLongAgo && xid.time.earliest != kLongAgo;
    const Clock age = has_times ? ended_at - xid.time.earliest : 0;
    const bool is_timely = timely.contains(&xid) && (incident.has_failed() || age > -kLongestStep);
    if (!is_timely && (!has_times || !may_differ || std::abs(age) > kDay)) continue;
    const Ranks ranks = ranks_hit_by(processes, xid, failed);
    const bool is_of_job = xid.rank != kNoRank ||
                           (incident.has_failed() && state.seen.empty() && ranks.size() == 1 && ranks == silent);
    const bool is_of_hardware = *xid.sign <= Sign::kNvlinkXid;
    const bool is_tied =
        is_of_hardware ? (is_timely && (is_of_job || (processes.size() == 0 && (has_times || !is_usual_bug)) ||
                                        (has_times && !ranks.empty()))) ||
                             (overlap(ranks, failed) &&
                              (has_times ? is_timely || fits_in_another_zone(age) : may_differ && !is_usual_bug))
                       : overlap(ranks, failed) && (xid.rank != kNoRank || (is_timely && xid.pid < 0));
    if (is_of_hardware && (is_timely || !processes.is_outside_job(xid.host))) unused.push_back(&xid);
    if (!is_possible || !is_tied) continue;
    gpus.emplace(xid.host, xid.bus, *xid.sign);
    Facts lines{&xid};
    std::ranges::copy_if(errors, std::back_inserter(lines),
                         [&](const Fact* error) { return ranks == Ranks{error->rank}; });
    Observation& seen =
        state.seen.emplace_back(incident.observe(*xid.sign, lines, fmt::format("Xid {}", xid.number)));
    if (ranks.size() == 1) seen.ranks = ranks;
    if (!xid.host.empty()) seen.hosts = {xid.host};
  }
  if (gpus.empty() && !unused.empty() && incident.has_failed())
    state.warnings.push_back(
        "nothing ties an Xid of the hardware to this failure; if it is recent, test that GPU." +
        incident.quote(unused));
}

}  // namespace faultline::logs
