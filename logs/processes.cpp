#include "faultline/logs/processes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include <re2/re2.h>

#include "faultline/detectors/flight/dump.hpp"
#include "faultline/logs/formats.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

constexpr int kUsualPerHost = 8;

bool is_in_default_group(const Fact& fact) { return fact.description == "default_pg" || fact.group == "0"; }

/// The kernel and Slurm speak of any process, and may do so in any stream.
bool is_from_outside(const Fact& fact) { return fact.kind >= Kind::kXid || fact.task >= 0; }

Rank rank_in_name(const std::string& name) {
  static const RE2 kRank(R"((?i)(?:^|[^a-z_]|[^le]_)rank[-_.]?(\d{1,6})(?:\D[^/]*)?$)", RE2::Latin1);
  Rank rank = kNoRank;
  RE2::PartialMatch(name, kRank, &rank);
  return rank;
}

/// The longest known host that is a whole word of the path, as in "dmesg-node7.txt".
std::string host_in_name(const std::string& name, const std::set<std::string, std::less<>>& hosts) {
  const auto is_border = [&](std::size_t at) {
    return at >= name.size() || std::isalnum(static_cast<unsigned char>(name[at])) == 0;
  };
  std::string_view best;
  for (std::size_t first = 0; first < name.size(); ++first) {
    for (std::size_t end = first + best.size() + 1; is_border(first - 1) && end <= name.size(); ++end) {
      const std::string_view word = std::string_view(name).substr(first, end - first);
      if (is_border(end) && hosts.contains(word)) best = word;
    }
  }
  static const RE2 kOfKernel(R"((?:dmesg|kern|kernel|journal)[-_.]([\w-]+)\.\w[^/]*$)", RE2::Latin1);
  static const RE2 kBeforeKernel(R"((?:^|/)([a-zA-Z][\w-]*\d)[-_.](?:dmesg|kern|journal)[^/]*$)", RE2::Latin1);
  std::string host(best);
  if (host.empty() && !RE2::PartialMatch(name, kOfKernel, &host)) RE2::PartialMatch(name, kBeforeKernel, &host);
  return host;
}

}  // namespace

Processes::Processes(JobLog& log, int least_size) : log_(log), stream_ranks_(log.streams.size(), kNoRank) {
  find_size(least_size);
  for (Fact& fact : log.facts) {
    const bool is_global = fact.kind == Kind::kCommunicator ? fact.size == size() : is_in_default_group(fact);
    if (fact.rank == kNoRank && is_global && fact.place < size()) fact.rank = static_cast<Rank>(fact.place);
    if (fact.kind == Kind::kAddress) addresses_[fact.peer] = fact.host;
    if (fact.rank != kNoRank && !fact.is_of_launcher() && fact.kind != Kind::kError)
      log.streams[fact.stream].ranks.try_emplace(fact.rank, fact.line);
  }
  name_streams();
  for (Fact& fact : log.facts) {
    if (fact.host.empty() && fact.kind != Kind::kNodeFailure && (fact.kind != Kind::kOomKill || fact.pid >= 0))
      fact.host = log.streams[fact.stream].host;
    note(fact);
  }
  rank_streams();
  fill_hosts();
  for (Fact& fact : log.facts) {
    if (fact.rank == kNoRank) fact.rank = rank_of(fact);
    if (fact.rank != kNoRank && fact.is_exit() && processes_[fact.rank].host.empty())
      processes_[fact.rank].host = fact.host;
  }
  take_places_as_ranks();
  for (Fact& fact : log.facts) {
    if (fact.rank != kNoRank && !processes_[fact.rank].host.empty()) fact.host = processes_[fact.rank].host;
  }
  find_logs();
}

void Processes::find_size(int least_size) {
  std::int64_t size = least_size;
  const bool has_prefixes = std::ranges::any_of(log_.facts, &Fact::has_rank_prefix);
  std::map<int, std::set<std::int64_t>> children;  // by launcher
  for (const Fact& fact : log_.facts) {
    size = std::max({size, fact.size, std::int64_t{fact.rank} + 1, fact.pid < 0 ? fact.local_rank + 1 : 0});
    if (fact.is_wait() && (is_in_default_group(fact) || !has_prefixes)) size = std::max(size, fact.place + 1);
    // An all-gather's output is its input times the members.
    const auto [part, whole] = std::minmax(fact.elements_in, fact.elements_out);
    if (part > 0 && whole % part == 0 && whole / part < flight::kMostRanks && fact.name.ends_with("_BASE") &&
        fact.name.find("ALLTOALL") == std::string::npos)
      size = std::max(size, whole / part);
    if (fact.is_of_launcher() && fact.pid >= 0) children[fact.stream].insert(fact.pid);
  }
  // A launcher ends or reports each of its children, also those whose output it hides.
  const std::int64_t launched = children.size() == 1 ? std::ssize(children.begin()->second) : 0;
  if (launched == size + 1 || (launched <= kUsualPerHost && std::ranges::any_of(log_.files, &LogFile::is_teed)))
    size = std::max(size, launched);
  // Tasks are ranks, unless each runs a launcher.
  for (const Fact& fact : log_.facts) {
    if (children.empty() && fact.is_trouble())
      size = std::max({size, fact.task + 1, std::int64_t{log_.streams[fact.stream].task} + 1});
  }
  for (const Stream& stream : log_.streams) {
    if (!stream.ranks.empty()) size = std::max<std::int64_t>(size, stream.ranks.rbegin()->first + 1);
    size = std::max<std::int64_t>(size, rank_in_name(log_.files[stream.file].name) + 1);
  }
  for (const RasReport& report : log_.ras_reports) {
    for (const auto& [hash, communicator] : report.communicators)
      size = std::max<std::int64_t>(size, communicator.size);
  }
  processes_.resize(size);
}

