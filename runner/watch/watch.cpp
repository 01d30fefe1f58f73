#include "faultline/runner/watch/watch.hpp"

#include <list>
#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/real/watch/server.hpp"
#include "faultline/runner/run/live/live_job.hpp"

namespace faultline {
namespace {

// A job that has ended stays for its restart, its page and its metrics. That is always the latest, and all for
// this long; the others while they are within both bounds.
constexpr Duration kShortestStay = 1min;
constexpr int kMostEndedJobs = 200;
constexpr int kMostEndedRanks = 4096;

// A job's diagnoses are then no longer news, though nothing has cleared them.
constexpr Duration kOpenAfterEnd = 5min;

constexpr std::size_t kMostJobs = 10'000;

/// What all of a watch's jobs share.
struct WatchState {
  WatchOutput& output;
  real::Loop& loop;
  DetectorChoice detector;
  int reports = 0;
  std::size_t events = 0;
  std::map<FaultClass, int> incidents;
};

class WatchedJob final : public real::JobListener {
 public:
  WatchedJob(WatchState& watch, std::string name)
      : watch_(watch), scenario_{.name = std::move(name), .detectors = {watch.detector}} {}
  WatchedJob(const WatchedJob&) = delete;
  WatchedJob& operator=(const WatchedJob&) = delete;
  ~WatchedJob() override { feed_->stop(); }

  const std::string& name() const { return scenario_.name; }
  const std::shared_ptr<real::JobFeed>& feed() const { return feed_; }
  int number() const { return number_; }
  int ranks() const { return live_ ? live_->manifest().rank_count() : 0; }
  Duration idle_for(Duration now) const { return now - busy_at_; }

  RunResult result() const { return observers_->result(live_->outcome(), nullptr); }

  void look(Duration now) {
    if (feed_->has_callers() || feed_->is_watching()) busy_at_ = now;
    if (std::exchange(has_changed_, false)) store(false);
  }

  ClusterView::Job view(Duration now) const {
    using State = real::JobFeed::State;
    const bool is_gone = !feed_->has_callers() && !feed_->is_watching() && feed_->state() != State::kSilent;
    ClusterView::Job job{number_,
                         name(),
                         is_gone ? State::kEnded : feed_->state(),
                         feed_->world_size(),
                         feed_->ranks_heard(),
                         0,
                         started_at_,
                         nullptr,
                         {},
                         raised_};
    if (!live_) return job;
    job.steps = live_->steps();
    job.manifest = &live_->manifest();
    for (const Diagnosis& diagnosis : live_->diagnoses()) {
      if (!diagnosis.cleared_at && idle_for(now) < kOpenAfterEnd) job.open.push_back(&diagnosis);
    }
    return job;
  }

  /// With `is_over`, nothing more will be heard of it, so what is open is cleared.
  void close(bool is_over) {
    if (!live_) return;
    observers_->fanout().end_epoch();
    store(true);
    for (std::size_t i = 0; is_over && i < live_->diagnoses().size(); ++i) {
      Diagnosis diagnosis = live_->diagnoses()[i];
      if (!std::exchange(diagnosis.cleared_at, busy_at_ - *live_->origin()))
        tell({DiagnosisEvent::Kind::kCleared, i, diagnosis, live_->manifest(), live_->name()});
    }
  }

  void on_name(const real::JobName& name) override {
    if (!live_) begin_analysis();
    live_->on_name({.name = scenario_.name, .slurm_job = name.slurm_job, .attempt = name.attempt});
  }

  void on_job(const Manifest& manifest, Duration now) override {
    live_->on_job(manifest, now);
    announce(manifest);
  }

  void on_new_manifest(const Manifest& manifest, Duration now) override {
    const bool has_more = manifest.communicators.size() > live_->manifest().communicators.size();
    live_->on_new_manifest(manifest, now);
    if (has_more) announce(manifest);
  }

  void on_stack(Rank rank, real::StackKind kind, const std::string& frames) override {
    live_->on_stack(rank, kind, frames);
  }
  void on_job_end() override { has_changed_ = true; }
  void on_notice(const std::string& notice) override { watch_.output.on_notice(name() + ": " + notice); }
  std::string settled_hang() const override { return live_->settled_hang(); }
  void receive(const Report& report, Duration now) override { live_->receive(report, now); }
  void tick(Duration now) override { live_->tick(now); }

 private:
  void begin_analysis() {
    number_ = ++watch_.reports;
    const auto notice = [this](const std::string& text) { on_notice(text); };
    options_ = {.backend = "torch",
                .record_to = watch_.output.on_job(number_),
                .on_warning = notice,
                .keeps_timeline = true,
                .script = {.on_event = [this](const DiagnosisEvent& event) { tell(event); },
                           .remark_on =
                               [this](const Diagnosis& diagnosis) {
                                 return watch_.output.remark_on(diagnosis, live_->name());
                               },
                           .on_notice = notice}};
    live_.emplace(scenario_, options_, observers_.emplace(scenario_, options_).fanout());
  }

  void announce(const Manifest& manifest) {
    on_notice(fmt::format("watching {} ranks in {} communicators", manifest.ranks.size(),
                          manifest.communicators.size()));
  }

