#include "faultline/runner/diagnose/diagnose.hpp"

#include <fmt/ranges.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/detectors/explain/explain.hpp"
#include "faultline/detectors/flight/analysis.hpp"
#include "faultline/logs/job_state.hpp"
#include "faultline/runner/analysis/telemetry_fanout.hpp"
#include "faultline/runner/diagnose/evidence_files.hpp"
#include "faultline/support/secrets.hpp"

namespace faultline {
namespace {

/// Returns how many files were text.
std::size_t read_logs(const EvidenceFiles& files, logs::JobLog& log, std::vector<std::string>& warnings,
                      const DiagnoseOptions& options) {
  constexpr std::size_t kMostWarnings = 10;
  logs::LogReader reader(log);
  std::size_t texts = 0;
  std::size_t problems = 0;
  for (const auto& [path, name] : files.others) {
    bool has_text = false;
    std::string problem;
    reader.begin_file(name);
    try {
      logs::read_text(path, [&](std::string_view block) {
        has_text = true;
        reader.add(block);
      });
      // An empty log is no news, but an empty dump is.
      if (!has_text && (files.dumps.empty() ? files.others.size() == 1 : !path.has_extension()))
        problem = "it is empty";
    } catch (const logs::TooManyMessages&) {
      throw;
    } catch (const InputError& error) {
      problem = error.what();
    }
    if (has_text || problem.empty()) reader.end_file();
    texts += has_text ? 1 : 0;
    if (!problem.empty() && ++problems <= kMostWarnings)
      warnings.push_back(fmt::format("{} is {}: {}", name, has_text ? "read only in part" : "left out", problem));
    if (options.on_progress)
      options.on_progress(static_cast<double>(log.files.size()) / static_cast<double>(files.others.size()));
  }
  if (problems > kMostWarnings)
    warnings.push_back(fmt::format("{} more files could not be read", problems - kMostWarnings));
  return texts;
}

DiagnoseResult diagnose_stopped_job(const EvidenceFiles& files, const std::string& given,
                                    const DiagnoseOptions& options) {
  flight::Folder folder = flight::read_dumps(files.dumps, options.on_progress);
  DiagnoseResult result{.detector = "faultline", .warnings = std::move(folder.warnings)};
  logs::JobLog log;
  const std::size_t texts = read_logs(files, log, result.warnings, options);
  const flight::Record record(std::move(folder.dumps));
  if (record.ranks() == 0 &&
      (texts == 0 || (!files.dumps.empty() && std::ranges::all_of(log.facts, &logs::Fact::is_remark))))
    throw InputError(fmt::format(
        "{} holds no flight-recorder dump that can be read, no log, and no recorded telemetry; make that with "
        "'faultline run FILE --out DIR --record'{}",
        given, result.warnings.empty() ? "" : " (" + result.warnings.front() + ')'));
  result.sources =
      record.ranks() == 0 ? "logs" : (texts == 0 ? "flight-recorder dumps" : "flight-recorder dumps and logs");

  explain::JobState state = logs::state_of(log, record.ranks());
  if (record.ranks() > 0) state = combine(flight::state_of(record), std::move(state));
  result.ranks = static_cast<int>(state.ranks.size());
  result.outcome = state.outcome;
  result.diagnoses = diagnose(state);
  std::ranges::move(flight::find_stragglers(record), std::back_inserter(result.diagnoses));
  std::ranges::move(state.warnings, std::back_inserter(result.warnings));
  if (!options.keeps_timeline) return result;
  result.timeline.emplace();
  for (const Diagnosis& diagnosis : result.diagnoses)
    result.timeline->chains.push_back(chain_of(diagnosis, state));
  return result;
}

/// What only dumps or logs show is added, and an error that they show replaces a guess about the same ranks.
void add_to_recording(DiagnoseResult& result, DiagnoseResult more) {
  if (more.outcome != JobOutcome::kUnknown) result.outcome = more.outcome;
  for (Diagnosis& found : more.diagnoses) {
    const auto known = std::ranges::find_if(result.diagnoses, [&](const Diagnosis& diagnosis) {
      return !diagnosis.cleared_at && is_slowness(diagnosis.fault_class) == is_slowness(found.fault_class) &&
             (diagnosis.ranks.empty() || found.ranks.empty() || overlap(diagnosis.ranks, found.ranks));
    });
    if (known == result.diagnoses.end()) {
      found.first_at = found.at = result.length;
      result.diagnoses.push_back(std::move(found));
      if (result.timeline) result.timeline->chains.emplace_back();
    } else if (found.fault_class == FaultClass::kH3 && !found.ranks.empty()) {
      found.first_at = known->first_at;
      found.at = known->at;
      *known = std::move(found);
    }
  }
  std::ranges::move(more.warnings, std::back_inserter(result.warnings));
}

/// Passes a recording on, and notes how each rank's part of it ends.
class RecordedDetector final : public TelemetrySink {
 public:
  RecordedDetector(Detector& detector, TimelineRecorder* timeline_recorder, Duration origin, int ranks)
      : detector_(detector), timeline_recorder_(timeline_recorder), origin_(origin), phases_(ranks) {}

