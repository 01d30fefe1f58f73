#include "faultline/detectors/flight/folder.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/core/names.hpp"

namespace faultline::flight {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kLargestDump{256 << 20};
constexpr unsigned kMostThreads = 8;
constexpr std::size_t kMostWarnings = 10;

struct Candidate {
  fs::path path;
  std::string name;  ///< within the folder
  std::optional<Dump> dump;
  std::string problem;
  std::vector<Rank> numbers;  ///< in the name, the likeliest rank first
};

/// The number after "rank", then the others from the last to the first.
std::vector<Rank> numbers_in_name(const std::string& name) {
  std::vector<Rank> numbers = numbers_in(name, kMostRanks);
  const std::size_t label = lower_case(name).rfind("rank");
  const std::size_t at = label == std::string::npos ? label : name.find_first_not_of("_-.= ", label + 4);
  if (at < name.size() && name[at] >= '0' && name[at] <= '9')
    numbers.push_back(numbers_in(name.substr(at), kMostRanks).front());
  std::ranges::reverse(numbers);
  return numbers;
}

void parse_all(std::vector<Candidate>& candidates, const std::function<void(double)>& on_progress) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Scratch scratch;
    for (std::size_t i = next++; i < candidates.size(); i = next++) {
      try {
        std::string bytes = read_file(candidates[i].path, kLargestDump);
        candidates[i].dump = parse_dump(bytes, scratch);
      } catch (const InputError& error) {
        candidates[i].problem = error.what();
      }
    }
  };
  std::vector<std::future<void>> threads(std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, work);
  for (std::future<void>& thread : threads) {
    while (on_progress && thread.wait_for(100ms) == std::future_status::timeout)
      on_progress(std::min(static_cast<double>(next) / static_cast<double>(candidates.size()), 1.0));
    thread.get();
  }
}

/// Names may also hold a host's number, a process id or a time. The rank is the one that tells most dumps apart,
/// and among those, the one that stays smallest.
std::size_t place_of_rank(const std::vector<Candidate>& candidates) {
  constexpr std::size_t kMostNumbers = 16;
  std::vector<std::pair<std::size_t, Rank>> merits;
  bool has_global_ranks = false;
  for (std::size_t place = 0; place < kMostNumbers; ++place) {
    std::set<Rank> ranks;
    bool is_global = true;
    for (const Candidate& each : candidates) {
      if (!each.dump) continue;
      const Rank rank = place < each.numbers.size() ? each.numbers[place] : kMostRanks;
      const bool is_new = rank < kMostRanks && ranks.insert(rank).second;
      is_global = is_global && is_new && rank < std::max(each.dump->least_world_size, 1);
    }
    merits.emplace_back(ranks.size(), ranks.empty() ? 0 : -*ranks.rbegin());
    has_global_ranks = has_global_ranks || is_global;
  }
  // Ranks that count within a host tell fewer dumps apart than the hosts' numbers may.
  const bool are_labelled = std::ranges::all_of(candidates, [](const Candidate& each) {
    return !each.dump || lower_case(each.path.filename().string()).find("rank") != std::string::npos;
  });
  return are_labelled && !has_global_ranks ? 0 : std::ranges::max_element(merits) - merits.begin();
}

/// The rank with this place on its host that is in all the groups that the dump lists, if there is just one.
Rank rank_that_fits(const Dump& dump, Rank local, Rank per_host) {
  std::vector<const Ranks*> lists;
  for (const DumpGroup& group : dump.groups) {
    if (group.members) lists.push_back(group.members.get());
  }
  if (lists.empty()) return kNoRank;
  const Ranks fitting = those_of(*std::ranges::min(lists, {}, &Ranks::size), [&](Rank rank) {
    return rank % per_host == local &&
           std::ranges::all_of(lists, [&](const Ranks* list) { return contains(*list, rank); });
  });
  return fitting.size() == 1 ? fitting.front() : kNoRank;
}

