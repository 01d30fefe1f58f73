#include <csignal>

#include <CLI/CLI.hpp>
#ifdef FAULTLINE_WITH_MIMALLOC
#include <mimalloc.h>
#endif

#include "commands.hpp"
#include "console.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  faultline init
  faultline run scenario.yaml --out out
  faultline drill -- torchrun --nproc-per-node 4 --max-restarts 3 train.py --checkpoints {dir}
  faultline init --for suite
  faultline suite campaign.yaml --write-baseline baseline.json
  faultline init --for study
  faultline study study.yaml

Each command has its own --help.
Exit status: 0 done, 1 an expectation or a baseline failed, 2 bad input, 3 the backend is missing or broke.)";

constexpr const char* kJsonHelp = "Print one JSON document, and nothing else, to standard output";

struct Command {
  std::string_view name;
  ExitStatus (*execute)(const Arguments&);
  std::array<std::string_view, 2> examples;
};

constexpr auto kCommands = std::to_array<Command>(
    {{"run",
      run_command,
      {"scenario.yaml --out out --record", "scenario.yaml --set faults.0.factor=3 --seed 2 --json"}},
     {"check", check_command, {"scenario.yaml", "campaign.yaml --case 3"}},
     {"estimate", estimate_command, {"scenario.yaml --set workload.precision=fp8"}},
     {"suite",
      suite_command,
      {"campaign.yaml --write-baseline baseline.json",
       "campaign.yaml --baseline baseline.json --junit junit.xml"}},
     {"study", study_command, {"study.yaml --shard 1/2 --out first", "study.yaml --shard 2/2 --out second"}},
     {"plan", plan_command, {"study.yaml --set workload.parallelism.pp= --out plan"}},
     {"merge", merge_command, {"first second --out whole"}},
     {"collective", collective_command, {"scenario.yaml --op all_gather --sizes 1MiB,1GiB"}},
     {"calibrate",
      calibrate_command,
      {"scenario.yaml all_reduce.log@4x8 --out fitted.yaml", "scenario.yaml --step-time 1.3s --out fitted.yaml"}},
     {"diagnose", diagnose_command, {"out --out diagnosis --explain", "out/telemetry --detector ccl-d"}},
     {"attach",
      attach_command,
      {"--out out -- torchrun --nproc-per-node 4 train.py",
       "--scenario stall.yaml -- accelerate launch train.py"}},
     {"drill",
      drill_command,
      {"-- torchrun --nproc-per-node 4 --max-restarts 3 train.py --checkpoints {dir}",
       "--only crash,nan --out out --junit drill.xml -- ./launch.sh"}},
     {"watch",
      watch_command,
      {"--listen 127.0.0.1:7470 --set hang_after=30s", "--out watched --on-diagnosis ./drain.py"}},
     {"history", history_command, {"watched --since 7d", "watched --csv failures.csv"}},
     {"list", list_command, {"faults", "examples"}},
     {"init", init_command, {"mine.yaml", "spares.yaml --for study"}},
     {"schema", schema_command, {"> scenario.schema.json"}}});

void add_examples(CLI::App& app) {
  for (const Command& command : kCommands) {
    std::string footer = "Examples:";
    for (const std::string_view example : command.examples) {
      if (!example.empty()) footer.append("\n  faultline ").append(command.name).append(" ").append(example);
    }
    app.get_subcommand(std::string(command.name))->footer(footer);
  }
}

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& job, const std::string& operand,
                      const std::string& operand_help, Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, job);
  command->add_option(operand, arguments.path, operand_help)->required();
  command->add_flag("--json", arguments.json, kJsonHelp);
  return command;
}

void add_overrides(CLI::App& command, const std::string& help, Arguments& arguments) {
  command.add_option("--set", arguments.overrides, help)->type_name("KEY=VALUE")->allow_extra_args(false);
}