void Processes::note(const Fact& fact) {
  if (fact.rank == kNoRank || is_from_outside(fact)) return;
  Process& process = processes_[fact.rank];
  // A summary's line is the easiest to take for another launcher's.
  if (!fact.host.empty() && (process.host.empty() || !fact.is_of_launcher())) process.host = fact.host;
  if (fact.bus >= 0) process.bus = fact.bus;
  if (fact.local_rank >= 0 && (process.local_rank < 0 || fact.is_of_launcher()))
    process.local_rank = fact.local_rank;
  if (fact.pid >= 0 && std::exchange(process.pid, fact.pid) != fact.pid) by_pid_.emplace(fact.pid, fact.rank);
}

/// A stream is of one host if its lines name only that one, and it has no more ranks than a host may have.
void Processes::name_streams() {
  constexpr int kMostPerHost = 16;
  std::vector<std::set<std::string>> named(log_.streams.size());
  std::vector<bool> has_start_lines(log_.streams.size());
  std::set<std::string, std::less<>> hosts;
  for (const Fact& fact : log_.facts) {
    if (fact.host.empty()) continue;
    hosts.insert(fact.host);
    if (!is_from_outside(fact)) named[fact.stream].insert(fact.host);
    if (fact.kind <= Kind::kAddress) has_start_lines[fact.stream] = true;
  }
  for (std::size_t i = 0; i < log_.streams.size(); ++i) {
    Stream& stream = log_.streams[i];
    const int span = stream.ranks.empty() ? 0 : stream.ranks.rbegin()->first - stream.ranks.begin()->first;
    if (named[i].size() == 1 && span < (has_start_lines[i] ? kMostPerHost : kUsualPerHost))
      stream.host = *named[i].begin();
    if (named[i].empty() && stream.host.empty()) stream.host = host_in_name(log_.files[stream.file].name, hosts);
  }
}

/// A number in a label or a file's name is a rank only if no line contradicts that, for it may count hosts.
void Processes::rank_streams() {
  std::vector<bool> is_of_launcher(log_.streams.size());
  for (const Fact& fact : log_.facts)
    is_of_launcher[fact.stream] = is_of_launcher[fact.stream] || fact.is_of_launcher();
  std::vector<Rank> numbers;
  bool are_ranks = true;
  for (std::size_t i = 0; i < log_.streams.size(); ++i) {
    const Stream& stream = log_.streams[i];
    const Rank number =
        numbers.emplace_back(stream.task >= 0 ? stream.task : rank_in_name(log_.files[stream.file].name));
    if (number != kNoRank && (is_of_launcher[i] || stream.ranks.size() > stream.ranks.count(number)))
      are_ranks = false;
  }
  for (std::size_t i = 0; i < log_.streams.size(); ++i) {
    const Stream& stream = log_.streams[i];
    if (are_ranks && numbers[i] != kNoRank && numbers[i] < size()) stream_ranks_[i] = numbers[i];
    if (stream.ranks.size() == 1 && !is_of_launcher[i]) stream_ranks_[i] = stream.ranks.begin()->first;
    if (stream.task >= 0) task_ranks_[stream.task] = stream_ranks_[i];
    for (const auto& [rank, line] : stream.ranks) {
      if (processes_[rank].host.empty()) processes_[rank].host = stream.host;
    }
  }
  // Without labels, tasks are ranks unless each runs a launcher.
  if (!are_ranks || std::ranges::count(is_of_launcher, true) > 0) return;
  for (Rank rank = 0; rank < size(); ++rank) task_ranks_.emplace(rank, rank);
}

/// Launchers give each host a block of ranks, so one rank places the others of its block.
void Processes::fill_hosts() {
  int stride = 0;
  int most_local = 0;
  for (Rank rank = 0; rank < size(); ++rank) {
    const auto local = static_cast<int>(processes_[rank].local_rank);
    if (local < 0 || local > rank) continue;
    stride = std::gcd(stride, rank - local);
    most_local = std::max(most_local, local);
  }
  const int least = static_cast<int>(std::bit_ceil(static_cast<unsigned>(most_local) + 1));
  per_host_ = stride > most_local && stride <= kUsualPerHost ? stride : std::max(least, kUsualPerHost);
  for (Rank first = 0; first < size(); first += per_host_) {
    const auto block = std::span(processes_).subspan(first, std::min(per_host_, size() - first));
    std::set<std::string> hosts;
    for (const Process& process : block) hosts.insert(process.host);
    hosts.erase("");
    for (Process& process : block) {
      if (hosts.size() == 1) process.host = *hosts.begin();
    }
  }
  for (Rank rank = 0; rank < size(); ++rank) by_host_[processes_[rank].host].push_back(rank);
  by_host_.erase("");
}