/// Where every host counts from 0, a dump's own groups may tell its rank. Failing that, hosts are taken in the
/// order of their names. Two jobs in one folder also repeat their numbers, but their groups are no larger for it.
void make_ranks_global(std::vector<Candidate>& candidates, std::size_t place, std::vector<std::string>& warnings) {
  std::map<Rank, std::vector<Candidate*>> by_number;
  int size = 0;
  for (Candidate& candidate : candidates) {
    if (!candidate.dump || place >= candidate.numbers.size()) continue;
    by_number[candidate.numbers[place]].push_back(&candidate);
    size = std::max(size, candidate.dump->least_world_size);
  }
  const Rank per_host = by_number.empty() ? 0 : by_number.rbegin()->first + 1;
  if (size <= per_host || std::ranges::all_of(by_number, [](const auto& same) { return same.second.size() == 1; }))
    return;

  const auto host_of = [](const Candidate* candidate) {
    const std::size_t label = lower_case(candidate->name).rfind("rank");
    const std::string host =
        candidate->name.substr(0, label != std::string::npos ? label : candidate->name.rfind('/'));
    return std::pair(host.size(), host);
  };
  std::map<std::pair<std::size_t, std::string>, int> hosts;
  for (const auto& [local, same] : by_number) {
    for (const Candidate* candidate : same) hosts[host_of(candidate)];
  }
  int count = 0;
  for (auto& [host, index] : hosts) index = count++;
  bool has_guessed = false;
  for (const auto& [number, same] : by_number) {
    for (Candidate* candidate : same) {
      const Rank fitting = rank_that_fits(*candidate->dump, number, per_host);
      has_guessed = has_guessed || fitting == kNoRank;
      const std::int64_t guess = std::int64_t{hosts[host_of(candidate)]} * per_host + number;
      candidate->numbers[place] =
          fitting != kNoRank ? fitting : static_cast<Rank>(std::min<std::int64_t>(guess, kMostRanks));
    }
  }
  if (has_guessed)
    warnings.emplace_back(
        "the dumps' names count ranks within each host, so hosts are taken to be in the order of their names");
}

}  // namespace

bool looks_like_dump(const fs::path& path) try {
  const std::string start = File(path, File::Mode::kRead).read(4096);
  const std::size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  const auto has = [&](const char* key) { return start.find(key) != std::string::npos; };
  return start.starts_with('\x80') || (first != std::string::npos && start[first] == '{' &&
                                       (has("\"entries\"") || has("\"pg_config\"") || has("\"pg_status\"")));
} catch (const InputError&) {
  return false;
}

Folder read_dumps(const std::vector<NamedFile>& files, const std::function<void(double)>& on_progress) {
  std::vector<Candidate> candidates;
  candidates.reserve(files.size());
  for (const auto& [path, name] : files)
    candidates.push_back({.path = path, .name = name, .numbers = numbers_in_name(name)});
  std::ranges::sort(candidates, {},
                    [](const Candidate& c) { return std::pair(c.name.size(), std::string_view(c.name)); });
  parse_all(candidates, on_progress);
  const std::size_t place = place_of_rank(candidates);

  Folder folder;
  make_ranks_global(candidates, place, folder.warnings);
  std::size_t problems = 0;
  for (Candidate& candidate : candidates) {
    const Rank rank = place < candidate.numbers.size() ? candidate.numbers[place] : kMostRanks;
    if (candidate.dump && rank == kMostRanks) {
      candidate.problem = "its name has no rank";
    } else if (candidate.dump && rank < std::ssize(folder.dumps) && folder.dumps[rank]) {
      candidate.problem = fmt::format("rank {} has another dump already; keep one job's dumps in a folder", rank);
    } else if (candidate.dump) {
      folder.dumps.resize(std::max<std::size_t>(folder.dumps.size(), rank + 1));
      folder.dumps[rank] = std::move(candidate.dump);
      continue;
    }
    if (++problems <= kMostWarnings)
      folder.warnings.push_back(fmt::format("{} is left out: {}", candidate.name, candidate.problem));
  }
  if (problems > kMostWarnings)
    folder.warnings.push_back(fmt::format("{} more files are left out", problems - kMostWarnings));
  return folder;
}

}  // namespace faultline::flight
