#include "faultline/real/worker/worker.hpp"

#include <csignal>
#include <cstdio>
#include <ctime>
#include <utility>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/core/workload/probe_profiles.hpp"
#include "faultline/faults/mismatch.hpp"
#include "faultline/real/training/trainer.hpp"
#include "faultline/real/wire/intervention.hpp"
#include "faultline/real/worker/call_queues.hpp"
#include "faultline/real/worker/uplink.hpp"

namespace faultline::real {
namespace {

using Kind = Frame::Kind;

/// Stops the whole process, and has the kernel wake it.
void stop_process_for(Duration time) {
  sigevent wake{};
  wake.sigev_notify = SIGEV_SIGNAL;
  wake.sigev_signo = SIGCONT;
  timer_t timer{};
  // It rings again and again, in case the first ring comes before the stop.
  const itimerspec when{.it_interval = {0, 10'000'000}, .it_value = {time / 1s, (time % 1s).count() | 1}};
  timer_create(CLOCK_MONOTONIC, &wake, &timer);
  timer_settime(timer, 0, &when, nullptr);
  raise(SIGSTOP);
  timer_delete(timer);
}

/// What a process keeps when the job is aborted.
struct Survivor {
  const Job* job;
  Timeline timeline;
  std::optional<std::uint64_t> steps;
};

/// One rank's program. Whenever it waits, the loop goes on moving messages and sending reports.
class Worker {
 public:
  Worker(const WorkerSettings& settings, Survivor& survivor, Rank rank, Loop& loop, Uplink& uplink)
      : job_(*survivor.job),
        rank_(rank),
        uplink_(uplink),
        survivor_(survivor),
        timeline_(survivor.timeline),
        windows_(settings.windows),
        probe_(make_probe(job_, rank, settings.telemetry, settings.seed)),
        context_{job_,
                 rank,
                 loop,
                 timeline_,
                 settings.bookings,
                 probe_,
                 uplink.own_host(),
                 settings.coordinator,
                 settings.token,
                 settings.telemetry.period},
        engine_(settings.make_engine(context_)),
        calls_(context_, *engine_, [this] { uplink_.send({Kind::kWrongResult}); }),
        effects_sent_(timeline_.injected().size()),
        next_gc_(job_.noise().time_to_gc_pause(rank, 0)) {
    if (!settings.flight_folder.empty()) probe_.start_flight_recorder();
    if (job_.workload().train_steps == 0) return;
    trainer_.emplace(job_, rank, settings.seed, [this](Group group, Op op, std::span<std::byte> buffer) {
      call(group, {{op, DataType::kFloat32, {buffer.size() / (op == Op::kAllToAll ? 2 : 1)}}}, false, buffer);
    });
  }

  void dump_if_stuck(const WorkerSettings& settings) try {
    if (condition_.dead || !probe_.has_stood_still(kPeriodsOfAHang * settings.telemetry.period, now())) return;
    write_flight_dump(settings.flight_folder, job_.manifest(settings.telemetry.period), probe_.full_report(now()),
                      *probe_.flight_recorder());
  } catch (const InputError& error) {
    std::fprintf(stderr, "faultline: warning: %s\n", error.what());
  }

  [[noreturn]] void run() {
    meet();
    follow_condition();
    schedule_report();
    while (true) {
      timeline_.note_effect(rank_, Site::kInput, now());
      sleep(condition_.input_delay);
      run_step(job_.program_of(rank_));
      if (trainer_) train();
      end_step();
    }
  }

 private:
  Duration now() const { return context_.now(); }

  void run_step(const Program& program) {
    const auto run = [&](std::size_t index) {
      std::visit([this](const auto& next) { execute(next); }, program[index]);
    };
    for (std::size_t index = 0; index < program.size(); ++index) {
      if (condition_.mismatches && can_race(program, index) && timeline_.take_reordering(rank_, now())) {
        run(index + 1);
        run(index++);
      } else {
        run(index);
      }
    }
  }