  void receive(const Report& report, Duration now) override {
    phases_[report.rank] = report.phase;
    detector_.receive(report, now);
    if (timeline_recorder_ != nullptr) timeline_recorder_->receive(report, origin_ + now);
  }

  void tick(Duration now) override {
    detector_.tick(now);
    if (timeline_recorder_ != nullptr) timeline_recorder_->tick(origin_ + now, detector_.diagnoses());
  }

  JobOutcome outcome() const {
    const auto count = [&](Phase phase) { return std::ranges::count(phases_, phase); };
    if (count(Phase::kFinished) == std::ssize(phases_)) return JobOutcome::kCompleted;
    const bool has_ended = count(Phase::kFailed) + count(Phase::kCancelled) > 0;
    for (const Diagnosis& diagnosis : detector_.diagnoses()) {
      if (!diagnosis.cleared_at && diagnosis.fault_class <= FaultClass::kH3)
        return has_ended && diagnosis.fault_class == FaultClass::kH3 ? JobOutcome::kFailed : JobOutcome::kHung;
    }
    if (!has_ended) return JobOutcome::kUnknown;
    return count(Phase::kFailed) > 0 ? JobOutcome::kFailed : JobOutcome::kCancelled;
  }

 private:
  Detector& detector_;
  TimelineRecorder* timeline_recorder_;
  Duration origin_;
  std::vector<Phase> phases_;
};

DiagnoseResult diagnose_recording(const std::filesystem::path& folder, const DetectorChoice& choice,
                                  const DiagnoseOptions& options) {
  DiagnoseResult result{choice.name};
  TimelineRecorder timeline_recorder;
  for (const auto& [origin, path] : recordings_in(folder)) {
    const Recording recording(path);
    const std::unique_ptr<Detector> detector = make_detector(choice, recording.manifest());
    if (options.keeps_timeline) timeline_recorder.start_epoch(recording.manifest(), origin);
    result.ranks = recording.manifest().rank_count();
    RecordedDetector recorded(*detector, options.keeps_timeline ? &timeline_recorder : nullptr, origin,
                              result.ranks);
    const Recording::Extent extent = recording.replay(recorded, options.on_progress);
    result.outcome = recorded.outcome();
    result.length = origin + extent.end;
    clear_all(result.diagnoses, origin);
    append_epoch(result.diagnoses, detector->diagnoses(), recording.manifest(), origin);
    result.insights = detector->insights();
    for (Suspect& suspect : result.insights.suspects) suspect.at += origin;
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

/// A part that is slow is a diagnosis. So is work that is badly divided, once it costs this share of the step.
std::vector<Diagnosis> diagnoses_of(const trace::Causes& found) {
  constexpr double kLeastCostOfWorkload = 0.1;
  constexpr double kLeastCostOfPart = 0.03;
  std::vector<Diagnosis> diagnoses;
  for (const trace::Cause& cause : found.causes) {
    Diagnosis diagnosis{.fault_class = FaultClass::kS1,
                        .evidence = cause.evidence,
                        .step_cost = 1 - cause.step_without / found.replayed_step};
    const bool is_link = cause.kind == trace::Cause::Kind::kSlowLink;
    const bool is_part = is_link || cause.kind == trace::Cause::Kind::kSlowWorker;
    if (*diagnosis.step_cost < (is_part ? kLeastCostOfPart : kLeastCostOfWorkload)) continue;
    if (is_part) diagnosis.ranks = cause.ranks;
    if (!is_part) diagnosis.component = Component::kWorkload;
    if (is_link) {
      diagnosis.fault_class = FaultClass::kS2;
      diagnosis.action = Action::kCheckFabric;
      diagnosis.is_ambiguous = cause.ranks.size() > 1;
    }
    diagnoses.push_back(std::move(diagnosis));
  }
  return diagnoses;
}

/// Beside other evidence, traces that cannot be used are only a warning.
void add_traces(DiagnoseResult& result, const EvidenceFiles& files, bool is_only_evidence) try {
  const trace::Trace traced = trace::read_trace(files.traces);
  result.causes = trace::find_causes(traced);
  result.ranks = std::max(result.ranks, static_cast<int>(traced.ranks.size()));
  std::ranges::copy(traced.assumptions, std::back_inserter(result.warnings));
  if (traced.steps.size() < 3)
    result.warnings.emplace_back("fewer than three steps cannot tell a slow worker from chance; trace more");
  // Telemetry covers the whole run, and the calls only its start.
  if (files.recording) return;
  for (Diagnosis& diagnosis : diagnoses_of(*result.causes)) {
    result.diagnoses.push_back(std::move(diagnosis));
    if (result.timeline) result.timeline->chains.emplace_back();
  }
} catch (const InputError& error) {
  if (is_only_evidence) throw;
  result.warnings.push_back(fmt::format("the traces are left out: {}", error.what()));
}

DiagnoseResult diagnose_evidence(const std::vector<std::string>& paths, const DetectorChoice& choice,
                                 const DiagnoseOptions& options) {
  const EvidenceFiles files = find_evidence(paths);
  const std::string given = fmt::format("{}", fmt::join(paths, ", "));
  if (files.recording) {
    DiagnoseResult result = diagnose_recording(*files.recording, choice, options);
    if (!files.dumps.empty() || !files.others.empty())
      add_to_recording(result, diagnose_stopped_job(files, given, options));
    if (!files.traces.empty()) add_traces(result, files, false);
    return result;
  }
  if (choice.kind != detector_kinds().data())
    throw InputError(fmt::format(
        "{} holds no recorded telemetry, and only faultline reads dumps and logs; leave out --detector", given));
  if (files.traces.empty()) return diagnose_stopped_job(files, given, options);
  DiagnoseResult result{.detector = "faultline", .sources = "traces", .timeline = RunTimeline{}};
  if (!files.dumps.empty() || !files.others.empty()) {
    // A licence or a script beside the traces is no log of a job.
    DiagnoseResult stopped = diagnose_stopped_job(files, given, options);
    if (stopped.ranks > 0 || !stopped.diagnoses.empty()) {
      result = std::move(stopped);
      result.sources += " and traces";
    }
  }
  add_traces(result, files, result.diagnoses.empty());
  return result;
}

}  // namespace

DiagnoseResult diagnose(const std::vector<std::string>& paths, const DetectorChoice& choice,
                        const DiagnoseOptions& options) {
  DiagnoseResult result = diagnose_evidence(paths, choice, options);
  // Dumps and traces hold no messages, but they do hold the job's names for its groups and files.
  for (Diagnosis& diagnosis : result.diagnoses) diagnosis.evidence = masked(diagnosis.evidence);
  for (std::string& warning : result.warnings) warning = masked(warning);
  for (std::size_t i = 0; result.timeline && i < result.timeline->chains.size(); ++i) {
    for (WaitLink& link : result.timeline->chains[i]) link.place = masked(link.place);
  }
  return result;
}

}  // namespace faultline
