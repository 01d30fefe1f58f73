#pragma once

#include <list>

#include "faultline/real/execute.hpp"
#include "faultline/real/training/reference_model.hpp"
#include "faultline/real/watch/assembler.hpp"
#include "faultline/real/wire/channel.hpp"
#include "faultline/real/worker_pool.hpp"

namespace faultline::real {

/// The process beside a real run's workers: it introduces them, starts them together, and takes their telemetry.
class Coordinator {
 public:
  static constexpr Duration kLongestStart = 2min;

  Coordinator(const DescribedJob& described, Timeline& timeline, const ExecutionSettings& settings,
              TelemetrySink& sink, std::string token, WorkerPool& pool);

  Address listen(const Address& address);

  /// Until the duration is over, Ctrl-C is pressed or a worker breaks. Then it hangs up on all.
  Outcome run();

 private:
  /// A worker, or the NCCL plugin in one.
  struct Caller {
    std::shared_ptr<FrameChannel> channel;
    bool has_greeted = false;
    bool is_aborted = false;  ///< what it still sends is of a job that is no more
    bool is_gone = false;
    Rank rank = kNoRank;
    std::optional<Assembler::SessionId> session;
  };

  Duration now() const { return machine_time() - origin_.value(); }
  void on_frame(Caller& caller, const Frame& frame);
  void on_worker_frame(Caller& caller, const Frame& frame);
  void on_close(Caller& caller, const std::string& fault);
  void introduce(Caller& caller, const Frame& contact);
  void go();
  void schedule_tick();
  void await_start(Duration start_by);
  void intervene(Intervention intervention);
  void close_steps();
  void fail(const std::string& why);

  const Job& job() const { return described_->job(); }

  std::unique_ptr<DescribedJob> reshaped_;
  const DescribedJob* described_;
  WorkerPool& pool_;
  Timeline& timeline_;
  ExecutionSettings settings_;
  Manifest manifest_;
  Delivery delivery_;
  std::string token_;
  Address address_;
  std::optional<StepLog> steps_;  ///< while the job runs
  std::vector<Step> earlier_steps_;
  std::uint64_t first_step_ = 0;
  /// The ranks' count of steps, by the supervisor's. Survivors may have ended a step that a lost rank has not.
  std::vector<std::uint64_t> step_numbers_{0};
  ReferenceModel reference_;
  Assembler assembler_;
  std::unique_ptr<Loop> loop_ = Loop::make();
  std::list<Caller> callers_;
  std::vector<Caller*> workers_;
  std::vector<Frame> contacts_;
  int ready_ = 0;
  std::optional<Duration> origin_;
  Report report_;
  Outcome outcome_;
  bool is_over_ = false;
};

}  // namespace faultline::real
