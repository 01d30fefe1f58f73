#include "faultline/runner/diagnose.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/detectors/flight/analysis.hpp"
#include "faultline/runner/telemetry_fanout.hpp"

namespace faultline {
namespace {

DiagnoseResult diagnose_dumps(const std::filesystem::path& path, const DiagnoseOptions& options) {
  flight::Folder folder = flight::read_folder(path, options.on_progress);
  const flight::Record record(std::move(folder.dumps));
  DiagnoseResult result{.detector = "faultline",
                        .ranks = record.ranks(),
                        .diagnoses = flight::find_mismatches(record),
                        .warnings = std::move(folder.warnings),
                        .is_of_dumps = true};
  Ranks out_of_step;
  for (const Diagnosis& mismatch : result.diagnoses) out_of_step = united(out_of_step, mismatch.ranks);
  std::ranges::move(flight::find_hangs(record, out_of_step), std::back_inserter(result.diagnoses));
  std::ranges::move(flight::find_stragglers(record), std::back_inserter(result.diagnoses));
  if (options.keeps_timeline) result.timeline = {.chains = flight::chains_of(record, result.diagnoses)};

  if (const Ranks missing = record.missing(); !missing.empty())
    result.warnings.push_back("there is no dump from " + describe_ranks(missing));
  if (record.groups().empty() ||
      std::ranges::all_of(record.groups(), [](const auto& group) { return group.local_id < 0; }))
    result.warnings.emplace_back(
        "the dumps have no entries; set TORCH_FR_BUFFER_SIZE=2000 in the job, or TORCH_NCCL_TRACE_BUFFER_SIZE in "
        "older releases. Gloo records no send or receive");
  return result;
}

class RecordedDetector final : public TelemetrySink {
 public:
  RecordedDetector(Detector& detector, TimelineRecorder& timeline_recorder, Duration origin)
      : detector_(detector), timeline_recorder_(timeline_recorder), origin_(origin) {}

  void receive(const Report& report, Duration now) override {
    detector_.receive(report, now);
    timeline_recorder_.receive(report, origin_ + now);
  }

  void tick(Duration now) override {
    detector_.tick(now);
    timeline_recorder_.tick(origin_ + now, detector_.diagnoses());
  }

 private:
  Detector& detector_;
  TimelineRecorder& timeline_recorder_;
  Duration origin_;
};

DiagnoseResult diagnose_recording(const std::filesystem::path& folder, const DetectorChoice& choice,
                                  const DiagnoseOptions& options) {
  DiagnoseResult result{choice.name};
  TimelineRecorder timeline_recorder;
  for (const auto& [origin, path] : recordings_in(folder)) {
    const Recording recording(path);
    const std::unique_ptr<Detector> detector = make_detector(choice, recording.manifest());
    if (options.keeps_timeline) timeline_recorder.start_epoch(recording.manifest(), origin);
    RecordedDetector recorded(*detector, timeline_recorder, origin);
    const Recording::Extent extent = recording.replay(
        options.keeps_timeline ? static_cast<TelemetrySink&>(recorded) : *detector, options.on_progress);
    result.ranks = recording.manifest().rank_count();
    result.length = origin + extent.end;
    clear_all(result.diagnoses, origin);
    append_epoch(result.diagnoses, detector->diagnoses(), recording.manifest(), origin);
    if (extent.reports == 0)
      result.warnings.push_back(path.string() + " holds no report, so there was nothing to analyse");
    if (!extent.damage.empty())
      result.warnings.push_back(
          fmt::format("{}; only the first {} were analysed", extent.damage, approximately(extent.end)));
  }
  std::vector<Ranks> suspects(result.diagnoses.size());
  std::ranges::transform(result.diagnoses, suspects.begin(), &Diagnosis::ranks);
  if (options.keeps_timeline) result.timeline = timeline_recorder.so_far(result.length, suspects);
  return result;
}

}  // namespace

DiagnoseResult diagnose(const std::string& path, const DetectorChoice& choice, const DiagnoseOptions& options) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) throw InputError(fmt::format("{} does not exist", path));
  const std::filesystem::path folder = std::filesystem::is_directory(path, ignored)
                                           ? std::filesystem::path(path)
                                           : std::filesystem::absolute(path).parent_path();
  for (const std::filesystem::path& candidate : {folder, folder / "telemetry"}) {
    if (Recording::exists_in(candidate)) return diagnose_recording(candidate, choice, options);
  }
  if (choice.kind != detector_kinds().data())
    throw InputError(
        fmt::format("{} holds no recorded telemetry, and only faultline reads dumps; leave out --detector", path));
  return diagnose_dumps(std::filesystem::is_directory(folder / "flight", ignored) ? folder / "flight" : folder,
                        options);
}

}  // namespace faultline
