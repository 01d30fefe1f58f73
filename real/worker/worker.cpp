// One rank of a job of our own on a real backend. The interpreter walks the rank's program, and an Engine does the
// computing and communicating. All of it runs on one event loop, so that reports go on while the program waits or
// stalls. A recovery unwinds the program and starts it again with new communicators.
#include "faultline/real/worker/worker.hpp"

#include <csignal>
#include <cstdio>
#include <ctime>
#include <utility>

#include "faultline/core/error.hpp"
#include "faultline/core/job/probe_profiles.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/faults/interpreter.hpp"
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
  const DescribedJob* job;
  Timeline timeline;
  std::optional<std::uint64_t> steps;
};

/// The machine on which the interpreter runs one rank's program in a real process. Whenever it waits, the loop
/// goes on moving messages and sending reports.
class Worker {
 public:
  Worker(const WorkerSettings& settings, Survivor& survivor, Rank rank, Loop& loop, Uplink& uplink)
      : job_(survivor.job->job()),
        train_steps_(survivor.job->workload().train_steps),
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
                 settings.reservations,
                 probe_,
                 uplink.own_host(),
                 settings.coordinator,
                 settings.token,
                 settings.telemetry.period},
        engine_(settings.make_engine(context_)),
        calls_(context_, *engine_,
               [this](bool results_are_right) {
                 ++changes_;
                 if (!results_are_right) uplink_.send({Kind::kWrongResult});
               }),
        effects_sent_(timeline_.injected().size()) {
    interpreter_.start(rank, state_);
    if (!settings.flight_folder.empty()) probe_.start_flight_recorder();
    if (train_steps_ == 0) return;
    trainer_.emplace(*survivor.job, rank, settings.seed, [this](Group group, Op op, std::span<std::byte> buffer) {
      call_for_training(group, {op, DataType::kFloat32, {buffer.size() / (op == Op::kAllToAll ? 2 : 1)}}, buffer);
    });
  }

  void dump_if_stuck(const WorkerSettings& settings) try {
    if (state_.condition.dead || state_.has_failed ||
        !probe_.has_stood_still(kPeriodsOfAHang * settings.telemetry.period, now()))
      return;
    write_flight_dump(settings.flight_folder, job_.manifest(settings.telemetry.period), probe_.full_report(now()),
                      *probe_.flight_recorder());
  } catch (const InputError& error) {
    std::fprintf(stderr, "faultline: warning: %s\n", error.what());
  }

  [[noreturn]] void run() {
    join_job();
    follow_condition();
    schedule_report();
    while (true) {
      interpreter_.advance(rank_, state_);
      wait_until([this, seen = changes_] { return changes_ != seen; });
    }
  }

 private:
  Duration now() const { return context_.now(); }

  // What the interpreter needs of a machine.
  friend class Interpreter<Worker, RankState>;
  Duration now(Rank /*rank*/) const { return now(); }
  Probe& probe(Rank /*rank*/) { return probe_; }
  Call call_of(Rank rank, const Exchange& exchange) const { return job_.call_of(rank, exchange); }
  bool is_in(Rank rank, int slot) const { return job_.communicator_of(rank, slot) != Job::kNone; }
  int unfinished(Rank /*rank*/, int slot) const { return calls_.unfinished(slot); }
  int place_in_probe(Rank /*rank*/, int slot) const { return calls_.place_in_probe(slot); }
  static void interrupt_compute(Rank /*rank*/, RankState& /*state*/) {}

  void issue(Rank /*rank*/, int slot, const IssuedCall& call) {
    send_effects();
    calls_.issue(slot, call.call, call.uneven, call.halts_midway);
  }

  bool sleep(Rank /*rank*/, RankState& /*state*/, Duration time) {
    if (time == 0s) return true;
    const Phase phase = probe_.state().phase;
    if (phase != Phase::kTraining) engine_->mark_phase(phase);
    bool is_over = false;
    context_.at(now() + time, [&] { is_over = true; });
    wait_until([&] { return is_over; });
    if (phase != Phase::kTraining) engine_->mark_phase(Phase::kTraining);
    return true;
  }

  bool compute(Rank /*rank*/, RankState& /*state*/, Duration time) {
    bool is_done = false;
    engine_->compute(time, [&] { is_done = true; });
    wait_until([&] { return is_done; });
    return true;
  }

  Duration end_step(Rank /*rank*/, const RankState& state) {
    if (trainer_) train();
    probe_.end_step(now());
    engine_->mark_step();
    uplink_.send({Kind::kStepEnd, {state.step, word_of(now())}});
    survivor_.steps = state.step + 1;
    const Duration checkpoint = job_.checkpoint ? uplink_.receive().time(0) : 0s;
    if (checkpoint > 0s && trainer_)
      windows_.save_checkpoint(rank_, std::min<std::uint64_t>(state.step + 1, train_steps_), trainer_->model());
    return checkpoint;
  }

  void join_job() {
    uplink_.send({Kind::kContact,
                  {static_cast<std::uint64_t>(rank_), survivor_.steps ? *survivor_.steps + 1 : 0},
                  engine_->contact()});
    std::vector<std::string> contacts(job_.rank_count());
    for (std::string& contact : contacts) contact = uplink_.receive().text;
    state_.step = uplink_.receive().word(0);
    survivor_.steps = state_.step;
    if (trainer_ && trained_steps() > 0 && !windows_.get(trained_steps(), trainer_->model()))
      throw BackendError("no peer has the weights that this rank must go on from");
    engine_->connect_to_peers(contacts);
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

  std::uint64_t trained_steps() const { return std::min<std::uint64_t>(state_.step, train_steps_); }

  void train() {
    if (std::cmp_less(state_.step, train_steps_)) {
      trainer_->train(state_.step);
      windows_.expose(rank_, state_.step + 1, trainer_->model());
      uplink_.send({Kind::kWeights, {state_.step + 1, trainer_->model().digest()}});
    } else {
      // The same calls as before, so that the job's pattern does not change.
      SmallModel kept = trainer_->model();
      trainer_->train(state_.step);
      trainer_->model() = std::move(kept);
    }
    call_for_training(Group::kWorld, kBarrier);
  }

  void wait_until(const std::function<bool()>& done) {
    while (true) {
      uplink_.wait_until([&] { return state_.condition.dead || done(); });
      if (!state_.condition.dead) return;
      crash();
    }
  }

  /// The small model's calls meet a stall and a hung GPU as the program's do, but no mismatch.
  void call_for_training(Group group, const Signature& signature, std::span<std::byte> data = {}) {
    const std::vector<int> ids = job_.communicators_of(rank_);
    const auto id = std::ranges::find(
        ids, name_of(group), [&](int each) -> std::string_view { return job_.communicators[each].label; });
    if (id == ids.end()) return;
    const int slot = job_.slot_of(rank_, *id);
    if (state_.condition.stalled) timeline_.note_effect(rank_, Site::kStall, now());
    wait_until([&] { return !state_.condition.stalled; });
    if (state_.condition.gpu_hangs) timeline_.note_effect(rank_, Site::kGpuHang, now());
    calls_.issue(slot, {signature}, Collective::kEven, state_.condition.gpu_hangs, data);
    probe_.begin_waiting(calls_.place_in_probe(slot), now());
    wait_until([&] { return calls_.unfinished(slot) == 0; });
    probe_.begin_host_work(now());
  }

  void follow_condition() {
    const Duration time = now();
    ++changes_;
    const bool gpu_hung = state_.condition.gpu_hangs;
    state_.condition = timeline_.condition(rank_, time);
    if (gpu_hung && !state_.condition.gpu_hangs) {
      state_.gpu_stopped = false;
      calls_.forget_halts();
      engine_->resume();
    }
    for (const Transport transport : kTransports) {
      PortState& port = ports_[static_cast<std::size_t>(transport)];
      port.set_up(!state_.condition.port(transport).shows_down);
      probe_.set_port(transport, port);
    }
    probe_.set_pcie_percent(static_cast<int>(100 * state_.condition.pcie_share));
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
      uplink_.wait_until([&] { return !state_.condition.dead; });
      engine_->freeze(false);
    } else if (revival == kNever) {
      raise(SIGKILL);
    } else {
      stop_process_for(std::max(revival - now(), Duration{}));
      uplink_.wait_until([&] { return !state_.condition.dead; });
    }
  }

  /// Where ranks are threads of one process, this one only stops.
  void end_process() {
    uplink_.flush();
    if (!engine_->freeze(true)) raise(SIGKILL);
  }

  void schedule_report() {
    const Duration period = context_.report_period;
    context_.at((now() / period + 1) * period, [this] {
      send_effects();
      if (!state_.condition.dead && engine_->prepare_report()) {
        Frame frame{Kind::kReport};
        encode(probe_.report(now()), frame.words);
        uplink_.send(frame);
      }
      probe_.begin_period();
      if (state_.has_failed) return end_process();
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
  int train_steps_;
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
  std::array<PortState, 2> ports_;
  std::vector<bool> effects_sent_;
  Interpreter<Worker, RankState> interpreter_{job_, timeline_, *this};
  RankState state_;
  std::uint64_t changes_ = 0;  ///< calls that have ended, and changes of its condition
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
  std::unique_ptr<DescribedJob> reshaped;
  while (true) {
    try {
      return take_part(settings, survivor, rank);
    } catch (const Aborted& aborted) {
      const Intervention intervention = intervention_in(aborted.order, settings.job.job().rank_count());
      survivor.timeline.cure(intervention, aborted.order.time(0));
      reshaped = settings.job.after(intervention.losses);
      survivor.job = reshaped.get();
    }
  }
}

}  // namespace faultline::real
