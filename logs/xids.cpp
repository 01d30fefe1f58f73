// A kernel's log covers weeks, and every job that ran on its host. So an Xid is a cause only if something ties it
// to this failure: its time, its process, or what the rank on its GPU did.
#include <fmt/core.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

// From NVIDIA's catalogue of Xid errors. The others, such as 13, 31 and 43, are an application's, or only inform.
constexpr std::array kXidsOfGpu{48, 61, 62, 64, 79, 94, 95, 109, 110, 119, 120, 140, 143};
constexpr std::array kXidsOfNvlink{74, 149};
constexpr int kContainedError = 94;  // it harms only the process that met it
constexpr int kFirstOfNvswitch = 10'000;

constexpr Clock kWidestTimeZones = Clock{26} * 3600;
constexpr std::size_t kMostGpus = 64;

bool is_of_nvlink(const Fact& xid) {
  return xid.number >= kFirstOfNvswitch || std::ranges::count(kXidsOfNvlink, xid.number) > 0;
}

/// On the job's hosts, at any time.
Facts xids_of_hardware(const Incident& incident) {
  Facts xids;
  for (const Fact& fact : incident.log().facts) {
    if (fact.kind == Kind::kXid && (is_of_nvlink(fact) || std::ranges::count(kXidsOfGpu, fact.number) > 0) &&
        !incident.processes().is_outside_job(fact.host))
      xids.push_back(&fact);
  }
  return xids;
}

/// As far as the times tell, if the host's clock may be in another zone than the job's.
bool may_be_recent(const Incident& incident, const Fact& xid) {
  const std::optional<Clock> failed_at = incident.failed_at();
  return !failed_at || xid.time.earliest == kLongAgo ||
         std::abs(xid.time.earliest - *failed_at) < kWidestTimeZones;
}

/// The ranks that may be on the Xid's GPU, narrowed to those that have failed if that leaves any.
Ranks ranks_hit_by(const Processes& processes, const Fact& xid, const Ranks& failed) {
  if (xid.rank != kNoRank) return {xid.rank};
  const Ranks near = processes.on_host(xid.host);
  const Ranks fitting = those_of(near.empty() ? processes.all() : near, [&](Rank rank) {
    const Processes::Process& process = processes[rank];
    return (process.bus < 0 || xid.bus < 0 || process.bus == xid.bus) &&
           (!near.empty() || xid.host.empty() || process.host.empty());
  });
  const Ranks both = those_of(fitting, [&](Rank rank) { return contains(failed, rank); });
  return both.empty() ? fitting : both;
}

}  // namespace

std::vector<Diagnosis> find_xids(const Incident& incident) {
  const Processes& processes = incident.processes();
  const bool has_trouble = incident.has_job_trouble();
  if (!has_trouble && incident.has_ended_by_itself()) return {};
  const Facts errors = incident.all(Kind::kGpuError);
  const Ranks failed = ranks_of(errors);
  const Ranks silent = those_of(processes.all(), [&](Rank rank) { return incident.wait_of(rank) == nullptr; });
  const Facts kept = incident.all(Kind::kXid);
  const std::set<const Fact*> timely(kept.begin(), kept.end());
  const bool is_job_dated = incident.failed_at() || incident.log().last_progress != kLongAgo;

  std::vector<Diagnosis> found;
  std::set<std::pair<std::string, std::int64_t>> gpus;
  for (const Fact* xid : xids_of_hardware(incident)) {
    const bool is_timely = timely.contains(xid);
    if (gpus.size() == kMostGpus || gpus.contains({xid->host, xid->bus}) ||
        (!is_timely && (errors.empty() || !incident.failed_at() || !may_be_recent(incident, *xid))))
      continue;
    const Ranks ranks = ranks_hit_by(processes, *xid, failed);
    const bool is_tied_by_time = is_timely && is_job_dated && xid->time.earliest != kLongAgo && !ranks.empty() &&
                                 xid->number != kContainedError;
    const bool is_tied_by_rank =
        overlap(ranks, failed) ||
        (is_timely && (xid->rank != kNoRank || (has_trouble && ranks.size() == 1 && ranks == silent)));
    if (processes.size() > 0 ? !is_tied_by_time && !is_tied_by_rank : !is_timely) continue;
    gpus.emplace(xid->host, xid->bus);
    Facts lines{xid};
    std::ranges::copy_if(errors, std::back_inserter(lines),
                         [&](const Fact* error) { return ranks == Ranks{error->rank}; });
    const std::string where = xid->number >= kFirstOfNvswitch ? "an NVSwitch"
                              : ranks.size() == 1             ? "the GPU of " + describe_ranks(ranks)
                                                              : "a GPU whose rank the logs do not give";
    Diagnosis& diagnosis = found.emplace_back(incident.diagnose(
        FaultClass::kH3, is_of_nvlink(*xid) ? Component::kNvlink : Component::kGpu, Action::kDrain, lines,
        fmt::format("The driver reports Xid {}, a fault of the hardware, for {}; drain the node.", xid->number,
                    where)));
    if (ranks.size() == 1) diagnosis.ranks = ranks;
  }
  // A GPU that is lost takes the links to it down.
  if (std::ranges::count(found, Component::kGpu, &Diagnosis::component) > 0)
    std::erase_if(found, [](const Diagnosis& diagnosis) { return diagnosis.component == Component::kNvlink; });
  return found;
}

std::optional<std::string> warning_of_unused_xids(const Incident& incident) {
  Facts xids = xids_of_hardware(incident);
  std::erase_if(xids, [&](const Fact* xid) { return !may_be_recent(incident, *xid); });
  if (xids.empty() || !incident.has_job_trouble()) return std::nullopt;
  return "a host's log has an Xid of the hardware that neither its time nor its rank ties to this failure. If "
         "it is of that time, drain the node; dmesg -T prints times, in the host's zone." +
         incident.quote(xids);
}

}  // namespace faultline::logs
