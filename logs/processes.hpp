#pragma once

#include "faultline/logs/job_log.hpp"

namespace faultline::logs {

/// Who is who. Each tool names a process in its own way: by its rank, its place in a group or on its host, its
/// process id, or its launcher's task. This joins them.
class Processes {
 public:
  struct Process {
    std::string host;
    std::int64_t pid = -1;
    std::int64_t local_rank = -1;
    std::int64_t bus = -1;
    bool has_log = false;  ///< if it had printed an error, we would have seen it
  };

  /// Gives each fact its rank and its host, where they can be told. The job has at least `least_size` ranks.
  Processes(JobLog& log, int least_size);

  int size() const { return static_cast<int>(processes_.size()); }
  const Process& operator[](Rank rank) const { return processes_[rank]; }
  Ranks all() const { return all_ranks(size()); }
  Ranks on_host(const std::string& host) const { return by_host_.contains(host) ? by_host_.at(host) : Ranks{}; }
  Ranks on_hosts(const std::vector<std::string>& sorted_hosts) const;

  /// Every rank is known to be on another host.
  bool is_outside_job(const std::string& host) const;

  Rank find(const std::string& host, std::int64_t pid) const;

  /// The name for an address, or else the same.
  std::string host_at(const std::string& address) const;

  /// Old releases print no global rank, and the places that they print are not all in the default group.
  bool has_unplaced_ranks() const { return has_unplaced_ranks_; }

 private:
  void find_size(int least_size);
  void note(const Fact& fact);
  void name_streams();
  void rank_streams();
  void fill_hosts();
  Rank rank_of(const Fact& fact) const;
  void take_places_as_ranks();
  void find_logs();

  JobLog& log_;
  std::vector<Process> processes_;
  std::multimap<std::int64_t, Rank> by_pid_;
  std::map<std::string, Ranks> by_host_;
  std::map<std::string, std::string> addresses_;
  std::vector<Rank> stream_ranks_;  ///< for a stream of one rank
  std::map<std::int64_t, Rank> task_ranks_;
  int per_host_ = 0;
  bool has_unplaced_ranks_ = false;
};

}  // namespace faultline::logs
