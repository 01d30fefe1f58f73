#pragma once

#include "faultline/real/watch/job_feed.hpp"
#include "faultline/real/watch/web_server.hpp"
#include "faultline/runner/run/run.hpp"

namespace faultline {

/// A watch's jobs at one moment: those that run, and those that have lately ended.
struct ClusterView {
  struct Job {
    int number = 0;  ///< of its report; 0 until all ranks have called
    std::string name;
    real::JobFeed::State state{};
    int ranks = 0;
    int ranks_heard = 0;
    std::uint64_t steps = 0;
    WallTime started_at;
    const Manifest* manifest = nullptr;
    std::vector<const Diagnosis*> open;
    std::map<FaultClass, int> raised;  ///< by their first class
  };

  std::vector<Job> jobs;
  std::map<FaultClass, int>
      incidents;  ///< since the watch began, by the class with which each ceased to be a suspicion
  int connections = 0;
  std::uint64_t refusals = 0;
  std::uint64_t reports = 0;
};

/// What a watch's owner does with its findings. Reports count from 1, and a job that is soon restarted keeps its
/// own.
class WatchOutput {
 public:
  virtual ~WatchOutput() = default;

  virtual void on_event(const DiagnosisEvent& event) = 0;
  virtual void on_notice(const std::string& notice) = 0;
  virtual std::string remark_on(const Diagnosis& diagnosis, const real::JobName& job) = 0;
  virtual void each_second() = 0;

  /// Returns where to record the job, if at all.
  virtual std::optional<std::string> on_job(int number) = 0;
  /// After each change of a diagnosis and at a job's end. The last one of a job is final.
  virtual void on_result(int number, const std::function<RunResult()>& result, bool is_final) = 0;

  virtual std::string metrics_of(const ClusterView& cluster) = 0;
  virtual std::string page_of(const ClusterView& cluster) = 0;
  virtual std::string page_of(const RunResult& job) = 0;
};

struct WatchOptions {
  real::Address address;
  real::Address metrics;
  std::string token;
  DetectorChoice detector;
};

/// Analyses the live jobs whose probes call this address, until SIGINT or SIGTERM. Throws InputError.
void watch(const WatchOptions& options, WatchOutput& output);

}  // namespace faultline
