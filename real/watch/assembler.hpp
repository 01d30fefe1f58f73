#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "faultline/real/wire/probe_frames.hpp"

namespace faultline::real {

/// Names end up in JSON, in metrics and on a terminal, none of which takes any byte.
std::string printable_name(std::string_view text);

/// Makes one job of what each process's NCCL plugin knows. A plugin knows its communicators by hash and its peers
/// by their place in those; only here do they become ids and ranks. Throws InputError for a frame that makes no
/// sense.
class Assembler {
 public:
  using SessionId = std::uint64_t;

  SessionId open() { return next_session_++; }
  void close(SessionId session) {
    ranks_of_sessions_.erase(session);
    left_behind_.erase(session);
  }

  /// The job has been rebuilt without that process, whose frames mean nothing now.
  bool is_left_behind(SessionId session) const { return left_behind_.contains(session); }

  /// True if the frame was a report that can be placed, which is then in `report`.
  bool take(SessionId session, const Frame& frame, Report& report);

  /// Whether the job is other than at the last `adopt`.
  bool is_stale() const { return is_stale_; }
  /// Whether a process has come since then. Its counts start from 0, even if the manifest is the same.
  bool has_new_process() const { return has_new_process_; }
  int world_size() const { return world_size_; }
  Duration period() const { return period_; }
  int ranks_heard() const { return static_cast<int>(processes_.size()); }
  std::uint64_t nonce_of_first_rank() const { return processes_.begin()->second.nonce; }
  int ranks_connected() const { return static_cast<int>(ranks_of_sessions_.size()); }

  /// Throws InputError for a session that has not said.
  Rank rank_of(SessionId session) const;

  /// With the communicators whose members are all known. Those that were adopted before keep their ids, unless a
  /// new process has come.
  Manifest manifest() const;

  /// As `adopt`, for what `manifest` has just returned.
  void adopt_own(const Manifest& manifest);

  /// From now on reports refer to this manifest, which must outlive the next `adopt`.
  void adopt(const Manifest& manifest);

 private:
  struct Process {
    std::string host;
    int gpu = 0;
    std::uint64_t nonce = 0;
    bool runs_on_cpus = false;
    std::uint64_t gpu_model = 0;
    std::map<int, std::uint64_t> sockets;  ///< by number: the connection's hash at its other end
    std::vector<std::uint64_t> own_ends;
    std::map<int, Membership> communicators;  ///< by the plugin's own id
  };

  struct Group {
    std::string label;
    int size = 0;
    std::map<int, Rank> members;
    int id = -1;  ///< in the adopted manifest
    int newest_own_id = 0;

    Ranks ranks() const;
  };

  void identify(SessionId session, const Frame& frame);
  void note_sockets(Rank rank, const Frame& frame);
  std::map<std::uint64_t, Group> whole_groups() const;
  std::vector<std::pair<std::uint64_t, Group>> groups_in_order() const;
  void find_peers_of_sockets(Rank rank, const Process& process, std::vector<Lane>& lanes) const;
  void translate(const Process& process, Report& report) const;

  SessionId next_session_ = 0;
  std::map<SessionId, Rank> ranks_of_sessions_;
  std::set<SessionId> left_behind_;
  std::set<std::uint64_t> replaced_;  ///< the nonces of those processes
  std::map<Rank, Process> processes_;
  std::unordered_map<std::uint64_t, Rank> ranks_of_ends_;
  int world_size_ = 0;
  Duration period_ = 1s;
  bool is_stale_ = false;
  bool has_new_process_ = false;
  const Manifest* adopted_ = nullptr;
  std::map<std::uint64_t, Group> groups_;  ///< as of the last `adopt`
};

}  // namespace faultline::real
