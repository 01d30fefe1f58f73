#include "own_files.hpp"

#include <fstream>

#include <re2/re2.h>

#include "faultline/real/torch/rank_output.hpp"
#include "faultline/support/fingerprint.hpp"

namespace faultline::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kGlance = 64 << 10;

/// Empty if the file cannot be read, which makes it the user's.
std::string part_of(const fs::path& file, std::uintmax_t from, std::size_t most) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(most, '\0');
  stream.seekg(static_cast<std::streamoff>(from)).read(bytes.data(), std::ssize(bytes));
  bytes.resize(stream.gcount());
  return bytes;
}

std::string start_of(const fs::path& file) {
  std::error_code missing;
  return fs::is_regular_file(file, missing) ? part_of(file, 0, kGlance) : "";
}

/// Of the run whose result is here, also if `diagnose` has since put that under another name. Empty for none.
std::string backend_of_run(const fs::path& folder) {
  for (const char* name : {"result.json", "run-result.json"}) {
    const std::string json = start_of(folder / name);
    std::string backend;
    if (command_of_json(json) == "run" && RE2::PartialMatch(json, "\n  \"backend\": \"(\\w+)\"", &backend))
      return backend;
  }
  return "";
}

bool has_marks(const fs::path& folder) {
  std::error_code missing;
  return fs::exists(folder / real::kMarksFolder, missing);
}

bool is_own_file(const fs::path& folder, const fs::path& name) {
  const fs::path file = folder / name;
  const std::string text = name.filename();
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(file, missing);
  if (missing) return false;
  if (text.starts_with("rank-")) {
    // Release 0.1 made no marks.
    return has_marks(folder) ? fs::exists(folder / real::kMarksFolder / text, missing)
                             : backend_of_run(folder).starts_with("torch");
  }
  const std::string start = start_of(file);
  const auto has = [&](std::string_view mark) { return start.find(mark) != std::string::npos; };
  if (text.ends_with("result.json")) return !command_of_json(start).empty();
  if (text.ends_with("report.html")) return has(R"(<meta name="generator" content="faultline )");
  if (text.ends_with("result.csv")) return has("goodput,goodput_low");
  if (text == "manifest.json") return part_of(file, 0, size).find("faultline-telemetry") != std::string::npos;
  if (text == "reports.bin") return start.starts_with("FLTEL");
  if (text.ends_with("trace.json"))
    return RE2::PartialMatch(part_of(file, size - std::min<std::uintmax_t>(size, 64), 64),
                             R"(\],"displayTimeUnit":"ms","version":\d+\}\n$)");
  if (text.ends_with(".yaml")) {
    const std::string whole = part_of(file, 0, std::min<std::uintmax_t>(size, 64 * kGlance));
    return whole == signed_scenario(whole.substr(whole.find('\n') + 1));
  }
  if (*name.begin() == "shards") return !command_of_json(start).empty();
  // The names of dumps and of simulated logs are ours alone.
  return true;
}

}  // namespace

bool is_users_file(const fs::path& folder, const fs::path& name) {
  std::error_code is_no_file;
  const std::uintmax_t size = fs::file_size(folder / name, is_no_file);
  // An empty log may be one that the user's job has open.
  return !is_no_file && (size > 0 || name.extension() == ".log") && !is_own_file(folder, name);
}

std::string command_of_json(std::string_view json) {
  // Each command's JSON has keys of its own after the version.
  constexpr std::array kKeys{std::pair(R"("scenario": .*\n  "backend")", "run"),
                             std::pair(R"("runs": \d+,\n  "complete")", "suite"),
                             std::pair(R"("study": .*\n  "complete")", "study"),
                             std::pair(R"("plan": .*\n  "complete")", "plan"),
                             std::pair(R"("ranks": \d+,\n  "detector")", "diagnose"),
                             std::pair(R"("reference": \{\n    "steps")", "drill")};
  for (const auto& [keys, command] : kKeys) {
    if (RE2::PartialMatch(std::string(json.substr(0, kGlance)),
                          std::string(R"(^\{\n  "version": \d+,\n  )") + keys))
      return command;
  }
  return "";
}

std::string command_of_result(const fs::path& file) { return command_of_json(start_of(file)); }

std::string signed_scenario(const std::string& yaml) {
  return "# Written by faultline, which never replaces it once you have edited it: " + fingerprint_of(yaml) +
         '\n' + yaml;
}

std::vector<fs::path> run_files_in(const fs::path& folder, const std::string& subfolder) {
  static const RE2 kNames(
      R"(logs/((faultline-)?rank-\d+\.log|simulated-node\d+\.log|simulated-dmesg-node\d+\.txt)|calls/rank-\d+\.json)"
      R"(|flight/faultline_trace_rank_\d+|telemetry/(from-[^/]+/)?(manifest\.json|reports\.bin))");
  std::vector<fs::path> files;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder / subfolder, ignored), end; entry != end;
       entry.increment(ignored)) {
    if (!entry->path().filename().string().starts_with("from-")) entry.disable_recursion_pending();
    const fs::path name = subfolder / entry->path().lexically_relative(folder / subfolder);
    if (entry->is_regular_file(ignored) && RE2::FullMatch(name.string(), kNames)) files.push_back(name);
  }
  return files;
}

std::vector<fs::path> evidence_of_run(const fs::path& folder) {
  std::vector<fs::path> names;
  for (const char* subfolder : {"telemetry", "logs", "calls", "flight"})
    std::ranges::copy(run_files_in(folder, subfolder), std::back_inserter(names));
  names.insert(names.end(), {"trace.json", "faultline-trace.json"});
  std::erase_if(names, [&](const fs::path& name) { return !is_own_file(folder, name); });
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    const bool is_watched_job = name.starts_with("job-") && (has_marks(entry) || backend_of_run(entry) == "torch");
    if (is_watched_job || (name.starts_with("earlier-attempt-") && has_marks(folder))) names.emplace_back(name);
  }
  return names;
}

std::vector<fs::path> results_of_run(const fs::path& folder) {
  std::vector<fs::path> names;
  const bool has_run = has_marks(folder) || !backend_of_run(folder).empty();
  for (const std::string prefix : {"", "run-", "faultline-"}) {
    const std::string command = command_of_result(folder / (prefix + "result.json"));
    if (!has_run || (!command.empty() && command != "run" && command != "diagnose")) continue;
    for (const char* name : {"result.json", "report.html"}) {
      if (is_own_file(folder, prefix + name)) names.emplace_back(prefix + name);
    }
  }
  return names;
}

bool holds_simulation(const fs::path& folder) { return !has_marks(folder) && backend_of_run(folder) == "sim"; }

}  // namespace faultline::cli
