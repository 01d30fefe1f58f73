#include "run_folder.hpp"

#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "console.hpp"
#include "faultline/real/torch/rank_output.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/json.hpp"
#include "faultline/report/trace.hpp"
#include "own_files.hpp"

namespace faultline::cli {
namespace {

using Names = std::vector<std::filesystem::path>;

Names names_in_the_way(const std::filesystem::path& folder, const RunFolder::Contents& contents) {
  Names names;
  const auto add = [&](const char* subfolder) {
    std::ranges::copy(run_files_in(folder, subfolder), std::back_inserter(names));
  };
  if (contents.records) names.emplace_back("trace.json");
  if (contents.records) add("telemetry");
  if (contents.has_rank_files) add("logs");
  if (contents.has_rank_files && contents.records) add("calls");
  return names;
}

/// With the subfolders that this leaves empty.
void remove_or_move(const std::filesystem::path& folder, const Names& names, const std::filesystem::path& to) {
  std::error_code is_not_empty;
  for (const std::filesystem::path& name : names) {
    if (to.empty()) std::filesystem::remove(folder / name, is_not_empty);
    if (!to.empty()) move_file(folder / name, to / name);
    for (auto parent = name.parent_path(); !parent.empty(); parent = parent.parent_path())
      rmdir((folder / parent).c_str());
  }
}

void clear_earlier_run(const std::filesystem::path& folder, bool records) {
  Names names = evidence_of_run(folder);
  const auto is_recording = [](const std::filesystem::path& name) { return *name.begin() == "telemetry"; };
  // A recording is too costly to drop for nothing, but here it would be taken for this run's.
  if (holds_simulation(folder) && (records || std::ranges::none_of(names, is_recording)))
    return remove_or_move(folder, names, {});
  std::ranges::copy(results_of_run(folder), std::back_inserter(names));
  std::error_code missing;
  if (names.empty()) {
    std::filesystem::remove_all(folder / real::kMarksFolder, missing);
    return;
  }
  // Last, so that what a failure leaves behind is still known as ours.
  if (std::filesystem::exists(folder / real::kMarksFolder, missing)) names.emplace_back(real::kMarksFolder);
  std::filesystem::path aside = folder / "earlier-run";
  for (int number = 2; std::filesystem::exists(aside, missing); ++number)
    aside = folder / fmt::format("earlier-run-{}", number);
  remove_or_move(folder, names, aside);
  note(fmt::format("what an earlier run left in {} is now in {}", folder.string(), aside.string()));
}

}  // namespace

RunFolder::RunFolder(std::filesystem::path path, const Contents& contents)
    : path_(std::move(path)), records_(contents.records), reserves_room_(!contents.is_within_out) {
  claim_out(path_, names_in_the_way(path_, contents),
            contents.is_within_out ? FolderUse::kWithinOwn : FolderUse::kAlone);
  if (contents.needs_room) require_room(path_);
  clear_earlier_run(path_, records_);
  if (!contents.is_simulated) prepare_folder(path_ / real::kMarksFolder);
  reserve_room();
}

std::unique_ptr<RunFolder> RunFolder::open(const std::filesystem::path& path,
                                           const RunFolder::Contents& contents) try {
  return std::make_unique<RunFolder>(path, contents);
} catch (const NoRoom& error) {
  if (contents.needs_room) throw;
  warn(fmt::format("{}; the diagnosis goes on, and nothing is stored", error.what()));
  return nullptr;
}

void RunFolder::point_at(const std::filesystem::path& path, bool records, RunOptions& options) {
  options.flight_folder = path / "flight";
  options.script.log_folder = path / "logs";
  options.keeps_timeline = true;
  if (!records) return;
  options.record_to = path / "telemetry";
  options.script.calls_folder = path / "calls";
}

void RunFolder::reserve_room() {
  constexpr off_t kLeast = 256 << 10;
  constexpr off_t kMost = 8 << 20;
  if (!reserves_room_) return;
  room_ = ::open(path_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
  std::error_code unknown;
  const auto available = static_cast<off_t>(std::filesystem::space(path_, unknown).available);
  posix_fallocate(room_, 0, std::clamp(available / 4, kLeast, kMost));
}

/// Forked processes may still hold the file, so closing it would not be enough.
void RunFolder::give_room_back() {
  if (room_ >= 0 && ftruncate(room_, 0) == 0) close(std::exchange(room_, -1));
}

void RunFolder::store_so_far(const RunResult& result, Writes& writes) {
  give_room_back();
  store_out(to_json(result), to_html(result), path_, writes);
  reserve_room();
}

void RunFolder::store(const RunResult& result, Writes& writes) {
  give_room_back();
  const std::size_t failed_before = writes.failures().size();
  const std::filesystem::path report = store_out(to_json(result), to_html(result), path_, writes);
  const bool is_result_whole = writes.failures().size() == failed_before;
  if (const std::optional<SimulatedOutcome>& simulated = result.simulated) {
    writes.attempt([&] { simulated->dumps.write(path_ / "flight"); });
    writes.attempt([&] { sim::write_failure_logs(path_ / "logs", simulated->dumps, simulated->ending); });
  }
  if (!result.recording_failure.empty()) {
    writes.add_failure(result.recording_failure + ", so the recording ends there");
  } else if (records_) {
    writes.attempt([&] { store_file(path_, "trace.json", to_trace(result, path_ / "telemetry")); });
  }
  if (is_result_whole && writes.failures().size() > failed_before) writes.add_failure("the result is whole");
  if (reserves_room_) point_to_report(report);
}

}  // namespace faultline::cli
