#include "out_folder.hpp"

#include <fmt/core.h>

#include "console.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/trace.hpp"

namespace faultline::cli {
namespace {

/// Each command's JSON has another key after its version.
std::string command_of(std::string_view json) {
  constexpr std::array kSecondKeys{std::pair("scenario", "run"), std::pair("runs", "suite"),
                                   std::pair("study", "study"), std::pair("ranks", "diagnose")};
  json.remove_prefix(std::min(json.find(','), json.size()));
  for (const auto& [key, command] : kSecondKeys) {
    if (json.starts_with(fmt::format(",\n  \"{}\":", key))) return command;
  }
  return "other";
}

void set_other_result_aside(std::string_view json, const std::filesystem::path& folder) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(folder / "result.json", missing)) return;
  const std::string earlier = command_of(File(folder / "result.json", File::Mode::kRead).read(64));
  if (earlier == command_of(json)) return;
  const auto set_aside = [&](const char* name) {
    std::filesystem::rename(folder / name, folder / (earlier + '-' + name), missing);
  };
  set_aside("result.json");
  set_aside("report.html");
  if (earlier == "study") set_aside("result.csv");
  complain("note",
           fmt::format("the result of another command is kept as {}-result.json", (folder / earlier).string()));
}

}  // namespace

void prepare_out(const std::filesystem::path& folder) {
  if (folder.empty()) throw InputError("--out names no folder; use . for this one");
  for (const char* name : {"result.json", "report.html"}) prepare_file(folder / name);
}

void store_out(const std::string& json, const std::string& page, const std::filesystem::path& folder) {
  set_other_result_aside(json, folder);
  replace_file(folder / "result.json", json);
  replace_file(folder / "report.html", page);
}

void point_to_report(const std::filesystem::path& folder) {
  complain("note", "the report is " + (folder / "report.html").string());
}

void point_at_folder(const std::filesystem::path& folder, bool records, RunOptions& options) {
  options.flight_folder = folder / "flight";
  options.log_folder = folder / "logs";
  options.keeps_chronicle = true;
  if (records) options.record_to = folder / "telemetry";
}

void prepare_run_folder(const std::filesystem::path& folder, bool records) {
  prepare_out(folder);
  if (records) {
    prepare_file(folder / "trace.json");
  } else if (Recording::exists_in(folder / "telemetry")) {
    warn((folder / "telemetry").string() + " is of an earlier run, and is left as it is, with its trace.json");
  }
}

void store_run(const RunResult& result, const std::filesystem::path& folder, bool records) {
  store_out(to_json(result), to_html(result), folder);
  if (!result.recording_failure.empty())
    throw InputError(result.recording_failure + "; the recording ends there, and the result is whole");
  if (records) replace_file(folder / "trace.json", to_trace(result, folder / "telemetry"));
  point_to_report(folder);
}

}  // namespace faultline::cli
