#include <fmt/core.h>
#include <unistd.h>

#include "commands.hpp"
#include "console.hpp"
#include "faultline/config/load.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/terminal.hpp"
#include "faultline/support/hook.hpp"
#include "run_folder.hpp"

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

}  // namespace

ExitStatus attach_command(const Arguments& arguments) {
  require_out_to_record(arguments);
  if (arguments.address && arguments.record)
    throw InputError("with --address the telemetry goes to that watch; give --record to it instead");
  if (arguments.address && arguments.hook)
    throw InputError("with --address that watch makes the diagnoses; give --on-diagnosis to it instead");
  std::optional<Hook> hook;
  if (arguments.hook) hook.emplace(*arguments.hook, warn);
  const Scenario scenario = scenario_to_attach(arguments);
  Attachment attachment{.has_scenario = arguments.scenario.has_value(),
                        .keeps_standard_output = !arguments.json,
                        .ends_on_hang = arguments.ends_on_hang};
  if (arguments.listen) attachment.listen = real::parse_address(*arguments.listen);
  if (arguments.address) attachment.watch = real::parse_address(*arguments.address);
  RunOptions options{.on_warning = warn,
                     .script = {.attachment = attachment,
                                .on_event =
                                    [&](const DiagnosisEvent& event) {
                                      if (hook) hook->run(dump(json_of_event(event), kOneLine));
                                      pass_on("faultline: " + to_text(event));
                                    },
                                .on_notice = note}};
  const std::unique_ptr<Backend> backend = backend_kind(scenario, options).make(scenario, options);
  std::unique_ptr<RunFolder> folder;
  if (arguments.out)
    folder = RunFolder::open(
        *arguments.out,
        {.has_rank_files = true, .records = arguments.record, .needs_room = attachment.has_scenario});
  if (folder) RunFolder::point_at(*arguments.out, arguments.record, options);
  if (arguments.address) {
    options.keeps_timeline = false;
    folder.reset();
  }
  if (attachment.has_scenario)
    return publish_run(run_scenario(scenario, options, *backend), arguments, folder.get());

  try {
    const RunResult result = run_scenario(scenario, options, *backend);
    // Standard output is the job's, unless JSON was asked for.
    write_or_warn([&](Writes&) {
      arguments.json ? print(to_json(result)) : pass_on(to_text(result, Colorizer::for_stream(STDERR_FILENO)));
    });
    if (folder) write_or_warn([&](Writes& writes) { folder->store(result, writes); });
    return static_cast<ExitStatus>(result.script.exit_status);
  } catch (const JobNeverJoined& ending) {
    warn(fmt::format("nothing was diagnosed: {}", ending.what()));
    return static_cast<ExitStatus>(ending.exit_status);
  }
}

}  // namespace faultline::cli
