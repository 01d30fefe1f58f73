// The parent of a real run's workers. It waits for all of them, tells each where its peers listen, and starts them
// on one clock. It then passes their reports to the detectors. For a recovery it aborts the job, replaces the
// processes that the policy names, and starts the job again.
#include "faultline/real/coordinator.hpp"

#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/real/wire/intervention.hpp"

namespace faultline::real {

using Kind = Frame::Kind;

Coordinator::Coordinator(const DescribedJob& described, Timeline& timeline, const ExecutionSettings& settings,
                         TelemetrySink& sink, std::string token, WorkerPool& pool)
    : described_(&described),
      pool_(pool),
      timeline_(timeline),
      settings_(settings),
      manifest_(job().manifest(settings.telemetry.period)),
      delivery_(settings.telemetry, settings.seed, sink),
      token_(std::move(token)),
      reference_(settings.seed),
      workers_(job().rank_count()),
      contacts_(job().rank_count()) {}

Address Coordinator::listen(const Address& address) {
  address_ = loop_->listen(address, [this](std::shared_ptr<Socket> socket) {
    Caller& caller = callers_.emplace_back(Caller{std::make_shared<FrameChannel>(std::move(socket))});
    caller.channel->start([this, &caller](const Frame& frame) { on_frame(caller, frame); },
                          [this, &caller](const std::string& fault) { on_close(caller, fault); });
  });
  return address_;
}

Outcome Coordinator::run() {
  loop_->on_interrupt([this](int) { outcome_.interrupted = is_over_ = true; });
  await_start(machine_time() + kLongestStart);
  loop_->run_until([this] { return is_over_; });
  // A probe's connection stays until its worker has ended, or it would warn that its analyzer is gone.
  for (const Caller& caller : callers_) {
    if (!caller.session) caller.channel->close();
  }

  outcome_.ran = origin_ ? std::min(now(), settings_.duration) : 0s;
  close_steps();
  outcome_.steps = statistics_of(earlier_steps_);
  if (described_->workload().train_steps > 0) outcome_.weights = reference_.weights();
  if (!reference_.weights().is_undisturbed) ++outcome_.wrong_results;
  const auto explains_wrong_results = [](const Injected& fault) {
    return fault.fault_class == FaultClass::kH2 && fault.first_effect;
  };
  if (outcome_.wrong_results > 0 && std::ranges::none_of(timeline_.injected(), explains_wrong_results)) {
    fail(fmt::format("{} calls gave a wrong result, and no injected fault explains that", outcome_.wrong_results));
  }
  return outcome_;
}

void Coordinator::await_start(Duration start_by) {
  if (origin_) return;
  if (pool_.any_failed()) fail("a worker could not start");
  if (machine_time() > start_by) {
    fail(fmt::format("only {} of {} ranks were ready after {}", ready_, job().rank_count(),
                     approximately(kLongestStart)));
  }
  loop_->at(machine_time() + 500ms, [this, start_by] { await_start(start_by); });
}

void Coordinator::on_frame(Caller& caller, const Frame& frame) {
  if (caller.is_aborted) return;
  if (!caller.has_greeted) {
    check_hello(frame, token_);
    caller.has_greeted = true;
  } else if (frame.kind == Kind::kFailure) {
    fail(frame.text);
  } else if (frame.kind == Kind::kContact) {
    introduce(caller, frame);
  } else if (caller.rank != kNoRank) {
    on_worker_frame(caller, frame);
  } else {
    if (!caller.session) caller.session = assembler_.open();
    if (assembler_.is_stale()) assembler_.adopt(manifest_);
    if (assembler_.take(*caller.session, frame, report_) && steps_) delivery_.receive(report_, now());
  }
}

void Coordinator::on_worker_frame(Caller& caller, const Frame& frame) {
  if (frame.kind == Kind::kReady) {
    if (++ready_ == std::ssize(job().members())) go();
  } else if (!steps_) {
    throw InputError("it began before the others");
  } else if (frame.kind == Kind::kReport) {
    decode(frame.words, manifest_, report_);
    delivery_.receive(report_, now());
  } else if (frame.kind == Kind::kStepEnd) {
    const Duration checkpoint = steps_->end_step(frame.word(0) - first_step_, frame.time(1));
    if (job().checkpoint) caller.channel->send({Kind::kStepEnd, {word_of(checkpoint)}});
  } else if (frame.kind == Kind::kEffect) {
    timeline_.note(frame.index(0, static_cast<int>(timeline_.injected().size())), frame.time(1));
  } else if (frame.kind == Kind::kWeights) {
    reference_.note(*described_, caller.rank, frame.word(0), frame.word(1));
  } else if (frame.kind == Kind::kWrongResult) {
    ++outcome_.wrong_results;
  }
}

void Coordinator::on_close(Caller& caller, const std::string& fault) {
  caller.is_gone = true;
  if (caller.rank == kNoRank || caller.is_aborted) return;
  const bool has_crashed = std::ranges::any_of(timeline_.injected(), [&](const Injected& injected) {
    return injected.fault_class == FaultClass::kH3 && injected.component == Component::kHost &&
           injected.first_effect && contains(injected.ranks, caller.rank);
  });
  if (has_crashed && fault.empty()) return;
  fail(fmt::format("rank {} is gone{}{}", caller.rank,
                   fault.empty() ? ", and no injected fault explains that" : ": ", fault));
}

void Coordinator::introduce(Caller& caller, const Frame& contact) {
  const Rank rank = contact.index(0, job().rank_count());
  if (workers_[rank] != nullptr) throw InputError("its rank is taken");
  caller.rank = rank;
  workers_[rank] = &caller;
  contacts_[rank] = contact;
  const Ranks members = job().members();
  if (std::ranges::any_of(members, [&](Rank member) { return workers_[member] == nullptr; })) return;
  // Survivors go on from the last step that all of them have ended.
  std::optional<std::uint64_t> steps;
  for (const Rank member : members) {
    if (const std::uint64_t word = contacts_[member].word(1); word > 0)
      steps = std::min(word - 1, steps.value_or(word));
  }
  first_step_ = steps.value_or(first_step_);
  for (const Rank member : members) {
    for (const Frame& each : contacts_) workers_[member]->channel->send(each);
    workers_[member]->channel->send({Kind::kResume, {first_step_}});
  }
}

void Coordinator::go() {
  const Duration time = machine_time();
  if (origin_) {
    settings_.supervisor->resume(now());
  } else {
    origin_ = time;
    loop_->at(time + settings_.duration, [this] { is_over_ = true; });
    schedule_tick();
  }
  steps_.emplace(static_cast<int>(job().members().size()), job().checkpoint, time - *origin_);
  for (const Rank member : job().members())
    workers_[member]->channel->send({Kind::kGo, {word_of(*origin_), word_of(time)}});
}

void Coordinator::close_steps() {
  if (steps_) earlier_steps_.insert(earlier_steps_.end(), steps_->log().begin(), steps_->log().end());
  steps_.reset();
}

void Coordinator::intervene(Intervention intervention) {
  const Duration time = now();
  const std::vector<Step>& log = steps_.value().log();
  for (std::size_t step = 1; step <= log.size(); ++step) step_numbers_.push_back(first_step_ + step);
  step_numbers_.resize(settings_.supervisor->halt(log, time) + 1);
  first_step_ = step_numbers_.back();
  close_steps();
  reference_.forget_open_steps();
  const Ranks members = job().members();
  // A process that has died unnoticed by the detector is noticed now.
  intervention.renewed =
      united(intervention.renewed, those_of(members, [&](Rank rank) { return workers_[rank]->is_gone; }));
  timeline_.cure(intervention, time);
  reshaped_ = described_->after(intervention.losses);
  described_ = reshaped_.get();
  manifest_ = job().manifest(settings_.telemetry.period);
  assembler_.adopt(manifest_);
  ready_ = 0;
  for (const Rank rank : members) {
    Caller* worker = std::exchange(workers_[rank], nullptr);
    worker->is_aborted = true;
    if (intervention.restarts || contains(intervention.renewed, rank) || !job().has(rank)) {
      pool_.stop(rank, intervention.hands_over && !worker->is_gone);
    } else {
      worker->channel->send(abort_frame(intervention, time));
    }
  }
  if (intervention.wait < settings_.duration)
    loop_->at(machine_time() + intervention.wait, [this] { pool_.start(*described_, job().members(), address_); });
}

void Coordinator::schedule_tick() {
  // Workers report on the period, and a tenth of one later their reports are in.
  const Duration period = settings_.telemetry.period;
  loop_->at(*origin_ + (now() / period + 1) * period + period / 10, [this] {
    delivery_.tick(now());
    if (settings_.supervisor != nullptr && steps_) {
      if (std::optional<Intervention> intervention = settings_.supervisor->decide(now()))
        intervene(std::move(*intervention));
    }
    schedule_tick();
  });
}

void Coordinator::fail(const std::string& why) {
  if (outcome_.failure.empty()) outcome_.failure = why;
  is_over_ = true;
}

}  // namespace faultline::real
