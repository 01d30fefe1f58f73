#include "faultline/faults/timeline.hpp"

#include <algorithm>

#include "faultline/faults/common_settings.hpp"

namespace faultline {
namespace {

Duration next_change_of(const Fault& fault, Duration now) {
  if (now < fault.at) return fault.at;
  if (now >= fault.end()) return kNever;
  const auto [period, down] = cycle_of(fault);
  if (period == 0s) return fault.end();
  const Duration into_period = (now - fault.at) % period;
  return std::min(fault.end(), now - into_period + (into_period < down ? down : period));
}

Condition condition_under(const Fault& fault, Duration now) {
  Condition condition;
  if (fault.is_active(now)) fault.kind->apply(fault.settings, now - fault.at, condition);
  return condition;
}

}  // namespace

Timeline::Timeline(std::vector<Fault> faults, const Cluster& cluster)
    : faults_(std::move(faults)), faults_of_(cluster.ranks()) {
  for (const Fault& fault : faults_) {
    const Ranks ranks = ranks_hit_by(fault, cluster);
    for (const Rank rank : ranks) faults_of_[rank].push_back(static_cast<int>(injected_.size()));
    victims_ = united(victims_, ranks);
    injected_.push_back(
        {.kind = fault.kind->name,
         .fault_class = fault.kind->fault_class,
         .component = component_of(fault),
         .ranks = ranks,
         .at = fault.at,
         .end = fault.end(),
         .link = fault.kind->site == Site::kLink ? std::optional(link_of(fault.settings)) : std::nullopt,
         .period = cycle_of(fault).period,
         .down = cycle_of(fault).down});
  }
}

bool Timeline::is_armed(int fault, Rank rank, Duration now) const {
  return faults_[fault].is_active(now) && !used_up_.contains({fault, rank});
}

Condition Timeline::condition(Rank rank, Duration now) const {
  Condition condition;
  for (const int index : faults_of_[rank]) {
    const Fault& fault = faults_[index];
    if (is_armed(index, rank, now)) fault.kind->apply(fault.settings, now - fault.at, condition);
  }
  return condition;
}

double Timeline::uplink_share(int leaf, Duration now) const {
  double share = 1;
  for (const Fault& fault : faults_) {
    if (fault.target.kind == Target::Kind::kSwitch && fault.target.index == leaf) {
      share *= condition_under(fault, now).port(Transport::kNic).share;
    }
  }
  return share;
}

Duration Timeline::next_change(Rank rank, Duration now) const {
  Duration next = kNever;
  for (const int index : faults_of_[rank]) next = std::min(next, next_change_of(faults_[index], now));
  return next;
}

std::optional<int> Timeline::armed_mismatch(Rank rank, Duration now, bool of_order) const {
  for (const int index : faults_of_[rank]) {
    if (faults_[index].kind->site != Site::kMismatch || !is_armed(index, rank, now)) continue;
    if ((mismatch_of(faults_[index].settings) == Mismatch::kOrder) == of_order) return index;
  }
  return std::nullopt;
}

std::optional<Mismatch> Timeline::next_mismatch(Rank rank, Duration now) const {
  const std::optional<int> index = armed_mismatch(rank, now, false);
  return index ? std::optional(mismatch_of(faults_[*index].settings)) : std::nullopt;
}

std::optional<Mismatch> Timeline::take(Rank rank, Duration now, bool of_order) {
  const std::optional<int> index = armed_mismatch(rank, now, of_order);
  if (!index) return std::nullopt;
  used_up_.emplace(*index, rank);
  note(*index, now);
  return mismatch_of(faults_[*index].settings);
}

bool Timeline::has_fault_yet_to_bite(Duration now) const {
  for (std::size_t index = 0; index < faults_.size(); ++index) {
    if (faults_[index].is_active(now) && !injected_[index].first_effect) return true;
  }
  return false;
}

void Timeline::note_effect(Rank rank, Site site, Duration now) {
  for (const int index : faults_of_[rank]) {
    if (faults_[index].kind->site == site && is_armed(index, rank, now)) note(index, now);
  }
}

void Timeline::note_link_effect(Rank rank, Transport link, Duration now) {
  for (const int index : faults_of_[rank]) {
    if (is_armed(index, rank, now) && condition_under(faults_[index], now).port(link).share < 1) note(index, now);
  }
}

void Timeline::cure(const Intervention& intervention, Duration now) {
  for (int index = 0; index < std::ssize(faults_); ++index) {
    Fault& fault = faults_[index];
    Injected& injected = injected_[index];
    if (!fault.is_active(now - origin_)) continue;
    const Site site = fault.kind->site;
    const bool is_in_process = site == Site::kStall || site == Site::kCrash;
    const Ranks cured = those_of(injected.ranks, [&](Rank rank) {
      if (site == Site::kMismatch) return injected.first_effect.has_value();
      return used_up_.contains({index, rank}) || contains(intervention.evicted, rank) ||
             (is_in_process && (intervention.restarts || contains(intervention.renewed, rank)));
    });
    for (const Rank rank : cured) used_up_.emplace(index, rank);
    if (cured != injected.ranks) continue;
    fault.lasts = now - origin_ - fault.at;
    injected.end = now;
  }
}

void Timeline::set_origin(Duration origin) {
  for (Fault& fault : faults_) fault.at -= origin - origin_;
  origin_ = origin;
}

void Timeline::note(int fault, Duration time) {
  time += origin_;
  injected_[fault].first_effect = std::min(time, injected_[fault].first_effect.value_or(time));
}

}  // namespace faultline