ExitStatus dispatch(int argc, char** argv) {
  CLI::App app("Rehearse faults in a GPU cluster, and see which detector finds them.", "faultline");
  app.set_version_flag("--version", "faultline " FAULTLINE_VERSION);
  app.footer(kFooter);
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206
  // It would run the examples together as prose.
  app.get_formatter()->enable_footer_formatting(false);
#endif
  app.require_subcommand(1);
  Arguments arguments;
  app.add_flag("--json", arguments.json)->group("");

  CLI::App* run = add_command(app, "run", "Run a scenario, diagnose it, and score the diagnosis", "FILE",
                              "A scenario", arguments);
  run->add_option("--backend", arguments.backend,
                  "By default sim, and torch for a command; 'faultline list backends' has all");
  run->add_option("--fidelity", arguments.fidelity, "flow, or step: every message, for small jobs")
      ->capture_default_str();
  run->add_option("--seed", arguments.seed, "In place of the scenario's seed")->type_name("N");
  run->add_option("--out", arguments.out,
                  "Write result.json and report.html here, and flight/ and logs/ after a hang")
      ->type_name("DIR");
  CLI::App* check = add_command(app, "check", "Validate a scenario, and print it with every default filled in",
                                "FILE", "A scenario", arguments);
  CLI::App* estimate = add_command(app, "estimate", "The healthy step and the memory of a job, without a run",
                                   "FILE", "A scenario", arguments);
  for (CLI::App* command : {run, check, estimate})
    command->add_option("--case", arguments.case_number, "One case of a campaign, counted from 0")->type_name("N");

  CLI::App* suite =
      app.add_subcommand("suite", "Simulate many scenarios, and score each detector over all of them");
  suite->add_option("PATH", arguments.paths, "Scenarios, campaigns, and folders of them")->required();
  suite->add_option("--baseline", arguments.baseline, "Exit with 1 if a case is worse than in this file")
      ->type_name("FILE");
  suite->add_flag("--control", arguments.control,
                  "Also run each case without its faults, to catch a detector that does not need them");
  suite->add_flag(
      "--blind-spots", arguments.blind_spots,
      "Then find the weakest faults that the first detector sees, and the smallest case that it gets wrong");
  CLI::App* study = add_command(app, "study", "Goodput over weeks of failures, for each point of a sweep", "FILE",
                                "A scenario with a study", arguments);
  CLI::App* plan = add_command(app, "plan", "Search the layouts of a model, a batch and a cluster", "FILE",
                               "A scenario; the settings that it gives are held fixed", arguments);
  plan->add_option("--out", arguments.out, "Write result.json, report.html and best.yaml here")->type_name("DIR");
  CLI::App* merge = app.add_subcommand("merge", "Join the shards of a suite, a study or a plan");
  merge->add_option("PATH", arguments.paths, "The shards' output folders, or their JSON")->required();
  for (CLI::App* command : {suite, merge}) {
    command->add_option("--write-baseline", arguments.write_baseline, "Store each case's outcome and latency")
        ->type_name("FILE");
    command->add_option("--junit", arguments.junit, "Write JUnit XML")->type_name("FILE");
    command->add_flag("--json", arguments.json, kJsonHelp);
    command->add_option("--out", arguments.out, "Write result.json and report.html here")->type_name("DIR");
  }
  for (CLI::App* command : {suite, study, plan}) {
    command->add_option("--jobs", arguments.jobs, "Processes at once; one for each core by default")
        ->check(CLI::Range(1, 4096));
    command
        ->add_option("--shard", arguments.shard,
                     "Do every Nth part, with I from 0 or from 1; or auto, under Slurm or mpirun")
        ->type_name("I/N");
    command->add_option("--seed", arguments.seed, "In place of the file's seed")->type_name("N");
  }
  study->add_option("--out", arguments.out, "Write the result and report.html here, and resume from what is here")
      ->type_name("DIR");
  for (CLI::App* command : {study, merge})
    command->add_option("--csv", arguments.csv, "Write a line for each point")->type_name("FILE");

  CLI::App* collective =
      add_command(app, "collective", "Time one collective over a whole cluster, as nccl-tests would", "FILE",
                  "A scenario, which needs only a cluster", arguments);
  collective
      ->add_option("--op", arguments.op,
                   "all_reduce, all_gather, reduce_scatter, broadcast, all_to_all, send_recv or barrier")
      ->capture_default_str();
  collective->add_option("--sizes", arguments.sizes, "A list such as 1MiB,1GiB, or doublings")
      ->capture_default_str();
  collective->add_option("--algorithm", arguments.algorithm, "Force ring, tree, nvls or pat");
  collective->add_option("--protocol", arguments.protocol, "Force ll, ll128 or simple");
  CLI::App* calibrate =
      add_command(app, "calibrate", "Fit a cluster to logs of nccl-tests, or a job to a measured step", "FILE",
                  "A scenario, which for logs needs only a cluster", arguments);
  calibrate->add_option("LOG", arguments.paths, "A log, or LOG@NODESxGPUS if it lists no devices");
  calibrate
      ->add_option("--step-time", arguments.step_times,
                   "In place of logs: a measured step of FILE's job, such as 12.8s, or 9s@KEY=VALUE,... for a run "
                   "that differed; repeatable")
      ->type_name("TIME")
      ->allow_extra_args(false);
  calibrate
      ->add_option("--peak-memory", arguments.peak_memory,
                   "The most that PyTorch reserved on a GPU of FILE's job, such as 62GiB")
      ->type_name("SIZE");
  calibrate->add_option("--out", arguments.out, "Write FILE with the fit in it here")->type_name("FILE2");
  for (CLI::App* command : {run, check, estimate, suite, study, plan, collective, calibrate})
    add_overrides(*command, "Change the scenario, as in faults.0.factor=2; repeatable", arguments);

  CLI::App* diagnose =
      app.add_subcommand("diagnose", "Analyse a job's logs, flight-recorder dumps or recorded telemetry");
  diagnose->add_option("PATH", arguments.paths, "Files or folders of one job, or - for standard input")
      ->required();
  diagnose->add_flag("--json", arguments.json, kJsonHelp);
  diagnose->add_option("--out", arguments.out, "Write result.json and report.html here")->type_name("DIR");
  CLI::App* attach = app.add_subcommand("attach", "Run a launcher of a PyTorch job with the probe in each rank");
  attach->add_option("COMMAND", arguments.paths, "After --: torchrun, srun, accelerate or any other")->required();
  attach->add_option("--scenario", arguments.scenario, "Inject its faults, and score the diagnosis")
      ->type_name("FILE");
  attach->add_option("--address", arguments.address, "Report to the watch there")->type_name("ADDR");
  attach->add_flag("--json", arguments.json, kJsonHelp);
  attach->add_option("--detector", arguments.detector, "Without a scenario: faultline, or a baseline");
  add_overrides(*attach, "Change the scenario, or else a setting of the detector", arguments);
  CLI::App* drill =
      app.add_subcommand("drill", "Run a PyTorch job under each kind of fault, and score its own recovery");
  drill
      ->add_option("COMMAND", arguments.paths,
                   "After --: what starts the job. {dir} is an empty folder in each run")
      ->required();
  drill
      ->add_option("--only", arguments.only,
                   "Some of crash, stall, slow, preempt, link_drop, torn_checkpoint, disk_full and nan")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME,...");
  drill->add_option("--scenario", arguments.scenario, "Its faults are the case to run, and its expect_job judges")
      ->type_name("FILE");
  drill->add_option("--out", arguments.out, "Write result.json, report.html and drill-logs/ here")
      ->type_name("DIR");
  drill->add_option("--junit", arguments.junit, "Write JUnit XML")->type_name("FILE");
  drill->add_flag("--json", arguments.json, kJsonHelp);
  add_overrides(*drill, "A limit, as in expect_job.resumes_within=5min or duration=10min", arguments);
  for (CLI::App* command : {attach, drill})
    command
        ->add_option("--listen", arguments.listen, "For ranks on other machines: this one's name and a port, or 0")
        ->type_name("ADDR");
  CLI::App* watch = app.add_subcommand("watch", "Analyse live jobs whose probes call this address");
  watch
      ->add_option("--listen", arguments.listen,
                   "127.0.0.1:7470 by default. Beyond loopback, set FAULTLINE_TOKEN here and in the job")
      ->type_name("ADDR");
  attach
      ->add_option("--out", arguments.out,
                   "Write result.json, report.html and logs/ here, and flight/ after a hang")
      ->type_name("DIR");
  watch
      ->add_option("--out", arguments.out,
                   "Keep the history of incidents here, and each job's result.json and report.html")
      ->type_name("DIR");
  for (CLI::App* command : {attach, watch})
    command
        ->add_option("--on-diagnosis", arguments.hook,
                     "Run by sh at each change of a diagnosis, with a line of JSON on its standard input")
        ->type_name("COMMAND");
  attach->add_flag("--end-on-hang", arguments.ends_on_hang,
                   "End the ranks at a settled hang, so that the launcher or the scheduler can start them again");
  CLI::App* history =
      add_command(app, "history", "The incidents that a watch has seen, and the hosts that keep turning up", "DIR",
                  "The watch's --out", arguments);
  history->add_option("--host", arguments.host, "Only those that name this host");
  history->add_option("--job", arguments.job, "Only those of this job");
  history->add_option("--since", arguments.since, "Only those of the last 7d, 12h or the like")->type_name("TIME");
  history->add_option("--csv", arguments.csv, "Write them as a failure log for a study")->type_name("FILE");
  for (CLI::App* command : {run, attach, watch})
    command->add_flag("--record", arguments.record, "Also write DIR/telemetry, and DIR/trace.json for Perfetto");
  watch->add_option("--metrics", arguments.metrics,
                    "Where to serve Prometheus and the live page; the next port on loopback by default");
  watch->add_flag("--json", arguments.json, "Print a line of JSON for each change of a diagnosis");
  for (CLI::App* command : {diagnose, watch}) {
    command->add_option("--detector", arguments.detector, "faultline, or a baseline such as ccl-d")
        ->capture_default_str();
    add_overrides(*command, "A setting of the detector, as in hang_after=30s", arguments);
  }

  for (CLI::App* command : {run, attach, diagnose})
    command->add_flag("--explain", arguments.explain,
                      "Also list the suspects that were weighed, and why each was kept or dropped");

  CLI::App* list = app.add_subcommand("list", "List the fault kinds, presets, detectors and policies");
  list->add_option("TOPIC", arguments.path,
                   "faults, presets, gpus, models, detectors, policies, backends, keys or examples");
  CLI::App* init = app.add_subcommand("init", "Write a scenario, or a script to drill, to start from");
  init->add_option("FILE", arguments.path, "A new file, or - for standard output");
  init->add_option("--for", arguments.starter, "The command that it is for: run, suite, study or drill")
      ->capture_default_str();
  CLI::App* schema = app.add_subcommand("schema", "Print the JSON Schema of a scenario, for editors");
  for (CLI::App* command : {list, init, schema}) command->add_flag("--json", arguments.json, kJsonHelp);
  add_examples(app);

  if (argc == 1) {
    std::fputs(app.help().c_str(), stderr);
    return kBadInput;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kDone;
  } catch (const CLI::ParseError& error) {
    if (argc > 1 && argv[1][0] != '-') find_by_name(kCommands, argv[1], "command");
    throw InputError(std::string(error.what()) + "; see faultline --help");
  }
  return find_by_name(kCommands, app.get_subcommands().front()->get_name(), "command").execute(arguments);
}

}  // namespace
}  // namespace faultline::cli

int main(int argc, char** argv) {
  namespace cli = faultline::cli;
#ifdef FAULTLINE_WITH_MIMALLOC
  // A large simulation mostly waits for memory, and huge pages save it address translations.
  mi_option_enable(mi_option_large_os_pages);
#endif
  // A file that passes a limit on its size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::dispatch(argc, argv);
  } catch (const faultline::InputError& error) {
    cli::complain("error", error.what());
    return cli::kBadInput;
  } catch (const faultline::BackendError& error) {
    cli::complain_with_quotation("error", error.what());
  } catch (const std::bad_alloc&) {
    cli::complain("error", "out of memory; try fewer ranks");
  } catch (const std::exception& error) {
    cli::complain("internal error", error.what());
  }
  return cli::kBackendFailed;
}