  void tell(DiagnosisEvent event) {
    has_changed_ = true;
    if (event.kind == DiagnosisEvent::Kind::kRaised) ++raised_[event.diagnosis.fault_class];
    if (event.diagnosis.action != Action::kWait && incidents_.insert(event.id).second)
      ++watch_.incidents[event.diagnosis.fault_class];
    // Ids count through all jobs.
    while (ids_.size() <= event.id) ids_.push_back(watch_.events++);
    event.id = ids_[event.id];
    watch_.output.on_event(event);
  }

  void store(bool is_final) {
    watch_.output.on_result(
        number_, [this] { return result(); }, is_final);
  }

  WatchState& watch_;
  Scenario scenario_;
  RunOptions options_;
  std::optional<Observers> observers_;
  std::optional<LiveJob> live_;
  std::shared_ptr<real::JobFeed> feed_ = real::JobFeed::start(watch_.loop, *this);
  WallTime started_at_ = std::chrono::system_clock::now();
  Duration busy_at_ = machine_time();
  int number_ = 0;
  std::vector<std::size_t> ids_;
  std::set<std::size_t> incidents_;
  std::map<FaultClass, int> raised_;
  bool has_changed_ = false;
};

class Watcher {
 public:
  Watcher(const WatchOptions& options, WatchOutput& output) : options_(options), output_(output) {}

  void run() {
    real::allow_many_connections();
    bool is_over = false;
    loop_->on_interrupt([&](int) { is_over = true; });
    const std::string site = to_string(real::serve_pages(*loop_, options_.metrics, options_.token,
                                                         [this](std::string_view path) { return page_at(path); }));
    output_.on_notice(
        fmt::format("listening on {}, with metrics at http://{}/metrics and a live page at http://{}/",
                    to_string(server_.listen(options_.address)), site, site));
    look_after_jobs();
    loop_->run_until([&] { return is_over; });
    for (WatchedJob& job : jobs_) job.close(false);
  }

 private:
  /// A new launch under a known name is that job's restart, unless the job still runs.
  std::shared_ptr<real::JobFeed> feed_for(const real::JobName& name) {
    const WatchedJob* idle = nullptr;
    std::set<std::string> taken;
    for (const WatchedJob& job : jobs_) {
      if (job.feed()->name().name != name.name) continue;
      taken.insert(job.name());
      if (job.feed()->state() == real::JobFeed::State::kStopped && !job.feed()->has_callers()) continue;
      if (job.feed()->name().launch == name.launch) return job.feed();
      if (idle == nullptr && !job.feed()->has_callers()) idle = &job;
    }
    if (idle != nullptr) return idle->feed();
    if (jobs_.size() >= kMostJobs)
      throw InputError(fmt::format("this watch has {} jobs, which is its limit", kMostJobs));
    std::string free = name.name;
    for (int number = 2; taken.contains(free); ++number) free = fmt::format("{} ({})", name.name, number);
    return jobs_.emplace_back(state_, free).feed();
  }

  void look_after_jobs() {
    const Duration now = machine_time();
    std::vector<const WatchedJob*> ended;
    for (WatchedJob& job : jobs_) {
      job.look(now);
      if (job.idle_for(now) > 0s) ended.push_back(&job);
    }
    std::ranges::sort(ended, {}, [&](const WatchedJob* job) { return job->idle_for(now); });
    std::set<const WatchedJob*> leaving;
    int kept = 0;
    int ranks = 0;
    for (const WatchedJob* job : ended) {
      ranks += job->ranks();
      kept += job->number() > 0 ? 1 : 0;
      const bool has_room =
          job->number() > 0 && (kept == 1 || (kept <= kMostEndedJobs && ranks <= kMostEndedRanks));
      if (!has_room && job->idle_for(now) > kShortestStay) leaving.insert(job);
    }
    jobs_.remove_if([&](WatchedJob& job) {
      if (leaving.contains(&job)) job.close(true);
      return leaving.contains(&job);
    });
    output_.each_second();
    loop_->at(now + 1s, [this] { look_after_jobs(); });
  }

  std::optional<real::WebPage> page_at(std::string_view path) const {
    if (path == "/metrics") return real::WebPage{output_.metrics_of(view()), false};
    if (path == "/") return real::WebPage{output_.page_of(view()), true, true};
    for (const WatchedJob& job : jobs_) {
      if (job.number() > 0 && path == fmt::format("/job-{}", job.number()))
        return real::WebPage{output_.page_of(job.result()), true, job.feed()->has_callers()};
    }
    return std::nullopt;
  }

  ClusterView view() const {
    ClusterView cluster{{}, state_.incidents, server_.connections(), server_.refusals(), server_.reports()};
    for (const WatchedJob& job : jobs_) cluster.jobs.push_back(job.view(machine_time()));
    return cluster;
  }

  const WatchOptions& options_;
  WatchOutput& output_;
  std::unique_ptr<real::Loop> loop_ = real::Loop::make();
  WatchState state_{output_, *loop_, options_.detector};
  std::list<WatchedJob> jobs_;
  real::ProbeServer server_{*loop_,
                            options_.token,
                            {[this](const real::JobName& name) { return feed_for(name); },
                             [this](const std::string& notice) { output_.on_notice(notice); }}};
};

}  // namespace

void watch(const WatchOptions& options, WatchOutput& output) {
  real::require_token_beyond_loopback(options.address, options.token);
  Watcher(options, output).run();
}

}  // namespace faultline
