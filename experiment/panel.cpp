#include "faultline/experiment/panel.hpp"

#include <utility>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

constexpr std::string_view kLaterPrefix = "from-";

}  // namespace

Panel::Panel(Options options) : options_(std::move(options)), earlier_(options_.detectors.size()) {
  if (options_.record_to) {
    std::error_code ignored;
    for (const auto& [origin, folder] : recordings_in(*options_.record_to)) {
      if (origin == 0s) continue;
      for (const char* file : {"manifest.json", "reports.bin", ""})
        std::filesystem::remove(folder / file, ignored);
    }
  }
}

template <class Write>
void Panel::record(const Write& write) try {
  if (options_.record_to && recording_failure_.empty()) write();
} catch (const InputError& error) {
  if (!recorder_) throw;  // nothing has run yet
  recording_failure_ = error.what();
}

void Panel::meet(const Job& job, Duration now) {
  for (std::size_t i = 0; i < detectors_.size(); ++i) earlier_[i] = diagnoses(i);
  detectors_.clear();
  origin_ = now;
  manifest_ = std::make_unique<Manifest>(job.manifest(options_.telemetry));
  absent_ = those_of(job.workload().layout.group_of(0, Group::kWorld),
                     [&](Rank rank) { return !job.remains().has(rank); });
  record([&] {
    const std::filesystem::path first = *options_.record_to;
    recorder_ = Recorder(now == 0s ? first : first / (std::string(kLaterPrefix) + to_string(now)), *manifest_);
  });
  for (const DetectorChoice& choice : options_.detectors) detectors_.push_back(make_detector(choice, *manifest_));
  if (options_.chronicler != nullptr) options_.chronicler->meet(*manifest_, now);
  is_sitting_ = true;
}

void Panel::adjourn() {
  if (std::exchange(is_sitting_, false)) record([&] { recorder_->finish(); });
}

void Panel::receive(const Report& report, Duration now) {
  if (!is_sitting_ || now < origin_) return;
  if (options_.chronicler != nullptr) options_.chronicler->receive(report, now);
  record([&] { recorder_->receive(report, now - origin_); });
  for (const auto& detector : detectors_) detector->receive(report, now - origin_);
}

void Panel::tick(Duration now) {
  if (is_sitting_) {
    // A rank that the job goes on without is not dead.
    for (const Rank rank : absent_) receive({.rank = rank, .phase = Phase::kFinished}, now);
    record([&] { recorder_->tick(now - origin_); });
    for (const auto& detector : detectors_) detector->tick(now - origin_);
    if (options_.chronicler != nullptr)
      options_.chronicler->tick(now, detectors_.empty() ? std::vector<Diagnosis>{} : current(0));
  }
  last_tick_ = now;
  if (options_.on_tick) options_.on_tick(now);
}

std::vector<Diagnosis> Panel::diagnoses(std::size_t detector) const {
  std::vector<Diagnosis> all = earlier_[detector];
  append_meeting(all, current(detector), origin_);
  return all;
}

void append_meeting(std::vector<Diagnosis>& all, const std::vector<Diagnosis>& more, Duration origin) {
  for (Diagnosis& earlier : all) earlier.cleared_at = earlier.cleared_at.value_or(origin);
  for (Diagnosis diagnosis : more) {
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
