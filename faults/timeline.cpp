#include "faultline/faults/timeline.hpp"

#include <algorithm>

#include "faultline/faults/common_settings.hpp"

namespace faultline {
namespace {

// A ramp rises in this many stairs, and a fault with a duty is there or not for a whole spell.
constexpr int kStairs = 32;
constexpr Duration kSpell = 10s;

Duration stair_of(const Fault& fault) { return std::max(fault.ramp.value_or(0s) / kStairs, Duration{1}); }

Duration next_change_of(const Fault& fault, Duration now) {
  if (now < fault.at) return fault.at;
  if (now >= fault.end()) return kNever;
  const Duration elapsed = now - fault.at;
  const auto next_multiple = [&](Duration interval) { return now - elapsed % interval + interval; };
  Duration next = fault.end();
  if (fault.ramp && elapsed < *fault.ramp) next = std::min(next, next_multiple(stair_of(fault)));
  if (fault.kind->delay != nullptr && elapsed < fault.kind->delay(fault.settings))
    next = std::min(next, fault.at + fault.kind->delay(fault.settings));
  if (fault.duty) next = std::min(next, next_multiple(kSpell));
  const auto [period, down] = cycle_of(fault);
  if (period == 0s) return next;
  return std::min(next, elapsed % period < down ? now - elapsed % period + down : next_multiple(period));
}

/// Adds that share of each slowdown in `full`.
void apply_in_part(const Condition& full, double share, Condition& condition) {
  const auto part_of = [&](double factor) { return 1 + (factor - 1) * share; };
  condition.compute_factor *= part_of(full.compute_factor);
  condition.checkpoint_factor *= part_of(full.checkpoint_factor);
  condition.input_delay += scaled(full.input_delay, share);
  condition.pcie_share /= part_of(1 / full.pcie_share);
  for (const Transport transport : kTransports)
    condition.port(transport).share /= part_of(1 / full.port(transport).share);
}

}  // namespace

Timeline::Timeline(std::vector<Fault> faults, const Cluster& cluster, std::uint64_t seed)
    : faults_(std::move(faults)), faults_of_(cluster.ranks()), spells_(seed, RandomSource::kDuty) {
  for (Fault& fault : faults_) {
    if (fault.kind->is_of_start) fault.at = 0s;
    if (waits_for_job(fault)) fault.at = kNever;
    const Ranks ranks = ranks_hit_by(fault, cluster);
    // Input that is late on every host is no host's fault.
    const bool is_of_storage =
        fault.kind->site == Site::kInput && std::ssize(ranks) == cluster.ranks() && cluster.nodes() > 1;
    for (const Rank rank : ranks) faults_of_[rank].push_back(static_cast<int>(injected_.size()));
    victims_ = united(victims_, ranks);
    injected_.push_back(
        {.kind = fault.kind->name,
         .fault_class = fault.kind->fault_class,
         .component = is_of_storage ? Component::kStorage : component_of(fault),
         .ranks = ranks,
         .at = fault.at,
         .end = std::min(fault.end(), kNever),
         .link = fault.kind->site == Site::kLink ? std::optional(link_of(fault.settings)) : std::nullopt,
         .period = cycle_of(fault).period,
         .down = cycle_of(fault).down,
         .comes_and_goes = fault.duty.has_value(),
         .needs_no_diagnosis = fault.kind->site == Site::kSave ||
                               (fault.kind->needs_no_target && std::ssize(ranks) == cluster.ranks()),
         .hits_checkpoint = hits_checkpoint(fault)});
  }
}

void Timeline::begin(int fault, Duration now) {
  injected_[fault].at = faults_[fault].at = now;
  injected_[fault].end = faults_[fault].end();
}

bool Timeline::is_armed(int fault, Rank rank, Duration now) const {
  return faults_[fault].is_active(now) && !used_up_.contains({fault, rank});
}

void Timeline::apply(int index, Duration now, Condition& condition) const {
  const Fault& fault = faults_[index];
  const Duration elapsed = now - fault.at;
  // The first spell is always one with the fault, so that it begins when the scenario says.
  if (!fault.is_active(now) ||
      (fault.duty && elapsed >= kSpell && spells_.uniform(index, elapsed / kSpell) >= *fault.duty))
    return;
  const std::int64_t stair = fault.ramp ? elapsed / stair_of(fault) + 1 : kStairs;
  if (stair >= kStairs) return fault.kind->apply(fault.settings, elapsed, condition);
  Condition full;
  fault.kind->apply(fault.settings, elapsed, full);
  apply_in_part(full, static_cast<double>(stair) / kStairs, condition);
}

Condition Timeline::condition_under(int index, Duration now) const {
  Condition condition;
  apply(index, now, condition);
  return condition;
}

Condition Timeline::condition(Rank rank, Duration now) const {
  Condition condition;
  for (const int index : faults_of_[rank]) {
    if (is_armed(index, rank, now)) apply(index, now, condition);
  }
  return condition;
}

double Timeline::uplink_share(int leaf, Duration now) const {
  double share = 1;
  for (int index = 0; index < std::ssize(faults_); ++index) {
    const Target& target = faults_[index].target;
    if (target.kind == Target::Kind::kSwitch && target.index == leaf)
      share *= condition_under(index, now).port(Transport::kNic).share;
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

void Timeline::adopt_effects(const Timeline& ahead, Duration now) {
  for (int index = 0; index < std::ssize(faults_); ++index) {
    const Duration effect = ahead.injected_[index].first_effect.value_or(kNever) - origin_;
    if (effect <= now) note(index, effect);
  }
}

void Timeline::note_effect(Rank rank, Site site, Duration now) {
  for (const int index : faults_of_[rank]) {
    if (faults_[index].kind->site == site && is_armed(index, rank, now)) note(index, now);
  }
}

void Timeline::use_up(Rank rank, Site site, Duration now, bool is_harmless) {
  for (const int index : faults_of_[rank]) {
    const FaultKind& kind = *faults_[index].kind;
    if (kind.site != site || !kind.happens_once || kind.delay != nullptr || !is_armed(index, rank, now)) continue;
    used_up_.emplace(index, rank);
    injected_[index].needs_no_diagnosis = is_harmless;
  }
}

bool Timeline::try_to_save(Duration now) {
  bool is_saved = true;
  for (const Rank rank : victims_) {
    const Condition then = condition(rank, now);
    if (then.has_full_disk) note_effect(rank, Site::kSave, now);
    is_saved = is_saved && !then.has_full_disk && !then.dead && !then.corruption;
  }
  return is_saved;
}

void Timeline::note_link_effect(Rank rank, Transport link, Duration now) {
  for (const int index : faults_of_[rank]) {
    if (is_armed(index, rank, now) && condition_under(index, now).port(link).share < 1) note(index, now);
  }
}

void Timeline::cure(const Intervention& intervention, Duration now) {
  for (int index = 0; index < std::ssize(faults_); ++index) {
    const Fault& fault = faults_[index];
    const Injected& injected = injected_[index];
    if (!fault.is_active(now - origin_)) continue;
    const Site site = fault.kind->site;
    const bool is_in_process = site == Site::kStall || site == Site::kCrash || site == Site::kNumbers;
    const Ranks cured = those_of(injected.ranks, [&](Rank rank) {
      if (injected.component == Component::kStorage) return false;
      if (site == Site::kMismatch) return injected.first_effect.has_value();
      return used_up_.contains({index, rank}) || contains(intervention.evicted, rank) ||
             (is_in_process && (intervention.restarts || contains(intervention.renewed, rank)));
    });
    for (const Rank rank : cured) used_up_.emplace(index, rank);
    if (cured == injected.ranks) end(index, now);
  }
}

void Timeline::end(int fault, Duration now) {
  if (!faults_[fault].is_active(now - origin_)) return;
  faults_[fault].lasts = now - origin_ - faults_[fault].at;
  injected_[fault].end = now;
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
