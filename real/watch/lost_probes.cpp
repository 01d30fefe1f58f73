#include "faultline/real/watch/lost_probes.hpp"

namespace faultline::real {
namespace {

// A rank may live for a period after its last report, and its peers' reports lag too.
constexpr int kSilentPeriods = 3;

// A few may end without it: those that it had begun, and small broadcasts.
constexpr std::uint64_t kCollectivesOfLife = 8;

}  // namespace

void LostProbes::note_report(Rank rank, Duration now) {
  heard_at_[rank] = now;
  if (counts_.erase(rank) > 0) std::erase(lost_, rank);
}

void LostProbes::add_counts(Rank silent, const Manifest& manifest, const std::vector<Report>& reports) {
  Counts& counts = counts_[silent];
  for (int& id = counts.communicators; id < std::ssize(manifest.communicators); ++id) {
    const Ranks& members = manifest.communicators[id].ranks;
    if (!contains(members, silent)) continue;
    const auto peer = std::ranges::find_if(
        members, [&](Rank rank) { return heard_at_[rank] > heard_at_[silent] + 2 * manifest.period; });
    if (peer == members.end()) continue;
    const CommunicatorReport* seen = reports[*peer].communicator(id);
    // The manifest can be ahead of the reports.
    if (seen == nullptr) return;
    counts.all.push_back({*peer, id, seen->collectives, seen->completed});
  }
}

Ranks LostProbes::look(const Manifest& manifest, const std::vector<Report>& reports, Duration now) {
  const auto has_gone_on = [&](const Count& before) {
    const CommunicatorReport* seen = reports[before.peer].communicator(before.communicator);
    return seen != nullptr && seen->collectives >= before.collectives + kCollectivesOfLife &&
           seen->completed >= before.completed + kCollectivesOfLife;
  };
  Ranks found;
  for (Rank rank = 0; rank < std::ssize(heard_at_); ++rank) {
    if (now - heard_at_[rank] < kSilentPeriods * manifest.period || has_ended(reports[rank].phase) ||
        contains(lost_, rank))
      continue;
    add_counts(rank, manifest, reports);
    if (std::ranges::any_of(counts_[rank].all, has_gone_on)) found.push_back(rank);
  }
  lost_ = united(lost_, found);
  return found;
}

}  // namespace faultline::real
