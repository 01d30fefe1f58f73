// The torch backend: a user's own PyTorch job, with the probe loaded into each rank through PYTHONPATH. One event
// loop here serves the probes and the injectors, and looks after the job's processes.
#include <csignal>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "faultline/real/execute.hpp"
#include "faultline/real/launcher.hpp"
#include "faultline/real/torch/environment.hpp"
#include "faultline/real/torch/fault_driver.hpp"
#include "faultline/real/torch/rank_output.hpp"
#include "faultline/real/watch/server.hpp"
#include "faultline/runner/run/backends/run_directory.hpp"
#include "faultline/runner/run/backends/script_recovery.hpp"
#include "faultline/runner/run/live/live_job.hpp"
#include "faultline/support/process_tree.hpp"

namespace faultline {
namespace {

constexpr Duration kPollInterval = 50ms;

// How long ranks that we start may take to import torch, unless the run is longer, and then to join.
constexpr Duration kLongestImport = 30s;
constexpr Duration kLongestJoin = 10min;

constexpr const char* kWhatJoiningTakes =
    "it must be Python that imports torch and calls init_process_group or steps an optimizer, without -I, -E or "
    "-S";

class TorchRun {
 public:
  TorchRun(const Scenario& scenario, const RunOptions& options, Timeline& timeline, TelemetryFanout& fanout)
      : scenario_(scenario),
        options_(options),
        attachment_(options.script.attachment.value_or(Attachment{.has_scenario = true})),
        timeline_(timeline),
        token_(real::environment("FAULTLINE_TOKEN").value_or(attachment_.watch ? "" : real::random_token())),
        job_(scenario, options, fanout) {}

  RunOutcome run() {
    real::Variables variables = real::probe_variables(start_servers());
    if (attachment_.has_scenario) {
      variables["FAULTLINE_RUN_DIR"] =
          directory_.emplace(options_.script.drill ? options_.script.drill->folder : "").path();
      command_ = directory_->put_into(command_);
    }
    if (!server_ && !attachment_.has_scenario) become(launch_of_launcher(variables));
    // Before the job starts, or an early signal would end this process and never reach the job.
    loop_->on_interrupt([this](int signal) { interrupt(signal); });
    // Schedulers send these to have a job save its state.
    for (const int signal : {SIGUSR1, SIGUSR2}) loop_->also_hear(signal);
    processes_.emplace(
        options_.script.attachment ? std::vector{launch_of_launcher(variables)} : launches_of_ranks(variables),
        scenario_.recovery.has_value());
    if (scenario_.recovery) recovery_.emplace(scenario_, timeline_, job_, *processes_);
    real::allow_many_connections();
    look_after_job();
    loop_->run_until([this] { return is_over_; });

    RunOutcome outcome = job_.outcome();
    outcome.interrupted = is_interrupted_;
    outcome.script.exit_status = processes_->exit_statuses().front().value_or(0);
    outcome.backend_failure = unexplained_failure();
    if (origin_) outcome.duration = std::min(machine_time() - *origin_, deadline());
    if (!server_) outcome.ranks = scenario_.cluster.ranks();
    if (recovery_) outcome.recoveries = recovery_->recoveries();
    if (origin_ && driver_) add_course(outcome);
    if (is_cut_short_) processes_->end_all();
    processes_.reset();
    pass_output_on(true);
    if (!origin_) throw JobNeverJoined(why_not_joined_, outcome.script.exit_status, is_interrupted_);
    return outcome;
  }

