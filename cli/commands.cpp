#include "commands.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/core/workload/job.hpp"
#include "faultline/experiment/scenario/load.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/progress.hpp"
#include "faultline/report/scenario_text.hpp"
#include "faultline/report/terminal.hpp"

namespace faultline::cli {
namespace {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

Scenario scenario_of(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  if (arguments.seed &&
      (arguments.seed->empty() || arguments.seed->find_first_not_of("0123456789_") != std::string::npos)) {
    throw InputError(fmt::format("--seed {}: use a whole number from 0", *arguments.seed));
  }
  if (arguments.seed) overrides.push_back("seed=" + *arguments.seed);
  return load_scenario(arguments.path, overrides);
}

RunResult run_with_progress(const Scenario& scenario, RunOptions options) {
  Progress progress(fmt::format("{} {} ranks", options.backend == Backend::kSim ? "Simulating" : "Running",
                                scenario.cluster.ranks()),
                    scenario.duration);
  options.on_progress = [&](Duration now) { progress.show(now); };
  return run_scenario(scenario, options);
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  RunOptions options{.backend = parse_name<Backend>(arguments.backend, "--backend"),
                     .fidelity = parse_name<sim::Fidelity>(arguments.fidelity, "--fidelity")};
  if (arguments.record && !arguments.out) throw InputError("--record needs a folder to record to; add --out DIR");
  const Scenario scenario = scenario_of(arguments);
  if (admit_or_follow(scenario, options.backend)) return kDone;
  const std::filesystem::path out = arguments.out.value_or("");
  if (arguments.out) prepare_folder(out);
  if (arguments.record) options.record_to = out / "telemetry";

  const RunResult result = run_with_progress(scenario, options);
  // Printed first, so that a disk that has filled meanwhile does not cost the result.
  print(arguments.json ? to_json(result) : to_text(result));
  if (arguments.out) replace_file(out / "result.json", to_json(result));
  if (!result.backend_failure.empty()) throw BackendError(result.backend_failure);
  return result.passed() ? kDone : kExpectationFailed;
}

ExitStatus check_command(const Arguments& arguments) {
  const Scenario scenario = scenario_of(arguments);
  // Some limits show only when the programs are written out.
  const Job job(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
  print(arguments.json ? to_json(scenario) : to_yaml(scenario));
  return kDone;
}

ExitStatus diagnose_command(const Arguments& arguments) {
  const DiagnoseResult result = diagnose(arguments.path, choose_detector(arguments.detector, arguments.overrides));
  for (const std::string& warning : result.warnings) complain("warning", warning);
  print(arguments.json ? to_json(result) : to_text(result));
  return kDone;
}

ExitStatus watch_command(const Arguments& arguments) {
  const real::Address address = real::parse_address(arguments.listen);
  const real::Address next_port{.port = address.port == 0 ? 0 : address.port + 1};
  watch({.address = address,
         .metrics = arguments.metrics ? real::parse_address(*arguments.metrics) : next_port,
         .token = real::environment("FAULTLINE_TOKEN").value_or(""),
         .detector = choose_detector(arguments.detector, arguments.overrides),
         .on_event = [&](const WatchEvent& event) { print(arguments.json ? to_json(event) : to_text(event)); },
         .on_notice = [](const std::string& notice) { complain("note", notice); }});
  return kDone;
}

void complain(std::string_view level, std::string_view message) {
  std::fputs(fmt::format("faultline: {}: {}\n", level, printable(message)).c_str(), stderr);
}

}  // namespace faultline::cli