Rank Processes::find(const std::string& host, std::int64_t pid) const {
  // Containers give the same few ids on every host.
  if (const auto known = by_host_.find(host); known != by_host_.end()) {
    const auto rank = std::ranges::find(known->second, pid, [&](Rank each) { return processes_[each].pid; });
    return pid < 0 || rank == known->second.end() ? kNoRank : *rank;
  }
  const auto [first, end] = by_pid_.equal_range(pid);
  if (first == end || std::next(first) != end) return kNoRank;
  return host.empty() || processes_[first->second].host.empty() ? first->second : kNoRank;
}

Rank Processes::rank_of(const Fact& fact) const {
  if (const Rank rank = find(fact.host, fact.pid); rank != kNoRank) return rank;
  if (fact.task >= 0) return task_ranks_.contains(fact.task) ? task_ranks_.at(fact.task) : kNoRank;
  if (is_from_outside(fact)) return kNoRank;
  if (!fact.is_of_launcher() && stream_ranks_[fact.stream] != kNoRank) return stream_ranks_[fact.stream];
  if (fact.local_rank < 0 || fact.local_rank >= per_host_) return kNoRank;
  std::optional<Rank> neighbour;
  if (const auto host = by_host_.find(fact.host); host != by_host_.end()) neighbour = host->second.front();
  if (fact.host.empty() && size() <= per_host_) neighbour = 0;
  const std::int64_t rank = neighbour ? *neighbour / per_host_ * per_host_ + fact.local_rank : size();
  return rank < size() ? static_cast<Rank>(rank) : kNoRank;
}

/// Before 2.2, PyTorch printed only a rank's place in the group that timed out.
void Processes::take_places_as_ranks() {
  if (std::ranges::any_of(log_.facts, [](const Fact& fact) { return fact.is_wait() && fact.has_rank_prefix; }))
    return;
  const auto is_unplaced = [&](const Fact& fact) {
    return fact.is_wait() && fact.rank == kNoRank && fact.place >= 0 && fact.place < size();
  };
  std::map<std::int64_t, std::pair<int, std::int64_t>> speakers;
  for (const Fact& fact : log_.facts) {
    if (!is_unplaced(fact) || fact.number < 0) continue;
    const std::pair speaker(log_.streams[fact.stream].task, fact.number);
    const std::string& host = processes_[fact.place].host;
    if (speakers.try_emplace(fact.place, speaker).first->second != speaker ||
        (!host.empty() && !fact.host.empty() && host != fact.host))
      has_unplaced_ranks_ = true;
  }
  for (Fact& fact : log_.facts) {
    if (!is_unplaced(fact) || has_unplaced_ranks_) continue;
    fact.rank = static_cast<Rank>(fact.place);
    log_.streams[fact.stream].ranks.try_emplace(fact.rank, fact.line);
  }
}

/// A stream that several ranks share would also hold the lines of the others on their hosts, unless torchrun
/// chooses whose to show.
void Processes::find_logs() {
  std::vector<bool> is_shared(log_.streams.size());
  for (const Fact& fact : log_.facts) is_shared[fact.stream] = is_shared[fact.stream] || fact.is_of_launcher();
  std::vector<std::set<Rank>> ranks_of_files(log_.files.size());
  for (const Stream& stream : log_.streams) {
    for (const auto& [rank, line] : stream.ranks) ranks_of_files[stream.file].insert(rank);
  }
  for (std::size_t i = 0; i < log_.streams.size(); ++i) {
    const Stream& stream = log_.streams[i];
    if (stream_ranks_[i] != kNoRank) processes_[stream_ranks_[i]].has_log = true;
    for (const auto& [rank, line] : stream.ranks) {
      processes_[rank].has_log = true;
      if (log_.files[stream.file].is_teed || (!is_shared[i] && ranks_of_files[stream.file].size() == 1)) continue;
      const Rank first = rank / per_host_ * per_host_;
      for (Rank other = first; other < std::min(first + per_host_, size()); ++other) {
        if (processes_[other].host == processes_[rank].host) processes_[other].has_log = true;
      }
    }
  }
}

Ranks Processes::on_hosts(const std::vector<std::string>& sorted_hosts) const {
  return those_of(all(),
                  [&](Rank rank) { return std::ranges::binary_search(sorted_hosts, processes_[rank].host); });
}

bool Processes::is_outside_job(const std::string& host) const {
  return !host.empty() && !by_host_.contains(host) && size() > 0 &&
         std::ranges::none_of(processes_, [](const Process& process) { return process.host.empty(); });
}

std::string Processes::host_at(const std::string& address) const {
  const auto known = addresses_.find(address);
  return known == addresses_.end() ? short_host(address) : known->second;
}

}  // namespace faultline::logs