 private:
  real::ProbeSetup start_servers() {
    real::ProbeSetup setup{
        .token = token_, .flight_folder = options_.flight_folder, .calls_folder = options_.script.calls_folder};
    setup.analyzer = attachment_.watch ? *attachment_.watch : start_analyzer();
    setup.ends_on_hang = attachment_.ends_on_hang;
    if (options_.script.attachment) setup.log_folder = options_.script.log_folder;
    if (!server_ && !attachment_.has_scenario) return setup;
    if (attachment_.has_scenario) setup.period = scenario_.telemetry.period;
    const bool is_drill = options_.script.drill.has_value();
    setup.injects =
        is_drill || !server_ ||
        (attachment_.has_scenario && real::FaultDriver::is_needed(scenario_.faults, scenario_.cluster));
    setup.watches_writes = is_drill || std::ranges::any_of(scenario_.faults, hits_checkpoint);
    // Never the analyzer's token, which may be empty, and which other jobs know.
    setup.fault_token = real::random_token();
    driver_.emplace(*loop_, timeline_,
                    real::FaultDriver::Settings{scenario_.faults, scenario_.cluster, setup.fault_token,
                                                setup.injects, is_drill || !attachment_.has_scenario, is_drill});
    setup.fault_driver = driver_->listen({attachment_.listen.host});
    return setup;
  }

  /// Whatever the command starts is the one job, by any name. If that is only watched, it must not suffer from an
  /// error of the analyzer's.
  real::Address start_analyzer() {
    feed_ = real::JobFeed::start(*loop_, job_, attachment_.has_scenario);
    real::ProbeServer::Owner owner{[this](const real::JobName&) { return feed_; },
                                   [this](const std::string& notice) { job_.on_notice(notice); }};
    return server_.emplace(*loop_, token_, std::move(owner)).listen(attachment_.listen);
  }

  void add_course(RunOutcome& outcome) {
    const real::JobCourse& course = outcome.script.course.emplace(driver_->journal().course_since(*origin_));
    if (!course.progress.empty()) outcome.steps.completed = course.steps;
    outcome.recoveries =
        with_own_recoveries(outcome.recoveries.value_or(std::vector<Recovery>{}), course, job_.diagnoses());
    const std::vector<std::optional<int>> statuses = processes_->exit_statuses();
    const auto failed =
        std::ranges::find_if(statuses, [](const std::optional<int>& status) { return status != 0; });
    if (std::ranges::all_of(statuses, &std::optional<int>::has_value))
      outcome.script.ended_with = failed == statuses.end() ? 0 : *failed;
  }

  ProgramLaunch launch_of_launcher(const real::Variables& variables) {
    if (options_.script.drill) return {command_, "", variables, outputs_.emplace_back("", 0).file()};
    return {.command = command_,
            .environment = variables,
            .output = attachment_.keeps_standard_output ? std::nullopt : std::optional(STDERR_FILENO),
            .shares_terminal = true,
            .is_only_watched = !attachment_.has_scenario};
  }

  std::vector<ProgramLaunch> launches_of_ranks(const real::Variables& variables) {
    const int ranks = scenario_.cluster.ranks();
    const int port = store_port_.emplace().number();
    std::vector<ProgramLaunch> launches;
    for (Rank rank = 0; rank < ranks; ++rank) {
      launches.push_back({command_, scenario_.command->folder, real::torchrun_variables(rank, ranks, port),
                          outputs_.emplace_back(options_.script.log_folder, rank).file()});
      launches.back().environment.insert(variables.begin(), variables.end());
    }
    return launches;
  }

  Duration deadline() const { return attachment_.has_scenario ? scenario_.duration : kNever; }

  void interrupt(int signal) {
    if (signal == SIGUSR1 || signal == SIGUSR2) return processes_->send_signal(signal);
    // A job that is only watched ends in its own time, as it may want to save its state. A second signal ends it.
    const bool is_first = !std::exchange(is_interrupted_, true);
    if (attachment_.has_scenario || !is_first) {
      why_not_joined_ = "interrupted before all ranks had joined the job";
      is_over_ = is_cut_short_ = true;
      return;
    }
    if (signal != SIGINT || !is_in_foreground()) processes_->send_signal(signal);
  }

