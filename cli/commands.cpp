#include "commands.hpp"

#include <fmt/core.h>

#include "console.hpp"
#include "faultline/config/load.hpp"
#include "faultline/config/rewrite.hpp"
#include "faultline/config/sweep.hpp"
#include "faultline/config/write.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/report/collectives.hpp"
#include "faultline/report/estimate.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/progress.hpp"
#include "faultline/report/terminal.hpp"
#include "faultline/report/wording.hpp"
#include "faultline/runner/suite/cases.hpp"
#include "run_folder.hpp"

namespace faultline::cli {
namespace {

Scenario scenario_of(const Arguments& arguments) {
  return arguments.case_number ? load_case(arguments.path, overrides_of(arguments), *arguments.case_number)
                               : load_scenario(arguments.path, overrides_of(arguments));
}

RunResult run_with_progress(const Scenario& scenario, RunOptions options, Backend& backend) {
  const char* verb = backend_kind(scenario, options).is_simulated ? "Simulating" : "Running";
  Progress progress(fmt::format("{} {} ranks", verb, scenario.cluster.ranks()), to_seconds(scenario.duration),
                    "s");
  options.on_progress = [&](Duration now) { progress.show(to_seconds(now)); };
  return run_scenario(scenario, options, backend);
}

}  // namespace

std::vector<std::string> overrides_of(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  if (arguments.seed &&
      (arguments.seed->empty() || arguments.seed->find_first_not_of("0123456789_") != std::string::npos)) {
    throw InputError(fmt::format("--seed {}: use a whole number from 0", *arguments.seed));
  }
  if (arguments.seed) overrides.push_back("seed=" + *arguments.seed);
  return overrides;
}

void require_out_to_record(const Arguments& arguments) {
  if (arguments.record && !arguments.out) throw InputError("--record needs a folder to record to; add --out DIR");
}

ExitStatus publish_run(RunResult result, const Arguments& arguments, RunFolder* folder) {
  for (DetectorResult& detector : result.detectors) {
    if (!arguments.explain) detector.insights.suspects.clear();
  }
  Writes writes;
  writes.attempt([&] { print(arguments.json ? to_json(result) : to_text(result, colorize())); });
  if (folder != nullptr) folder->store(result, writes);
  writes.require_all();
  if (!result.backend_failure.empty()) throw BackendError(result.backend_failure);
  return result.passed() ? kDone : kExpectationFailed;
}

ExitStatus run_command(const Arguments& arguments) {
  RunOptions options{.backend = arguments.backend,
                     .fidelity = parse_name<sim::Fidelity>(arguments.fidelity, "--fidelity"),
                     .on_warning = warn,
                     .estimates_damage = true,
                     .script = {.on_job_output = pass_on,
                                .on_event =
                                    [](const DiagnosisEvent& event) {
                                      note(fmt::format("{} {}", name_of(event.kind), headline(event.diagnosis)));
                                    },
                                .on_notice = note}};
  require_out_to_record(arguments);
  const Scenario scenario = scenario_of(arguments);
  if (arguments.out) RunFolder::point_at(*arguments.out, arguments.record, options);
  const BackendKind& kind = backend_kind(scenario, options);
  const std::unique_ptr<Backend> backend = kind.make(scenario, options);
  if (backend->follow()) return kDone;
  std::optional<RunFolder> folder;
  if (arguments.out)
    folder.emplace(*arguments.out, RunFolder::Contents{.is_simulated = kind.is_simulated,
                                                       .has_rank_files = kind.name.starts_with("torch"),
                                                       .records = arguments.record});
  std::optional<Interrupts> interrupts;
  // A real backend hears Ctrl-C by itself.
  if (kind.is_simulated) interrupts.emplace();
  return publish_run(run_with_progress(scenario, options, *backend), arguments, folder ? &*folder : nullptr);
}

ExitStatus check_command(const Arguments& arguments) {
  const bool is_campaign = !arguments.case_number && is_campaign_file(arguments.path);
  const Scenario scenario = is_campaign ? gather_cases({arguments.path}, overrides_of(arguments)).front().scenario
                                        : scenario_of(arguments);
  if (is_campaign)
    complain("note", "every case of this campaign is valid; this is case 0, and --case N shows another");
  if (scenario.study && !is_campaign && !arguments.case_number)
    load_points(arguments.path, overrides_of(arguments));
  // Some limits show only when the programs are written out.
  if (scenario.workload.is_described())
    std::ranges::for_each(
        DescribedJob(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed).warnings(), warn);
  if (scenario.command) backend_kind(scenario, {}).make(scenario, {});
  print(arguments.json ? to_json(scenario) : to_yaml(scenario));
  return kDone;
}

ExitStatus estimate_command(const Arguments& arguments) {
  const JobEstimate estimate = estimate_job(scenario_of(arguments));
  std::ranges::for_each(estimate.warnings, warn);
  print(arguments.json ? to_json(estimate) : to_text(estimate));
  return kDone;
}

ExitStatus collective_command(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  if (arguments.algorithm) overrides.push_back("communicator.algorithm=" + *arguments.algorithm);
  if (arguments.protocol) overrides.push_back("communicator.protocol=" + *arguments.protocol);
  const Platform platform = parse_platform(scenario_text(arguments.path), arguments.path, overrides);
  const CollectiveTable table =
      time_collectives(platform, parse_name<Op>(arguments.op, "--op"), parse_sizes(arguments.sizes));
  const Algorithm used = table.rows.front().method.algorithm;
  if (arguments.algorithm && platform.communicator.algorithm.value_or(used) != used) {
    throw InputError(
        fmt::format("--algorithm {}: it cannot serve {} on this cluster, which takes {}; leave the flag out",
                    *arguments.algorithm, name_of(table.op), name_of(used)));
  }
  print(arguments.json ? to_json(table) : to_text(table));
  return kDone;
}

ExitStatus calibrate_command(const Arguments& arguments) {
  const bool is_of_software = !arguments.step_times.empty() || arguments.peak_memory;
  if (is_of_software != arguments.paths.empty())
    throw InputError(
        "give either logs of nccl-tests, or --step-time and --peak-memory; with both, fit the logs first, and "
        "then the step to that "
        "file");
  for (const std::string& log : arguments.paths) {
    std::error_code missing;
    const auto is_out = [&](const std::string& path) {
      return std::filesystem::equivalent(path, arguments.out.value_or(""), missing);
    };
    if (is_out(log) || is_out(log.substr(0, log.rfind('@'))))
      throw InputError(fmt::format("--out would overwrite the log {}; name another file", log));
  }
  prepare_output(arguments.out, "--out", "cluster");
  const auto publish = [&](const auto& calibration) {
    std::ranges::for_each(calibration.warnings, warn);
    if (arguments.out) {
      const auto folder_of = [](const std::string& file) { return std::filesystem::absolute(file).parent_path(); };
      const std::filesystem::path folder = folder_of(arguments.path);
      replace_file(*arguments.out, folder == folder_of(*arguments.out)
                                       ? calibration.scenario
                                       : with_whole_paths(calibration.scenario, folder));
    }
    print(arguments.json ? to_json(calibration) : to_text(calibration));
    return kDone;
  };
  if (is_of_software)
    return publish(calibrate_software(
        arguments.path, arguments.overrides, arguments.step_times,
        arguments.peak_memory ? std::optional(parse_bytes(*arguments.peak_memory)) : std::nullopt));
  return publish(calibrate(arguments.path, arguments.overrides, arguments.paths));
}

ExitStatus diagnose_command(const Arguments& arguments) {
  const DetectorChoice detector = choose_detector(arguments.detector, arguments.overrides);
  if (arguments.out) claim_out(*arguments.out);
  if (arguments.out) require_room(*arguments.out);
  std::optional<Progress> progress(std::in_place, "Reading");
  DiagnoseResult result =
      diagnose(arguments.paths, detector, {arguments.out.has_value(), [&](double done) { progress->show(done); }});
  progress.reset();
  if (!arguments.explain) result.insights.suspects.clear();
  std::ranges::for_each(result.warnings, warn);
  Writes writes;
  writes.attempt([&] { print(arguments.json ? to_json(result) : to_text(result, colorize())); });
  if (arguments.out) point_to_report(store_out(to_json(result), to_html(result), *arguments.out, writes));
  writes.require_all();
  return kDone;
}

}  // namespace faultline::cli
