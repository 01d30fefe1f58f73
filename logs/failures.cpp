// Finds a line that tells of a cause. A failure spreads: a lost GPU gives its rank an error, the launcher ends
// that rank's neighbours, and the peers of all these report the network. So the kinds of lines are tried in that
// order, and the first that has any explains the rest.
#include <csignal>

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "faultline/logs/incident.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;
using Diagnoses = std::vector<Diagnosis>;

bool is_signal(const Fact& exit, std::initializer_list<int> signals) {
  return std::ranges::any_of(signals,
                             [&](int signal) { return exit.number == -signal || exit.number == 128 + signal; });
}

/// A rank gets this when a link fails, but also when the peer whose memory it reads has ended.
bool is_of_peer_memory(const Fact& fact) { return fact.name.find("peer GPU memory") != std::string::npos; }

std::string subject_of(const Facts& facts) {
  const Ranks ranks = ranks_of(facts);
  if (!ranks.empty()) return describe_ranks(ranks);
  return facts.front()->host.empty() ? "an unknown rank" : "a rank on " + facts.front()->host;
}

class FailureSearch {
 public:
  explicit FailureSearch(const Incident& incident) : incident_(incident), processes_(incident.processes()) {
    for (const Fact* fact : incident.all(Kind::kTerminate)) terminated_.emplace(fact->stream, fact->pid);
  }

  Diagnoses run() const {
    if (Diagnoses found = find_xids(incident_); !found.empty()) return found;
    for (const auto find :
         {&FailureSearch::find_failed_nodes, &FailureSearch::find_oom_kills, &FailureSearch::find_gpu_errors,
          &FailureSearch::find_mismatches, &FailureSearch::find_own_errors, &FailureSearch::find_signals,
          &FailureSearch::find_peer_memory_errors}) {
      if (Diagnoses found = (this->*find)(); !found.empty()) return found;
    }
    return {};
  }

 private:
  Facts timely(Kind kind) const {
    return incident_.those([&](const Fact& fact) { return fact.kind == kind && !incident_.is_late(fact); });
  }

  Diagnoses find_failed_nodes() const {
    // slurmctld's log has the whole cluster's failures.
    std::set<std::int64_t> jobs;
    for (const Fact* fact : incident_.all(Kind::kNodeFailure)) {
      if (fact->host.empty() && fact->number >= 0) jobs.insert(fact->number);
    }
    Facts facts = incident_.those([&](const Fact& fact) {
      if (fact.kind != Kind::kNodeFailure) return false;
      return fact.number < 0 ||
             (jobs.empty() ? !processes_.is_outside_job(fact.host) : jobs.contains(fact.number));
    });
    if (facts.empty()) return {};
    std::ranges::stable_partition(facts, [](const Fact* fact) { return !fact->host.empty(); });
    Diagnosis diagnosis = incident_.diagnose(
        FaultClass::kH3, Component::kHost, Action::kDrain, facts,
        facts.front()->host.empty()
            ? "The scheduler reports that a node has failed; its own log, such as slurmctld's, says which."
            : "Slurm reports that the node has failed; drain it.");
    for (const std::string& host : diagnosis.hosts)
      diagnosis.ranks = united(diagnosis.ranks, processes_.on_host(host));
    return {diagnosis};
  }

  /// Those that the launcher reports without having ended them itself.
  Facts exits_by(std::initializer_list<int> signals) const {
    return incident_.those([&](const Fact& fact) {
      return fact.kind == Kind::kExit && is_signal(fact, signals) &&
             !terminated_.contains({fact.stream, fact.pid}) && !incident_.is_late(fact);
    });
  }

