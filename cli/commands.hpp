#pragma once

#include <optional>
#include <string>
#include <vector>

namespace faultline {
struct RunResult;
}

namespace faultline::cli {

class RunFolder;

/// `attach` may also pass on any status of its command.
enum ExitStatus : int { kDone = 0, kExpectationFailed = 1, kBadInput = 2, kBackendFailed = 3 };

/// As typed. Each command reads those that it has flags for.
struct Arguments {
  std::string path;
  std::vector<std::string> overrides;
  bool json = false;
  std::string backend;
  std::string fidelity = "flow";
  std::optional<std::string> seed;
  std::optional<std::string> out;
  bool record = false;
  std::string detector = "faultline";
  std::optional<std::string> listen;
  std::optional<std::string> address;
  std::optional<std::string> scenario;
  std::optional<std::string> metrics;
  std::vector<std::string> paths;
  std::string op = "all_reduce";
  std::string sizes = "1KiB..8GiB";
  std::optional<std::string> algorithm;
  std::optional<std::string> protocol;
  std::vector<std::string> step_times;
  std::optional<std::string> peak_memory;
  std::optional<int> case_number;
  std::optional<std::string> baseline;
  std::optional<std::string> write_baseline;
  std::optional<std::string> junit;
  std::optional<std::string> shard;
  std::vector<std::string> only;
  std::optional<std::string> hook;
  bool ends_on_hang = false;
  std::optional<std::string> host;
  std::optional<std::string> job;
  std::optional<std::string> since;
  bool control = false;
  std::optional<int> jobs;
  std::optional<std::string> csv;
  bool explain = false;
  bool blind_spots = false;
  std::string starter = "run";
};

/// Those of --set, and the seed.
std::vector<std::string> overrides_of(const Arguments& arguments);

// Each throws InputError or BackendError.
void require_out_to_record(const Arguments& arguments);
ExitStatus publish_run(RunResult result, const Arguments& arguments, RunFolder* folder);

ExitStatus run_command(const Arguments& arguments);
ExitStatus check_command(const Arguments& arguments);
ExitStatus estimate_command(const Arguments& arguments);
ExitStatus suite_command(const Arguments& arguments);
ExitStatus study_command(const Arguments& arguments);
ExitStatus plan_command(const Arguments& arguments);
ExitStatus merge_command(const Arguments& arguments);
ExitStatus collective_command(const Arguments& arguments);
ExitStatus calibrate_command(const Arguments& arguments);
ExitStatus diagnose_command(const Arguments& arguments);
ExitStatus attach_command(const Arguments& arguments);
ExitStatus drill_command(const Arguments& arguments);
ExitStatus watch_command(const Arguments& arguments);
ExitStatus history_command(const Arguments& arguments);
ExitStatus list_command(const Arguments& arguments);
ExitStatus init_command(const Arguments& arguments);
ExitStatus schema_command(const Arguments& arguments);

}  // namespace faultline::cli
