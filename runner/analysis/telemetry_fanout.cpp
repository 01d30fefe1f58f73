#include "faultline/runner/analysis/telemetry_fanout.hpp"

#include <set>
#include <utility>

#include "faultline/core/error.hpp"
#include "faultline/core/job/probe_profiles.hpp"

namespace faultline {
namespace {

constexpr std::string_view kLaterPrefix = "from-";

}  // namespace

TelemetryFanout::TelemetryFanout(Options options)
    : options_(std::move(options)), earlier_(options_.detectors.size()), failures_(options_.detectors.size()) {}

template <class Write>
void TelemetryFanout::record(const Write& write) try {
  if (options_.record_to && recording_failure_.empty()) write();
} catch (const InputError& error) {
  recording_failure_ = error.what();
  if (options_.on_warning) options_.on_warning(recording_failure_ + "; the diagnosis goes on without a recording");
}

void TelemetryFanout::start_epoch(const Job& job, Duration now) {
  start_epoch(manifest_for_detectors(job, options_.telemetry), now);
  absent_.clear();
  for (Rank rank = 0; rank < job.rank_count(); ++rank) {
    if (!job.has(rank)) absent_.push_back(rank);
  }
}

std::unique_ptr<Detector> TelemetryFanout::start(std::size_t detector) {
  const OnDetectorFailure note = [this, detector](const std::string& why) { failures_[detector] = why; };
  return make_detector(options_.detectors[detector], *manifest_, options_.outlives_detectors ? note : nullptr);
}

void TelemetryFanout::retire(std::size_t detector, Duration now) {
  earlier_[detector] = diagnoses(detector);
  clear_all(earlier_[detector], now);
  detectors_[detector].reset();
}

void TelemetryFanout::follow_manifest(const Manifest& manifest, Duration now) {
  *manifest_ = manifest;
  record([&] { recorder_->replace_manifest(manifest); });
  for (std::size_t i = 0; i < detectors_.size(); ++i) {
    if (detectors_[i]->follow_manifest()) continue;
    retire(i, now);
    detectors_[i] = start(i);
  }
  if (options_.timeline_recorder != nullptr) options_.timeline_recorder->follow_manifest(manifest);
}

void TelemetryFanout::start_epoch(Manifest manifest, Duration now) {
  end_epoch();
  for (std::size_t i = 0; i < detectors_.size(); ++i) retire(i, now);
  detectors_.clear();
  origin_ = now;
  manifest_ = std::make_unique<Manifest>(std::move(manifest));
  record([&] {
    const std::filesystem::path first = *options_.record_to;
    recorder_ = Recorder(now == 0s ? first : first / (std::string(kLaterPrefix) + to_string(now)), *manifest_);
  });
  for (std::size_t i = 0; i < options_.detectors.size(); ++i) detectors_.push_back(start(i));
  if (options_.timeline_recorder != nullptr) options_.timeline_recorder->start_epoch(*manifest_, now);
  is_in_epoch_ = true;
}

void TelemetryFanout::end_epoch() {
  if (std::exchange(is_in_epoch_, false)) record([&] { recorder_->finish(); });
}

void TelemetryFanout::receive(const Report& report, Duration now) {
  if (!is_in_epoch_ || now < origin_) return;
  if (options_.timeline_recorder != nullptr) options_.timeline_recorder->receive(report, now);
  if (options_.link_peers != nullptr) options_.link_peers->receive(report, *manifest_);
  record([&] { recorder_->receive(report, now - origin_); });
  for (const auto& detector : detectors_) detector->receive(report, now - origin_);
}

void TelemetryFanout::tick(Duration now) {
  if (is_in_epoch_) {
    // A rank that the job goes on without is not dead.
    for (const Rank rank : absent_) receive({.rank = rank, .phase = Phase::kFinished}, now);
    record([&] { recorder_->tick(now - origin_); });
    for (const auto& detector : detectors_) detector->tick(now - origin_);
    if (options_.timeline_recorder != nullptr)
      options_.timeline_recorder->tick(now, detectors_.empty() ? std::vector<Diagnosis>{} : current(0));
  }
  last_tick_ = now;
  if (options_.on_tick) options_.on_tick(now);
}

std::vector<Diagnosis> TelemetryFanout::diagnoses(std::size_t detector) const {
  std::vector<Diagnosis> all = earlier_[detector];
  if (detector < detectors_.size() && detectors_[detector])
    append_epoch(all, current(detector), *manifest_, origin_);
  for (const auto& [index, stacks] : stacks_) {
    if (detector == 0) all.at(index).stacks = stacks;
  }
  for (const auto& [index, words] : remarks_) {
    if (detector == 0) all.at(index).evidence += words;
  }
  return all;
}

Insights TelemetryFanout::insights(std::size_t detector) const {
  Insights insights =
      detector < detectors_.size() && detectors_[detector] ? detectors_[detector]->insights() : Insights{};
  for (Suspect& suspect : insights.suspects) suspect.at += origin_;
  return insights;
}

void clear_all(std::vector<Diagnosis>& diagnoses, Duration now) {
  for (Diagnosis& diagnosis : diagnoses) diagnosis.cleared_at = diagnosis.cleared_at.value_or(now);
}

void append_epoch(std::vector<Diagnosis>& all, const std::vector<Diagnosis>& more, const Manifest& manifest,
                  Duration origin) {
  for (Diagnosis diagnosis : more) {
    std::set<int> hosts;
    for (const Rank rank : diagnosis.ranks) hosts.insert(manifest.ranks[rank].host);
    for (const int host : hosts) diagnosis.hosts.push_back(manifest.hosts[host]);
    diagnosis.first_at += origin;
    diagnosis.at += origin;
    if (diagnosis.cleared_at) *diagnosis.cleared_at += origin;
    all.push_back(std::move(diagnosis));
  }
}

std::map<Duration, std::filesystem::path> recordings_in(const std::filesystem::path& folder) {
  std::map<Duration, std::filesystem::path> recordings{{0s, folder}};
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kLaterPrefix) || !Recording::exists_in(entry.path())) continue;
    try {
      recordings.emplace(parse_duration(name.substr(kLaterPrefix.size())), entry.path());
    } catch (const InputError&) {
      continue;  // somebody's own folder
    }
  }
  return recordings;
}

}  // namespace faultline