  void meet() {
    uplink_.send({Kind::kCard,
                  {static_cast<std::uint64_t>(rank_), survivor_.steps ? *survivor_.steps + 1 : 0},
                  engine_->card()});
    std::vector<std::string> cards(job_.ranks());
    for (std::string& card : cards) card = uplink_.receive().text;
    step_ = uplink_.receive().word(0);
    survivor_.steps = step_;
    if (trainer_ && trained_steps() > 0 && !windows_.get(trained_steps(), trainer_->model()))
      throw BackendError("no peer has the weights that this rank must go on from");
    engine_->meet(cards);
    uplink_.send({Kind::kReady});
    // On the coordinator's machine all share its origin exactly; elsewhere the clock is another.
    const Frame go = uplink_.receive();
    const Duration ahead = machine_time() - go.time(1);
    context_.origin = go.time(0) + (ahead >= 0s && ahead < 2s ? 0s : ahead);
    probe_.begin_phase(Phase::kCompilation, 0s);
    probe_.begin_host_work(now());
    if (trainer_) windows_.expose(rank_, trained_steps(), trainer_->model());
    engine_->mark_phase(Phase::kTraining);
  }

  std::uint64_t trained_steps() const { return std::min<std::uint64_t>(step_, job_.workload().train_steps); }

  void train() {
    if (std::cmp_less(step_, job_.workload().train_steps)) {
      trainer_->train(step_);
      windows_.expose(rank_, step_ + 1, trainer_->model());
      uplink_.send({Kind::kWeights, {step_ + 1, trainer_->model().digest()}});
    } else {
      // The same calls as before, so that the job's routine does not change.
      SmallModel kept = trainer_->model();
      trainer_->train(step_);
      trainer_->model() = std::move(kept);
    }
    call(Group::kWorld, {kBarrier}, false);
  }

  void wait_until(const std::function<bool()>& done) {
    while (true) {
      uplink_.wait_until([&] { return condition_.dead || done(); });
      if (!condition_.dead) return;
      crash();
    }
  }

  void sleep(Duration time) {
    if (time == 0s) return;
    bool is_over = false;
    context_.at(now() + time, [&] { is_over = true; });
    wait_until([&] { return is_over; });
  }

  void execute(const Compute& compute) {
    const Noise& noise = job_.noise();
    if (now() >= next_gc_) {
      sleep(noise.gc_pause());
      next_gc_ = now() + noise.time_to_gc_pause(rank_, ++gc_pauses_);
    }
    timeline_.note_effect(rank_, Site::kCompute, now());
    bool is_done = false;
    probe_.begin_compute(now());
    engine_->compute(scaled(compute.time, noise.pace(rank_, step_, compute) * condition_.compute_factor),
                     [&] { is_done = true; });
    wait_until([&] { return is_done; });
    probe_.begin_host_work(now());
  }

  void execute(const Collective& collective) { call(collective.group, {collective.signature}, collective.async); }
  void execute(const Exchange& exchange) { call(exchange.group, job_.call_of(rank_, exchange), false); }

  void execute(const Wait& wait) {
    if (job_.communicator_of(rank_, wait.group) == Job::kNoCommunicator) return;
    probe_.begin_waiting(calls_.slot(wait.group), now());
    wait_until([&] { return calls_.unfinished(wait.group) <= wait.unfinished; });
    probe_.begin_host_work(now());
  }

  void execute(const Stretch& stretch) {
    for (int i = 0; i < stretch.count; ++i) {
      execute(stretch.compute);
      execute(stretch.collective);
    }
  }

  void call(Group group, const Call& intended, bool async, std::span<std::byte> data = {}) {
    if (job_.communicator_of(rank_, group) == Job::kNoCommunicator) return;
    if (condition_.stalled) timeline_.note_effect(rank_, Site::kStall, now());
    wait_until([&] { return !condition_.stalled; });
    const bool halts = condition_.gpu_hangs;
    if (halts) timeline_.note_effect(rank_, Site::kGpuHang, now());
    // A mismatch is of the scenario's own calls.
    const bool is_collective = intended.signature.op != Op::kSendRecv && data.empty();
    if (const auto mismatch = is_collective ? timeline_.take_mismatch(rank_, now()) : std::nullopt) {
      for (const Signature& wrong : mismatched_calls(intended.signature, *mismatch))
        calls_.issue(group, {wrong}, halts);
      send_effects();
    } else {
      calls_.issue(group, intended, halts, data);
    }
    if (!async || halts) execute(Wait{group});
  }

  void end_step() {
    probe_.end_step(now());
    engine_->mark_step();
    uplink_.send({Kind::kStepEnd, {step_++, word_of(now())}});
    survivor_.steps = step_;
    const Duration checkpoint = job_.workload().checkpoint ? uplink_.receive().time(0) : 0s;
    if (checkpoint == 0s) return;
    if (trainer_) windows_.save_checkpoint(rank_, trained_steps(), trainer_->model());
    probe_.begin_phase(Phase::kCheckpoint, now());
    engine_->mark_phase(Phase::kCheckpoint);
    sleep(checkpoint);
    engine_->mark_phase(Phase::kTraining);
    probe_.begin_host_work(now());
  }

