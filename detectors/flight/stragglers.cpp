#include <algorithm>

#include <fmt/core.h>

#include "faultline/core/random.hpp"
#include "faultline/detectors/flight/analysis.hpp"

namespace faultline::flight {
namespace {

// A rank is a straggler if, before this many like calls in a row, its own work was longer than the others' by a
// share of theirs, by a time that no scheduler or clock explains, and by a share of the time between those calls.
constexpr int kLeastCalls = 8;
constexpr double kLeastShareOfWork = 0.25;
constexpr double kLeastSeconds = 0.003;
constexpr double kLeastShareOfCycle = 0.05;

struct Collective {
  std::int64_t last_enqueued_ns = 0;
  std::int64_t first_moved_on_ns = INT64_MAX;
  std::size_t members_seen = 0;
  // Of the members' own work before it.
  double total_work = 0;
  int works = 0;
  std::uint64_t after = 0;  ///< the call before it
  bool follows_like_calls = true;
};

struct Streak {
  int calls = 0;
  double own = 0;
  double others = 0;
  const Entry* first = nullptr;
};

class StragglerSearch {
 public:
  explicit StragglerSearch(const Record& record) : record_(record), collectives_(record.groups().size()) {
    const bool lacks_dumps = !record.missing().empty();
    for (std::uint32_t group = 0; group < record.groups().size(); ++group) {
      std::size_t size = record.groups()[group].members.size();
      // Waiting for a member that nobody knows of would count as work.
      if (lacks_dumps && !record.groups()[group].is_listed) {
        for (const std::uint32_t sibling : record.siblings_of(group))
          size = std::max(size, record.groups()[sibling].members.size());
      }
      sizes_.push_back(size);
    }
    for (Rank rank = 0; rank < record.ranks(); ++rank) note_times(record.entries(rank));
    for (Rank rank = 0; rank < record.ranks(); ++rank) note_work(rank);
  }

  std::optional<Diagnosis> judge(Rank rank) {
    const std::span entries = record_.entries(rank);
    std::unordered_map<std::uint64_t, Streak> streaks;
    Streak best;
    for (std::size_t i = 1; i < entries.size(); ++i) {
      const Entry& entry = entries[i];
      const std::optional<double> own = work_before(entries, i);
      if (!own) continue;
      const Collective& op = collective_of(entry);
      if (op.works < 2 || !op.follows_like_calls) continue;
      const double others = (op.total_work - *own) / (op.works - 1);
      Streak& streak = streaks[hash_of(entry.group, entry.site, entries[i - 1].group, entries[i - 1].site)];
      if (*own - others < std::max(kLeastShareOfWork * others, kLeastSeconds)) {
        streak = {};
        continue;
      }
      streak = {streak.calls + 1, streak.own + *own, streak.others + others,
                streak.first == nullptr ? &entry : streak.first};
      const double elapsed = static_cast<double>(entry.created_ns - streak.first->created_ns) / 1e9;
      if (streak.calls > best.calls && streak.own - streak.others > kLeastShareOfCycle * elapsed) best = streak;
    }
    if (best.calls < kLeastCalls) return std::nullopt;
    return Diagnosis{
        FaultClass::kS1,
        {rank},
        Component::kUnknown,
        Action::kInvestigate,
        fmt::format("Rank {} works for {} before the {} in {}, where the others need {}: {} times in a row from "
                    "collective {} on. Enqueue times cannot tell its GPU from its host, so profile it.",
                    rank, approximately(from_seconds(best.own / best.calls)),
                    record_.describe_call(rank, *best.first), record_.describe_group(best.first->group),
                    approximately(from_seconds(best.others / best.calls)), best.calls, best.first->sequence)};
  }

 private:
  Collective& collective_of(const Entry& entry) { return collectives_[entry.group][entry.sequence]; }

  void note_times(std::span<const Entry> entries) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (!entries[i].is_collective) continue;
      Collective& op = collective_of(entries[i]);
      op.last_enqueued_ns = std::max(op.last_enqueued_ns, entries[i].created_ns);
      if (i + 1 < entries.size()) op.first_moved_on_ns = std::min(op.first_moved_on_ns, entries[i + 1].created_ns);
      ++op.members_seen;
    }
  }

  /// The seconds from when the call before could finish, which leaves out all waiting for others. It is unknown if
  /// anybody moved on before the last had come: then that call did not block, or clocks are far apart.
  std::optional<double> work_before(std::span<const Entry> entries, std::size_t i) {
    const Entry& before = entries[i - 1];
    if (!before.is_collective || !entries[i].is_collective) return std::nullopt;
    const Collective& op = collective_of(before);
    if (op.members_seen < sizes_[before.group] || op.first_moved_on_ns < op.last_enqueued_ns) return std::nullopt;
    return static_cast<double>(entries[i].created_ns - op.last_enqueued_ns) / 1e9;
  }

  void note_work(Rank rank) {
    const std::span entries = record_.entries(rank);
    for (std::size_t i = 1; i < entries.size(); ++i) {
      const std::optional<double> work = work_before(entries, i);
      if (!work) continue;
      Collective& op = collective_of(entries[i]);
      const std::uint64_t after = record_.dump(rank)->site_of(entries[i - 1]).agreed;
      op.follows_like_calls = op.follows_like_calls && (op.works == 0 || op.after == after);
      op.after = after;
      op.total_work += *work;
      ++op.works;
    }
  }

  const Record& record_;
  std::vector<std::size_t> sizes_;                                         ///< by group
  std::vector<std::unordered_map<std::int64_t, Collective>> collectives_;  ///< by group and sequence
};

}  // namespace

std::vector<Diagnosis> find_stragglers(const Record& record) {
  StragglerSearch search(record);
  std::vector<Diagnosis> diagnoses;
  for (Rank rank = 0; rank < record.ranks(); ++rank) {
    // NCCL's calls do not block. A host that is one call behind the others would seem slow before every call.
    if (record.dump(rank) == nullptr || record.dump(rank)->is_of_nccl) continue;
    if (std::optional<Diagnosis> diagnosis = search.judge(rank)) diagnoses.push_back(std::move(*diagnosis));
  }
  return diagnoses;
}

}  // namespace faultline::flight
