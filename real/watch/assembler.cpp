// Puts a live job together from its probes' frames. Each process knows only its own communicators, by a hash, and
// its peers by their place in those. This matches the hashes across processes, builds the manifest, and rewrites
// each report in terms of its ids and global ranks.
#include "faultline/real/watch/assembler.hpp"

#include <set>
#include <utility>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/inferred_manifest.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline::real {
namespace {

constexpr int kMostRanks = 1 << 20;
constexpr int kMostCommunicators = 1024;
constexpr std::size_t kLongestName = 255;

}  // namespace

std::string printable_name(std::string_view text) {
  std::string name = masked(text).substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

Ranks Assembler::Group::ranks() const {
  std::vector<Rank> all;
  all.reserve(members.size());
  for (const auto& [member, rank] : members) all.push_back(rank);
  return sorted_set(std::move(all));
}

bool Assembler::take(SessionId session, const Frame& frame, Report& report) {
  if (frame.kind == Frame::Kind::kIdentity) {
    identify(session, frame);
    return false;
  }
  const Rank rank = rank_of(session);
  Process& process = processes_.at(rank);
  if (frame.kind == Frame::Kind::kGoodbye || frame.kind == Frame::Kind::kStack) return false;
  if (frame.kind == Frame::Kind::kSockets) {
    note_sockets(rank, frame);
  } else if (frame.kind == Frame::Kind::kMembership) {
    Membership membership = Membership::from_frame(frame, world_size_);
    membership.label = printable_name(membership.label);
    Membership& entry = process.communicators[frame.index(0, kMostCommunicators)];
    is_stale_ = is_stale_ || entry != membership;
    entry = membership;
  } else if (frame.kind == Frame::Kind::kReport) {
    decode_unchecked(frame.words, report);
    if (adopted_ == nullptr || has_new_process_ || rank >= adopted_->rank_count()) return false;
    report.rank = rank;
    translate(process, report);
    validate(report, *adopted_);
    return true;
  } else {
    throw InputError("a frame is not one that a probe sends");
  }
  return false;
}

void Assembler::identify(SessionId session, const Frame& frame) {
  const int world_size = frame.index(1, kMostRanks + 1);
  const Rank rank = frame.index(0, world_size);
  const Process process{printable_name(frame.text.substr(0, frame.text.find('\n'))), frame.index(2, kMostRanks),
                        frame.word(4), frame.words.size() > 5 && frame.word(5) != 0,
                        frame.words.size() > 6 ? frame.word(6) : 0};
  if (frame.time(3) < 1ms || frame.time(3) > 1h) throw InputError("its report period is out of range");

  const auto earlier = processes_.find(rank);
  const bool is_same_process = earlier != processes_.end() && earlier->second.nonce == process.nonce;
  if (world_size != world_size_ || (earlier != processes_.end() && !is_same_process)) {
    // Another job. It may take the place of one that is gone, but not push out one that runs, unless it is that
    // job rebuilt.
    const auto is_in_the_way = [&](const auto& entry) {
      return world_size != world_size_ || entry.second == rank;
    };
    const bool is_rebuilt = frame.words.size() > 7 && frame.word(7) != 0 && !replaced_.contains(process.nonce);
    if (!is_rebuilt && std::ranges::any_of(ranks_of_sessions_, is_in_the_way))
      throw InputError(
          "another job of its name has that rank, or another size; give each job its own FAULTLINE_JOB");
    std::erase_if(ranks_of_sessions_, [&](const auto& entry) {
      if (!is_in_the_way(entry)) return false;
      left_behind_.insert(entry.first);
      replaced_.insert(processes_.at(entry.second).nonce);
      return true;
    });
    std::set<Rank> connected;
    for (const auto& [other_session, other_rank] : ranks_of_sessions_) connected.insert(other_rank);
    std::erase_if(processes_, [&](const auto& entry) { return !connected.contains(entry.first); });
    std::erase_if(ranks_of_ends_, [&](const auto& entry) { return !connected.contains(entry.second); });
  }
  if (!is_same_process || world_size != world_size_) {
    processes_[rank] = process;
    is_stale_ = has_new_process_ = true;
  }
  world_size_ = world_size;
  period_ = frame.time(3);
  ranks_of_sessions_[session] = rank;
}

Rank Assembler::rank_of(SessionId session) const {
  const auto known = ranks_of_sessions_.find(session);
  if (known == ranks_of_sessions_.end()) throw InputError("it has not said which rank of this job it is");
  return known->second;
}

void Assembler::note_sockets(Rank rank, const Frame& frame) {
  Process& process = processes_.at(rank);
  for (const std::uint64_t end : std::exchange(process.own_ends, {})) ranks_of_ends_.erase(end);
  process.sockets.clear();
  for (std::size_t first = 0; first < frame.words.size(); first += 3) {
    process.sockets[frame.index(first, std::numeric_limits<int>::max())] = frame.word(first + 2);
    ranks_of_ends_[process.own_ends.emplace_back(frame.word(first + 1))] = rank;
  }
}

std::map<std::uint64_t, Assembler::Group> Assembler::whole_groups() const {
  std::map<std::uint64_t, Group> groups;
  for (const auto& [rank, process] : processes_) {
    for (const auto& [id, membership] : process.communicators) {
      Group& group = groups.try_emplace(membership.hash, Group{membership.label, membership.size}).first->second;
      if (group.members.empty()) {
        for (const Rank member : membership.unpack()) group.members.emplace(group.members.size(), member);
      }
      group.members[membership.member] = rank;
      group.newest_own_id = std::max(group.newest_own_id, id);
    }
  }
  std::erase_if(groups, [](const auto& entry) { return std::ssize(entry.second.ranks()) != entry.second.size; });
  return groups;
}

std::vector<std::pair<std::uint64_t, Assembler::Group>> Assembler::groups_in_order() const {
  std::map<std::uint64_t, Group> groups = whole_groups();
  for (const auto& [hash, earlier] : groups_) {
    if (!has_new_process_) groups.try_emplace(hash, earlier).first->second.id = earlier.id;
  }
  std::vector<std::pair<std::uint64_t, Group>> ordered(std::make_move_iterator(groups.begin()),
                                                       std::make_move_iterator(groups.end()));
  std::ranges::stable_sort(ordered, {},
                           [](const auto& entry) { return std::pair(entry.second.id < 0, entry.second.id); });
  return ordered;
}

void Assembler::adopt_own(const Manifest& manifest) {
  std::map<std::uint64_t, Group> adopted;
  for (auto& [hash, group] : groups_in_order()) {
    group.id = static_cast<int>(adopted.size());
    adopted.emplace(hash, std::move(group));
  }
  groups_ = std::move(adopted);
  adopted_ = &manifest;
  is_stale_ = has_new_process_ = false;
}

Manifest Assembler::manifest() const {
  std::vector<ObservedProcess> observed(world_size_, {"unknown host"});
  for (const auto& [rank, process] : processes_) {
    if (rank >= world_size_) continue;
    observed[rank] = {process.host, process.gpu, process.gpu_model};
    for (const auto& [id, membership] : process.communicators) {
      if (membership.has_uneven_work)
        observed[rank].places_among_peers.emplace_back(membership.size, membership.member);
    }
  }
  std::vector<CommunicatorInfo> communicators;
  for (const auto& [hash, group] : groups_in_order()) communicators.push_back({group.label, group.ranks()});
  Manifest manifest = infer_manifest(period_, observed, std::move(communicators));
  manifest.runs_on_cpus = !processes_.empty() && processes_.begin()->second.runs_on_cpus;
  if (manifest.runs_on_cpus) manifest.sight = kSightOnGloo;
  return manifest;
}

void Assembler::adopt(const Manifest& manifest) {
  std::multimap<std::pair<std::string, Ranks>, int> ids;
  for (const CommunicatorInfo& info : manifest.communicators)
    ids.emplace(std::pair(info.label, info.ranks), ids.size());
  groups_ = whole_groups();
  // A job that has been aborted makes its communicators again, and the manifest then means the newest.
  std::vector<Group*> claimants;
  claimants.reserve(groups_.size());
  for (auto& [hash, group] : groups_) claimants.push_back(&group);
  if (groups_.size() > ids.size()) std::ranges::stable_sort(claimants, std::greater{}, &Group::newest_own_id);
  for (Group* group : claimants) {
    const auto id = ids.find({group->label, group->ranks()});
    if (id == ids.end()) continue;
    group->id = id->second;
    ids.erase(id);
  }
  adopted_ = &manifest;
  is_stale_ = has_new_process_ = false;
}

/// Connections to anything but another rank are not the job's.
void Assembler::find_peers_of_sockets(Rank rank, const Process& process, std::vector<Lane>& lanes) const {
  for (Lane& lane : lanes) {
    const auto socket = process.sockets.find(lane.channel);
    const auto end = socket == process.sockets.end() ? ranks_of_ends_.end() : ranks_of_ends_.find(socket->second);
    lane.peer = end != ranks_of_ends_.end() && end->second != rank ? end->second : kNoRank;
  }
  std::erase_if(lanes, [](const Lane& lane) { return lane.peer == kNoRank; });
}

void Assembler::translate(const Process& process, Report& report) const {
  const int blocked_on = report.blocked_on;
  report.blocked_on = Report::kNotBlocked;
  report.departures = {};
  const auto group_of = [&](int own_id) {
    const auto membership = process.communicators.find(own_id);
    const auto group =
        membership == process.communicators.end() ? groups_.end() : groups_.find(membership->second.hash);
    return group != groups_.end() && group->second.id >= 0 ? group : groups_.end();
  };
  std::erase_if(report.patterns, [&](CallPattern& pattern) {
    if (pattern.communicator == CallPattern::kAllCalls) return false;
    const auto group = group_of(pattern.communicator);
    if (group != groups_.end()) pattern.communicator = group->second.id;
    return group == groups_.end();
  });
  std::erase_if(report.communicators, [&](CommunicatorReport& communicator) {
    const auto group = group_of(communicator.id);
    if (group == groups_.end()) return true;
    if (group->first == Membership::kSockets) find_peers_of_sockets(report.rank, process, communicator.lanes);
    const auto to_rank = [&](Rank& peer) {
      const auto member = group->second.members.find(peer);
      peer = member == group->second.members.end() ? kNoRank : member->second;
    };
    to_rank(communicator.current.send_to);
    to_rank(communicator.current.receive_from);
    for (Lane& lane : communicator.lanes) to_rank(lane.peer);
    if (communicator.id == blocked_on) report.blocked_on = group->second.id;
    communicator.id = group->second.id;
    return false;
  });
}

}  // namespace faultline::real
