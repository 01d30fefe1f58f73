#include "out_folder.hpp"

#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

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
                                   std::pair("study", "study"), std::pair("plan", "plan"),
                                   std::pair("ranks", "diagnose")};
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

/// The lock is the process's, so that it ends however that does. A file system without locks gives none.
void lock(const std::filesystem::path& folder, FolderUse use) {
  // The processes of a run that was killed take a moment to go.
  constexpr Duration kLongestWait = 300ms;
  const int held = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int mode = (use == FolderUse::kAlone ? LOCK_EX : LOCK_SH) | LOCK_NB;
  for (Duration waited{}; flock(held, mode) != 0 && errno == EWOULDBLOCK; waited += 10ms) {
    if (waited >= kLongestWait)
      throw InputError(
          fmt::format("another faultline is writing to {}; wait for it, or name another --out", folder.string()));
    std::this_thread::sleep_for(10ms);
  }
}

/// Room on the disk that recordings, logs and dumps cannot take, as it is given back only for the result.
class ReservedRoom {
 public:
  void take(const std::filesystem::path& folder) {
    constexpr off_t kPiece = 256 << 10;
    constexpr off_t kMost = 8 << 20;
    give_back();
    file_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    const auto room = static_cast<off_t>(std::filesystem::space(folder).available);
    posix_fallocate(file_, 0, std::clamp(room / 4, kPiece, kMost));
  }

  /// Forked processes may still hold the file, so closing it would not be enough.
  void give_back() {
    if (file_ >= 0 && ftruncate(file_, 0) == 0) close(std::exchange(file_, -1));
  }

 private:
  int file_ = -1;
};

ReservedRoom& reserved_room() {
  static ReservedRoom room;
  return room;
}

/// Otherwise `diagnose` and `trace.json` would speak of another run than the result does.
void set_earlier_recording_aside(const std::filesystem::path& folder) {
  if (!Recording::exists_in(folder / "telemetry")) return;
  std::filesystem::path aside = folder / "earlier-run";
  std::error_code error;
  for (int number = 2; std::filesystem::exists(aside, error); ++number)
    aside = folder / fmt::format("earlier-run-{}", number);
  prepare_folder(aside);
  std::filesystem::rename(folder / "telemetry", aside / "telemetry", error);
  if (error)
    throw InputError(fmt::format("cannot move {} aside: {}", (folder / "telemetry").string(), error.message()));
  for (const char* name : {"calls", "trace.json", "result.json", "report.html"})
    std::filesystem::rename(folder / name, aside / name, error);
  warn(fmt::format("{} was of an earlier run, which is now in {}", (folder / "telemetry").string(),
                   aside.string()));
}

}  // namespace

void prepare_out(const std::filesystem::path& folder, FolderUse use) {
  if (folder.empty()) throw InputError("--out names no folder; use . for this one");
  for (const char* name : {"result.json", "report.html"}) prepare_file(folder / name);
  lock(folder, use);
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
  options.keeps_timeline = true;
  if (!records) return;
  options.record_to = folder / "telemetry";
  options.calls_folder = folder / "calls";
}

void prepare_run_folder(const std::filesystem::path& folder, bool records) {
  prepare_out(folder);
  if (records) {
    prepare_file(folder / "trace.json");
  } else {
    set_earlier_recording_aside(folder);
  }
  reserved_room().take(folder);
}

void store_run(const RunResult& result, const std::filesystem::path& folder, bool records) {
  reserved_room().give_back();
  store_out(to_json(result), to_html(result), folder);
  try {
    result.dumps.write(folder / "flight");
    sim::remove_failure_logs(folder / "logs");
    sim::write_failure_logs(folder / "logs", result.dumps, result.ending);
  } catch (const InputError& error) {
    throw InputError(std::string(error.what()) + "; the dumps and logs end there, and the result is whole");
  }
  if (!result.recording_failure.empty())
    throw InputError(result.recording_failure + "; the recording ends there, and the result is whole");
  if (records) replace_file(folder / "trace.json", to_trace(result, folder / "telemetry"));
  point_to_report(folder);
}

}  // namespace faultline::cli