  Diagnoses find_oom_kills() const {
    const Facts killed = exits_by({SIGKILL});
    const bool has_trouble = incident_.has_job_trouble();
    Facts facts = incident_.those([&](const Fact& fact) {
      if (fact.kind != Kind::kOomKill || processes_.is_outside_job(fact.host)) return false;
      if (fact.pid < 0 || processes_.size() == 0) return true;
      // The victim may be a loader's worker, or no part of the job.
      const auto is_same = [&](const Fact* exit) { return exit->pid == fact.pid; };
      return fact.rank != kNoRank || std::ranges::any_of(killed, is_same) ||
             (has_trouble && fact.time.earliest != kLongAgo && !incident_.is_late(fact) &&
              (fact.name.starts_with("python") || fact.name.starts_with("pt_")));
    });
    if (facts.empty()) return {};
    for (const Facts& victims : {killed, own_errors(), timely(Kind::kSignal)}) {
      if (ranks_of(facts).empty()) std::ranges::copy(victims, std::back_inserter(facts));
    }
    return {incident_.diagnose(
        FaultClass::kH3, Component::kHost, Action::kInvestigate, facts,
        fmt::format("The host of {} ran out of memory, and the kernel killed a process; ask for more "
                    "memory, or use fewer loader workers.",
                    subject_of(facts)))};
  }

  /// Those of the earliest few seconds, and all that say the same.
  static Facts earliest_of(Facts facts) {
    constexpr Clock kSameMoment = 5;
    if (facts.empty()) return facts;
    const Fact* first = std::ranges::min(facts, {}, [](const Fact* fact) { return fact->time.latest; });
    std::erase_if(facts, [&](const Fact* fact) {
      return fact->time.earliest > first->time.latest + kSameMoment && fact->name != first->name;
    });
    return facts;
  }

  /// Without a rank's prefix, an error belongs to the process that its launcher reports as failed.
  Facts with_their_exits(Facts errors) const {
    if (errors.empty() || !ranks_of(errors).empty()) return errors;
    const int stream = errors.back()->stream;
    const Facts timeouts = incident_.those(
        [](const Fact& fact) { return fact.kind == Kind::kTimeout || fact.kind == Kind::kJoinTimeout; });
    for (const Fact* exit : incident_.all(Kind::kExit)) {
      const auto came_first = [&](const Fact* timeout) { return timeout->time.latest <= exit->time.latest; };
      if (exit->stream != stream || exit->line < errors.back()->line || exit->rank == kNoRank ||
          exit->number == -SIGTERM)
        continue;
      if (exit->number != -SIGKILL && !incident_.is_late(*exit) && std::ranges::none_of(timeouts, came_first))
        errors.push_back(exit);
      break;
    }
    return errors;
  }

  Diagnoses find_gpu_errors() const {
    static const RE2 kOfHardware("ECC|uncorrectable|NVLink|nvlink|hardware error", RE2::Latin1);
    static const RE2 kOfEither(
        "launch failure|unknown error|busy or unavailable|no CUDA-capable|not yet initialized|launch timed out",
        RE2::Latin1);
    const auto saying = [&](const RE2& words) {
      Facts facts = timely(Kind::kGpuError);
      std::erase_if(facts, [&](const Fact* fact) {
        return is_of_peer_memory(*fact) || !RE2::PartialMatch(fact->name, words);
      });
      return with_their_exits(earliest_of(facts));
    };
    if (const Facts facts = saying(kOfHardware); !facts.empty()) {
      const bool is_of_nvlink = facts.front()->name.find("ink") != std::string::npos;
      return {incident_.diagnose(
          FaultClass::kH3, is_of_nvlink ? Component::kNvlink : Component::kGpu, Action::kDrain, facts,
          fmt::format("CUDA reports a fault of the hardware on {}; drain the node.", subject_of(facts)))};
    }
    const Facts facts = saying(kOfEither);
    if (facts.empty()) return {};
    return {incident_.diagnose(
        FaultClass::kH3, Component::kGpu, Action::kInvestigate, facts,
        fmt::format("The GPU of {} gave an error that a fault or a bad kernel can cause. An Xid in that "
                    "host's dmesg -T would tell which.",
                    subject_of(facts)))};
  }