  void look_after_job() {
    loop_->at(machine_time() + kPollInterval, [this] { look_after_job(); });
    pass_output_on(false);
    if (recovery_ && origin_) recovery_->look(machine_time() - *origin_);
    const std::vector<std::optional<int>> statuses = processes_->exit_statuses();
    const bool have_all_ended = std::ranges::all_of(statuses, &std::optional<int>::has_value);
    for (std::size_t i = 0; i < statuses.size() && !first_to_fail_; ++i) {
      if (statuses[i].value_or(0) != 0) first_to_fail_ = i;
    }
    if (driver_) look_for_restarts();
    if (!origin_) start_clock();
    if (!origin_) {
      why_not_joined_ = reason_not_to_wait();
      is_over_ = !why_not_joined_.empty();
    } else if (machine_time() - *origin_ >= deadline() ||
               (options_.script.drill &&
                options_.script.drill->is_over(driver_->journal().course(), machine_time())) ||
               (have_all_ended && !(feed_ && feed_->is_watching()))) {
      is_over_ = true;
    }
  }

  /// A restarted rank may fail before it joins, and so before its probe says anything.
  void look_for_restarts() {
    const real::JobCourse& course = driver_->journal().course();
    if (!course.is_interrupted() || course.interruptions.back().has_restarted) return earlier_processes_.reset();
    if (machine_time() < next_look_at_) return;
    next_look_at_ = machine_time() + 10 * kPollInterval;
    const Ranks processes = sorted_set(processes_->with_pytorch());
    if (!earlier_processes_) earlier_processes_ = processes;
    if (!std::ranges::includes(*earlier_processes_, processes)) driver_->journal().note_restart();
  }

  void start_clock() {
    if (const std::optional<int> ranks = driver_ ? driver_->wrong_world_size() : std::nullopt) {
      throw InputError(
          fmt::format("the job has {} ranks, but the scenario's cluster has {}; write cluster: {{nodes: {}, "
                      "gpus_per_node: 1}}",
                      *ranks, scenario_.cluster.ranks(), *ranks));
    }
    origin_ = job_.origin();
    if (!server_ && driver_->have_all_joined()) origin_ = machine_time();
    if (origin_ && driver_) driver_->start(*origin_);
  }

  /// Empty while the job may still join.
  std::string reason_not_to_wait() {
    const std::vector<std::optional<int>> statuses = processes_->exit_statuses();
    const std::size_t ended =
        first_to_fail_.value_or(std::ranges::find_if(statuses, &std::optional<int>::has_value) - statuses.begin());
    const int heard = feed_ ? feed_->ranks_heard() : 0;
    if (ended < statuses.size()) {
      // The probes of a very short job may still be under way.
      ended_at_ = std::min(ended_at_, machine_time());
      if (machine_time() - ended_at_ < 10 * kPollInterval) return "";
      const std::string what = fmt::format("{} ended with status {} before the job had begun",
                                           name_of_process(ended), *statuses[ended]);
      if (heard > 0 || *statuses[ended] != 0) return what + end_of_output(ended);
      return fmt::format("{}: {}{}{}", what, kWhatJoiningTakes,
                         options_.script.attachment ? "; ranks on other machines need --listen" : "",
                         end_of_output(ended));
    }
    // A launcher may wait in a queue for any time.
    const Duration waited = machine_time() - started_at_;
    const Duration for_import =
        options_.script.drill ? 2 * kLongestImport : std::clamp(scenario_.duration, kLongestImport, kLongestJoin);
    if ((options_.script.attachment && (!options_.script.drill || !attachment_.listen.host.starts_with("127."))) ||
        waited < for_import)
      return "";
    has_torch_ = has_torch_ || !processes_->with_pytorch().empty();
    if (has_torch_ && waited < kLongestJoin) return "";
    return fmt::format("after {}, {} of {} ranks have joined a job{}: {}{}", approximately(waited), heard,
                       statuses.size(), has_torch_ ? "" : " and none has imported torch", kWhatJoiningTakes,
                       end_of_output(0));
  }

