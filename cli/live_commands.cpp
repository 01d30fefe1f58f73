// `attach` and `watch`: the commands for a job that somebody else starts.
#include <fmt/core.h>
#include <unistd.h>

#include "commands.hpp"
#include "console.hpp"
#include "faultline/config/load.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/terminal.hpp"
#include "faultline/runner/live/watch.hpp"
#include "out_folder.hpp"

namespace faultline::cli {
namespace {

Scenario scenario_to_attach(const Arguments& arguments) {
  if (!arguments.scenario) {
    return {.name = "attach",
            .detectors = {choose_detector(arguments.detector, arguments.overrides)},
            .command = Command{arguments.paths}};
  }
  Scenario scenario = load_for_launcher(*arguments.scenario, arguments.overrides, arguments.paths);
  if (!arguments.address) return scenario;
  if (scenario.expect) warn("the watch diagnoses this job, so 'expect' is not judged");
  scenario.expect.reset();
  scenario.detectors.clear();
  return scenario;
}

/// What goes wrong with our files must not hide how the job itself has ended.
template <class Store>
void store_or_warn(const Store& store) try {
  store();
} catch (const InputError& error) {
  warn(error.what());
}

}  // namespace

ExitStatus attach_command(const Arguments& arguments) {
  require_out_to_record(arguments);
  if (arguments.address && arguments.record)
    throw InputError("with --address the telemetry goes to that watch; give --record to it instead");
  const Scenario scenario = scenario_to_attach(arguments);
  Attachment attachment{.has_scenario = arguments.scenario.has_value(), .keeps_standard_output = !arguments.json};
  if (arguments.listen) attachment.listen = real::parse_address(*arguments.listen);
  if (arguments.address) attachment.watch = real::parse_address(*arguments.address);
  RunOptions options{.attachment = attachment,
                     .on_event = [](const DiagnosisEvent& event) { pass_on("faultline: " + to_text(event)); },
                     .on_notice = note};
  if (arguments.out) point_at_folder(*arguments.out, arguments.record, options);
  const std::unique_ptr<Backend> backend = backend_kind(scenario, options).make(scenario, options);
  if (arguments.out) prepare_run_folder(*arguments.out, arguments.record);
  if (arguments.address) {
    options.keeps_timeline = false;
    Arguments without_report = arguments;
    without_report.out.reset();
    return publish_run(run_scenario(scenario, options, *backend), without_report);
  }
  if (attachment.has_scenario) return publish_run(run_scenario(scenario, options, *backend), arguments);

  try {
    const RunResult result = run_scenario(scenario, options, *backend);
    // Standard output is the job's, unless JSON was asked for.
    arguments.json ? print(to_json(result)) : pass_on(to_text(result, Colorizer::for_stream(STDERR_FILENO)));
    if (arguments.out) store_or_warn([&] { store_run(result, *arguments.out, arguments.record); });
    return static_cast<ExitStatus>(result.exit_status);
  } catch (const JobNeverJoined& ending) {
    warn(fmt::format("nothing was diagnosed: {}", ending.what()));
    return static_cast<ExitStatus>(ending.exit_status);
  }
}

ExitStatus watch_command(const Arguments& arguments) {
  require_out_to_record(arguments);
  const real::Address address = real::parse_address(arguments.listen.value_or(std::to_string(real::kWatchPort)));
  const real::Address next_port{.port = address.port == 0 ? 0 : address.port + 1};
  std::filesystem::path folder = arguments.out.value_or("");
  if (arguments.out) prepare_run_folder(folder, arguments.record);
  WatchOptions options{
      .address = address,
      .metrics = arguments.metrics ? real::parse_address(*arguments.metrics) : next_port,
      .token = real::environment("FAULTLINE_TOKEN").value_or(""),
      .detector = choose_detector(arguments.detector, arguments.overrides),
      .on_event = [&](const DiagnosisEvent& event) { print(arguments.json ? to_json(event) : to_text(event)); },
      .on_notice = note,
      .page_of =
          [](const RunResult* result) { return result != nullptr ? to_html(*result) : page_without_job(); }};
  options.on_job = [&](int job) -> std::optional<std::string> {
    if (arguments.out && job > 1) {
      folder = std::filesystem::path(*arguments.out) / fmt::format("job-{}", job);
      prepare_run_folder(folder, arguments.record);
    }
    return arguments.record ? std::optional(folder / "telemetry") : std::nullopt;
  };
  if (arguments.out) {
    options.on_result = [&](const RunResult& result, bool is_final) {
      store_or_warn([&] {
        is_final ? store_run(result, folder, arguments.record)
                 : store_out(to_json(result), to_html(result), folder);
      });
    };
  }
  watch(options);
  return kDone;
}

}  // namespace faultline::cli