  /// Both sides of a difference report it, and each names one rank of the other side.
  Diagnoses find_mismatches() const {
    Facts facts = incident_.all(Kind::kMismatch);
    if (facts.empty()) return {};
    std::map<std::string, Facts> sides;
    for (const Fact* fact : facts) sides[fact->peer].push_back(fact);
    const auto size_of = [](const auto& side) { return ranks_of(side.second).size(); };
    const auto smallest = std::ranges::min_element(sides, {}, size_of);
    const bool is_clear = 2 * size_of(*smallest) < ranks_of(facts).size();
    if (is_clear) facts = smallest->second;
    Diagnosis diagnosis = incident_.diagnose(
        FaultClass::kH2, Component::kSoftware, Action::kFixCode, facts,
        fmt::format("The call of {} differs from a peer's.{}", subject_of(facts),
                    is_clear
                        ? ""
                        : " Either may be wrong; flight-recorder dumps would show which left the job's pattern."));
    diagnosis.is_ambiguous = !is_clear;
    return {diagnosis};
  }

  Facts own_errors() const {
    const Facts errors = incident_.those([&](const Fact& fact) {
      const bool has_lived_on =
          !fact.has_rank_prefix && fact.rank != kNoRank && incident_.wait_of(fact.rank) != nullptr;
      return (fact.kind == Kind::kException || fact.kind == Kind::kGpuError) && !incident_.is_late(fact) &&
             !has_lived_on && !is_of_peer_memory(fact);
    });
    const Facts named = with_their_exits(earliest_of(errors));
    // A script may print an exception that it has caught.
    const auto is_other_trouble = [](const Fact& fact) {
      return fact.is_wait() || (fact.kind == Kind::kExit && fact.number != 1 && fact.number != -SIGTERM);
    };
    return ranks_of(named).empty() && !incident_.those(is_other_trouble).empty() ? Facts{} : named;
  }

  Diagnoses find_own_errors() const {
    const Facts facts = own_errors();
    if (facts.empty()) return {};
    return {incident_.diagnose(
        FaultClass::kH3, Component::kSoftware, Action::kFixCode, facts,
        fmt::format("The job failed on {}, with an error that no peer caused.", subject_of(facts)))};
  }

  Diagnoses find_signals() const {
    Facts killed = exits_by({SIGKILL});
    Facts crashed = exits_by({SIGSEGV, SIGBUS, SIGILL, SIGFPE});
    for (const Fact* fact : timely(Kind::kSignal)) {
      const bool is_kill = fact->name == "Killed" || fact->name == "SIGKILL" || fact->name.starts_with("exited");
      (is_kill ? killed : crashed).push_back(fact);
    }
    if (!crashed.empty()) {
      crashed = earliest_of(crashed);
      return {incident_.diagnose(
          FaultClass::kH3, Component::kSoftware, Action::kInvestigate, crashed,
          fmt::format("A process of {} crashed; PYTHONFAULTHANDLER=1 would show where.", subject_of(crashed)))};
    }
    if (killed.empty()) return {};
    killed = earliest_of(killed);
    return {incident_.diagnose(
        FaultClass::kH3, Component::kHost, Action::kInvestigate, killed,
        fmt::format("A process of {} was killed, and not by its launcher; look for an out-of-memory "
                    "kill in that host's dmesg -T.",
                    subject_of(killed)))};
  }

  Diagnoses find_peer_memory_errors() const {
    Facts facts = timely(Kind::kGpuError);
    std::erase_if(facts, [](const Fact* fact) { return !is_of_peer_memory(*fact); });
    if (facts.empty()) return {};
    return {incident_.diagnose(
        FaultClass::kH3, Component::kNvlink, Action::kInvestigate, facts,
        fmt::format("The GPU of {} could not reach a peer's memory. A bad NVLink does that, and so does a peer "
                    "that has ended; an Xid in that host's dmesg -T would tell which.",
                    subject_of(facts)))};
  }

  const Incident& incident_;
  const Processes& processes_;
  std::set<std::pair<int, std::int64_t>> terminated_;  ///< by stream and process id
};

}  // namespace

std::vector<Diagnosis> find_failures(const Incident& incident) { return FailureSearch(incident).run(); }

}  // namespace faultline::logs