  /// What an injected fault causes is no failure.
  std::string unexplained_failure() {
    const bool is_explained = std::ranges::any_of(
        timeline_.injected(), [](const Injected& fault) { return fault.first_effect.has_value(); });
    if (!first_to_fail_ || is_explained || is_interrupted_ || !attachment_.has_scenario) return "";
    return fmt::format("{} ended with status {}, and no injected fault explains that{}",
                       name_of_process(*first_to_fail_), *processes_->exit_statuses()[*first_to_fail_],
                       end_of_output(*first_to_fail_));
  }

  std::string name_of_process(std::size_t index) const {
    return options_.script.attachment ? scenario_.command->words.front() : fmt::format("rank {}", index);
  }

  std::string end_of_output(std::size_t rank) const {
    if (outputs_.empty()) return "";
    const std::string tail = outputs_[rank].tail();
    return tail.empty() ? ". It printed nothing" : ". Its output ends:\n" + tail;
  }

  void pass_output_on(bool is_at_end) {
    for (real::RankOutput& output : outputs_) {
      for (std::string text = output.take_new(is_at_end); !text.empty();
           text = is_at_end ? output.take_new(true) : "")
        pass_on(output, text);
    }
  }

  void pass_on(real::RankOutput& output, const std::string& text) try {
    if (options_.script.log_folder.empty() && options_.script.on_job_output) options_.script.on_job_output(text);
    output.log(text);
  } catch (const InputError& error) {
    if (options_.on_warning) options_.on_warning(fmt::format("{}; that log ends there", error.what()));
  }

  const Scenario& scenario_;
  const RunOptions& options_;
  Attachment attachment_;
  Timeline& timeline_;
  std::string token_;
  LiveJob job_;
  std::unique_ptr<real::Loop> loop_ = real::Loop::make();
  std::shared_ptr<real::JobFeed> feed_;
  std::optional<real::ProbeServer> server_;
  std::optional<real::FaultDriver> driver_;
  std::optional<real::ReservedPort> store_port_;
  std::vector<std::string> command_ = scenario_.command->words;
  std::optional<RunDirectory> directory_;
  std::vector<real::RankOutput> outputs_;
  std::optional<RankProcesses> processes_;
  std::optional<ScriptRecovery> recovery_;
  Duration started_at_ = machine_time();
  Duration ended_at_ = kNever;
  Duration next_look_at_{};
  std::optional<std::vector<int>> earlier_processes_;  ///< with PyTorch, when an interruption began
  std::optional<Duration> origin_;
  std::optional<std::size_t> first_to_fail_;
  std::string why_not_joined_;
  bool has_torch_ = false;
  bool is_interrupted_ = false;
  bool is_cut_short_ = false;
  bool is_over_ = false;
};

class TorchBackend final : public Backend {
 public:
  TorchBackend(const Scenario& scenario, const RunOptions& options) : scenario_(scenario), options_(options) {}

  RunOutcome run(Timeline& timeline, TelemetryFanout& fanout) override {
    return TorchRun(scenario_, options_, timeline, fanout).run();
  }

 private:
  const Scenario& scenario_;
  const RunOptions& options_;
};

std::unique_ptr<Backend> make_torch_backend(const Scenario& scenario, const RunOptions& options) {
  if (!scenario.command)
    throw InputError(
        "the torch backend runs your own script; name it, as in workload: {command: [python3, train.py]}");
  if (scenario.recovery) ScriptRecovery::require_possible(scenario, options);
  if (!options.script.attachment && scenario.cluster.ranks() > real::kMostLocalRanks) {
    throw InputError(
        fmt::format("the scenario has {} ranks, and run starts at most {} on this machine; write fewer, or start "
                    "them with your launcher under faultline attach",
                    scenario.cluster.ranks(), real::kMostLocalRanks));
  }
  real::require_injectable(scenario.faults, scenario.cluster);
  return std::make_unique<TorchBackend>(scenario, options);
}

}  // namespace

BackendKind torch_backend() {
  return {"torch", "your own PyTorch script, as processes on this machine", make_torch_backend};
}

}  // namespace faultline
