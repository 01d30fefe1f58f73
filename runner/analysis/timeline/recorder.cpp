#include "faultline/runner/analysis/timeline/recorder.hpp"

#include <set>
#include <utility>

namespace faultline {
namespace {

constexpr std::size_t kMostSuspects = 8;
constexpr std::size_t kMostInCloseUp = 24;

Ranks close_up_of(const Manifest& manifest, const std::vector<Ranks>& suspects) {
  std::set<Rank> chosen;
  for (std::size_t turn = 0; turn < kMostSuspects; ++turn) {
    for (const Ranks& ranks : suspects) {
      if (turn < ranks.size() && chosen.size() < kMostSuspects) chosen.insert(ranks[turn]);
    }
  }
  if (chosen.empty()) chosen.insert(0);

  // Each of their groups in turn gives its next nearest members.
  std::vector<std::pair<const Ranks*, int>> places;
  for (const Rank rank : chosen) {
    for (const CommunicatorInfo& group : manifest.communicators) {
      if (contains(group.ranks, rank)) places.emplace_back(&group.ranks, group.member_of(rank));
    }
  }
  for (int distance = 1; distance < static_cast<int>(kMostInCloseUp); ++distance) {
    for (const auto& [members, member] : places) {
      for (const int peer : {member - distance, member + distance}) {
        if (peer >= 0 && peer < std::ssize(*members) && chosen.size() < kMostInCloseUp)
          chosen.insert((*members)[peer]);
      }
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

void TimelineRecorder::start_epoch(const Manifest& manifest, Duration now) {
  if (!first_manifest_ || manifest.rank_count() > first_manifest_->rank_count()) first_manifest_ = manifest;
  manifest_ = manifest;
  view_.emplace(manifest_);
  if (!heat_) heat_.emplace(manifest.rank_count(), manifest.period);
  heat_->start_epoch(manifest.rank_count(), now);
  steps_.start_epoch(manifest.rank_count());
  origin_ = now;
  earlier_diagnoses_ = timeline_.chains.size();
}

void TimelineRecorder::receive(const Report& report, Duration now) {
  view_->update(report, now);
  heat_->receive(report, now);
  steps_.receive(report, now);
}

void TimelineRecorder::follow_manifest(const Manifest& manifest) {
  if (origin_ == 0s) first_manifest_ = manifest;
  manifest_ = manifest;
  view_->follow_manifest();
}

void TimelineRecorder::tick(Duration now, const std::vector<Diagnosis>& diagnoses) {
  heat_->tick(now);
  std::vector<WaitChain>& chains = timeline_.chains;
  chains.resize(std::min(earlier_diagnoses_ + diagnoses.size(), RunTimeline::kMostChains));
  for (std::size_t i = earlier_diagnoses_; i < chains.size(); ++i) {
    const Diagnosis& diagnosis = diagnoses[i - earlier_diagnoses_];
    if (origin_ + diagnosis.at == now) chains[i] = chain_of(diagnosis, *view_);
  }
}

RunTimeline TimelineRecorder::so_far(Duration end, const std::vector<Ranks>& suspects) const {
  RunTimeline timeline = timeline_;
  if (!heat_) return timeline;
  timeline.heat = HeatGauge(*heat_).finish(*first_manifest_, end);
  timeline.steps = steps_.log();
  timeline.close_up = close_up_of(*first_manifest_, suspects);
  return timeline;
}

}  // namespace faultline