  void follow_condition() {
    const Duration time = now();
    const bool gpu_hung = condition_.gpu_hangs;
    condition_ = timeline_.condition(rank_, time);
    if (gpu_hung && !condition_.gpu_hangs) {
      calls_.forget_halts();
      engine_->resume();
    }
    for (const Transport transport : kTransports) {
      PortState& port = ports_[static_cast<std::size_t>(transport)];
      port.set_up(!condition_.port(transport).shows_down);
      probe_.set_port(transport, port);
    }
    const Duration next = timeline_.next_change(rank_, time);
    if (next != kNever) context_.at(next, [this] { follow_condition(); });
  }

  void crash() {
    timeline_.note_effect(rank_, Site::kCrash, now());
    send_effects();
    uplink_.flush();
    Duration revival = now();
    while (revival != kNever && timeline_.condition(rank_, revival).dead)
      revival = timeline_.next_change(rank_, revival);

    if (engine_->freeze(true)) {
      uplink_.wait_until([&] { return !condition_.dead; });
      engine_->freeze(false);
    } else if (revival == kNever) {
      raise(SIGKILL);
    } else {
      stop_process_for(std::max(revival - now(), Duration{}));
      uplink_.wait_until([&] { return !condition_.dead; });
    }
  }

  void schedule_report() {
    const Duration period = context_.report_period;
    context_.at((now() / period + 1) * period, [this] {
      send_effects();
      if (!condition_.dead && engine_->prepare_report()) {
        Frame frame{Kind::kReport};
        encode(probe_.report(now()), frame.words);
        uplink_.send(frame);
      }
      probe_.begin_period();
      schedule_report();
    });
  }

  /// To the coordinator, which scores the run. Detectors never see these frames.
  void send_effects() {
    for (std::size_t fault = 0; fault < effects_sent_.size(); ++fault) {
      const std::optional<Duration>& effect = timeline_.injected()[fault].first_effect;
      if (!effect || effects_sent_[fault]) continue;
      effects_sent_[fault] = true;
      uplink_.send({Kind::kEffect, {fault, word_of(*effect)}});
    }
  }

  const Job& job_;
  Rank rank_;
  Uplink& uplink_;
  Survivor& survivor_;
  Timeline& timeline_;
  StateWindows& windows_;
  Probe probe_;
  RankContext context_;
  std::unique_ptr<Engine> engine_;
  CallQueues calls_;
  std::optional<Trainer> trainer_;
  Condition condition_;
  std::array<PortState, 2> ports_;
  std::vector<bool> effects_sent_;
  std::uint64_t step_ = 0;
  std::uint64_t gc_pauses_ = 0;
  Duration next_gc_;
};

/// Until the run is over. Throws Aborted, and by then the engine and its communicators are gone.
bool take_part(const WorkerSettings& settings, Survivor& survivor, Rank rank) {
  const std::unique_ptr<Loop> loop = Loop::make();
  std::optional<Uplink> uplink;
  std::optional<Worker> worker;
  try {
    uplink.emplace(*loop, settings.coordinator, settings.token);
    try {
      worker.emplace(settings, survivor, rank, *loop, *uplink).run();
    } catch (const RunIsOver&) {
      if (worker) worker->dump_if_stuck(settings);
    }
    return true;
  } catch (const RunIsOver&) {
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "faultline: rank %d: %s\n", rank, error.what());
    // The loop must not run again, as its timers refer to a program that has been unwound. A short frame on an
    // idle socket is written at once.
    if (uplink) uplink->send({Kind::kFailure, {}, error.what()});
    return false;
  }
}

}  // namespace

bool run_worker(const WorkerSettings& settings, Rank rank) {
  Survivor survivor{&settings.job, settings.timeline};
  std::unique_ptr<Job> reshaped;
  while (true) {
    try {
      return take_part(settings, survivor, rank);
    } catch (const Aborted& aborted) {
      const Intervention intervention = intervention_in(aborted.order, settings.job.ranks());
      survivor.timeline.cure(intervention, aborted.order.time(0));
      reshaped = settings.job.after(intervention.losses);
      survivor.job = reshaped.get();
    }
  }
}

}  // namespace faultline::real
