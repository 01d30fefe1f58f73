// Judges a detector's diagnoses against the injected faults. Each right answer takes its ranks from the earliest
// diagnoses of its class. A diagnosis is right if all of its ranks are taken and it has no flaw: it must not have
// cried early, hedged, blamed another part, or been cleared at the wrong time.
#include "faultline/runner/run/score/score.hpp"

#include <set>

#include "faultline/runner/run/score/claims.hpp"

namespace faultline {
namespace {

// A flap that is down for this long is a hang while it is down, and one that is up for this long is over
// meanwhile.
constexpr Duration kLongOutage = 2s;
constexpr Duration kLongRespite = 10s;

// Reports lag the job by up to this many periods.
constexpr int kLagPeriods = 3;

// Beyond its own latency, a detector has this time to clear, or these steps if they take longer.
constexpr Duration kTimeToClear = 30s;
constexpr int kStepsToClear = 5;

class Scorer {
 public:
  Scorer(const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected, const RunFacts& run)
      : diagnoses_(diagnoses),
        injected_(injected),
        run_(run),
        lag_(kLagPeriods * run.report_period),
        claims_(diagnoses),
        flaws_(diagnoses.size()),
        far_ends_(diagnoses.size()) {}

  Score score() {
    Score score;
    std::vector<RightAnswer> answers = right_answers(injected_);
    for (const RightAnswer& answer : answers) {
      Claims::Match match = take(answer, [&](std::size_t i) { return has_class_of(answer, diagnoses_[i]); });
      if (!match.missing.empty())
        score.missed.push_back({answer.fault_class, answer.ranks.empty() ? Ranks{} : match.missing});
      score.first_given_by.push_back(std::move(match.diagnoses));
    }
    // A port can show a fault that the job never met. Naming it is right, though not required.
    for (std::size_t index = 0; index < injected_.size(); ++index) {
      const Injected& fault = injected_[index];
      if (fault.first_effect && !fault.needs_no_diagnosis) continue;
      const RightAnswer& answer = answers.emplace_back(RightAnswer{fault.fault_class, fault.ranks, {index}});
      take(answer, [&](std::size_t i) { return has_class_of(answer, diagnoses_[i]); });
    }
    for (const RightAnswer& answer : answers) take_repeats(answer);
    for (std::size_t i = 0; i < diagnoses_.size(); ++i) score.verdicts.push_back(verdict_on(i));
    return score;
  }

 private:
  template <class Predicate>
  bool any_fault_of(const RightAnswer& answer, const Predicate& predicate) const {
    return std::ranges::any_of(answer.faults, [&](std::size_t index) { return predicate(injected_[index]); });
  }

  bool is_outage_of(const RightAnswer& answer, const Diagnosis& diagnosis) const {
    return diagnosis.fault_class == FaultClass::kH3 && any_fault_of(answer, [&](const Injected& fault) {
             return fault.down >= kLongOutage && fault.period > 0s && diagnosis.at >= fault.at &&
                    (diagnosis.at - fault.at) % fault.period < fault.down + lag_;
           });
  }

  bool has_class_of(const RightAnswer& answer, const Diagnosis& diagnosis) const {
    if (!any_fault_of(answer, [&](const Injected& fault) { return fault.at <= diagnosis.at; })) return false;
    return diagnosis.fault_class == answer.fault_class ||
           (answer.fault_class == FaultClass::kS2 && is_outage_of(answer, diagnosis));
  }

  Claims::Match take(const RightAnswer& answer, const std::function<bool(std::size_t)>& fits) {
    Claims::Match match = claims_.take(answer.ranks, fits);
    for (const std::size_t i : match.diagnoses) {
      take_far_end(answer, i);
      check_component(answer, i);
      check_clearing(answer, i);
    }
    return match;
  }

  /// A fault that goes on may be named again, once the earlier diagnosis is cleared.
  void take_repeats(const RightAnswer& answer) {
    for (std::size_t i = 0; i < diagnoses_.size(); ++i) {
      const Diagnosis& again = diagnoses_[i];
      const bool names_it = overlap(claims_.left(i), answer.ranks.empty() ? Ranks{kNoRank} : answer.ranks);
      if (!names_it || !(has_class_of(answer, again) || is_outage_of(answer, again))) continue;
      const auto is_still_open = [&](const Diagnosis& earlier) {
        return earlier.fault_class == again.fault_class && overlap(earlier.ranks, claims_.left(i)) &&
               earlier.cleared_at.value_or(kNever) > again.at;
      };
      if (any_fault_of(answer, [&](const Injected& fault) { return again.first_at - lag_ < fault.end; }) &&
          std::ranges::none_of(std::span(diagnoses_).first(i), is_still_open))
        take(answer, [&](std::size_t other) { return other == i; });
    }
  }

  /// Where the evidence fits both ends of a link, naming both is right.
  void take_far_end(const RightAnswer& answer, std::size_t i) {
    if (!diagnoses_[i].is_ambiguous || claims_.left(i).empty() || claims_.left(i).size() > answer.ranks.size())
      return;
    const Ranks extra = claims_.take_rest(i);
    if (any_fault_of(answer, [&](const Injected& fault) { return std::ranges::includes(fault.peers, extra); })) {
      far_ends_[i] = extra;
    } else {
      flaws_[i].insert(Flaw::kHedged);
    }
  }

  void check_component(const RightAnswer& answer, std::size_t i) {
    const Component said = diagnoses_[i].component;
    if (said != Component::kUnknown &&
        !any_fault_of(answer, [&](const Injected& fault) { return fault.component == said; }))
      flaws_[i].insert(Flaw::kWrongComponent);
  }

  /// Nothing can be seen of a fault while another has stopped the job.
  bool is_hidden_by_hang(const RightAnswer& answer, Duration time) const {
    for (std::size_t index = 0; index < injected_.size(); ++index) {
      const Injected& other = injected_[index];
      const bool stops_job = !is_slowness(other.fault_class) || other.down >= kLongOutage;
      if (stops_job && other.first_effect.value_or(kNever) <= time && time - kTimeToClear < other.end &&
          std::ranges::count(answer.faults, index) == 0)
        return true;
    }
    return false;
  }

  bool may_clear(const RightAnswer& answer, const Diagnosis& diagnosis, Duration time) const {
    const auto pauses_or_ends = [&](const Injected& fault) {
      return !fault.first_effect || fault.comes_and_goes || fault.end <= time + lag_ ||
             fault.down >= kLongOutage || fault.period - fault.down >= kLongRespite;
    };
    const auto takes_over = [&](const Diagnosis& other) {
      return &other != &diagnosis && other.first_at <= time && other.cleared_at.value_or(kNever) > time &&
             has_class_of(answer, other) &&
             overlap(other.ranks,
                     those_of(answer.ranks, [&](Rank rank) { return contains(diagnosis.ranks, rank); }));
    };
    const auto ends_it = [&](Duration recovery) { return diagnosis.first_at <= recovery && recovery <= time; };
    return time + lag_ >= run_.end || any_fault_of(answer, pauses_or_ends) || is_hidden_by_hang(answer, time) ||
           std::ranges::any_of(run_.recoveries, ends_it) || std::ranges::any_of(diagnoses_, takes_over);
  }

  void check_clearing(const RightAnswer& answer, std::size_t i) {
    const Diagnosis& diagnosis = diagnoses_[i];
    if (diagnosis.cleared_at && !may_clear(answer, diagnosis, *diagnosis.cleared_at))
      flaws_[i].insert(Flaw::kClearedEarly);

    const Duration until = std::min(diagnosis.cleared_at.value_or(kNever), run_.end);
    const Duration allowed =
        latency_of(diagnosis, injected_).value_or(0s) + std::max(kTimeToClear, kStepsToClear * run_.step);
    const auto justifies = [&](const Injected& fault) {
      return (diagnosis.ranks.empty() || overlap(fault.ranks, diagnosis.ranks)) && fault.at <= until &&
             until - allowed <= fault.end;
    };
    // A job that waits for spares sends no telemetry that could clear it.
    const bool has_led_to_recovery =
        std::ranges::any_of(run_.recoveries, [&](Duration at) { return at >= diagnosis.first_at; });
    if (!has_led_to_recovery && !is_hidden_by_hang(answer, until) && std::ranges::none_of(injected_, justifies))
      flaws_[i].insert(Flaw::kClearedLate);
  }

  Verdict verdict_on(std::size_t i) const {
    const Diagnosis& diagnosis = diagnoses_[i];
    const auto had_begun = [&](const Injected& fault) { return fault.at <= diagnosis.first_at; };
    const auto is_innocent = [&](Rank rank) {
      return !contains(far_ends_[i], rank) && std::ranges::none_of(injected_, [&](const Injected& fault) {
        return fault.at <= diagnosis.at && contains(fault.ranks, rank);
      });
    };
    Verdict verdict{.latency = latency_of(diagnosis, injected_),
                    .is_early = std::ranges::none_of(injected_, had_begun),
                    .accuses_innocent = std::ranges::any_of(diagnosis.ranks, is_innocent)};
    if (!verdict.latency) return verdict;
    verdict.first_alarm = *verdict.latency - std::min(diagnosis.at - diagnosis.first_at, *verdict.latency);
    verdict.names_node = !verdict.is_early && diagnosis.is_ambiguous && diagnosis.hosts.size() == 1 &&
                         diagnosis.fault_class == FaultClass::kH3 && verdict.accuses_innocent &&
                         std::ranges::any_of(injected_, [&](const Injected& fault) {
                           return fault.fault_class == FaultClass::kH3 && overlap(fault.ranks, diagnosis.ranks) &&
                                  (fault.component == Component::kGpu || fault.component == Component::kNvlink);
                         });
    if (verdict.names_node) verdict.accuses_innocent = false;
    if (diagnosis.fault_class == FaultClass::kUndetermined && !verdict.is_early)
      verdict.kind = Verdict::Kind::kVague;
    if (!claims_.left(i).empty()) return verdict;
    if (verdict.is_early) verdict.flaws.push_back(Flaw::kEarly);
    verdict.flaws.insert(verdict.flaws.end(), flaws_[i].begin(), flaws_[i].end());
    if (verdict.flaws.empty()) verdict.kind = Verdict::Kind::kRight;
    return verdict;
  }

  const std::vector<Diagnosis>& diagnoses_;
  const std::vector<Injected>& injected_;
  const RunFacts& run_;
  Duration lag_;
  Claims claims_;
  // By diagnosis.
  std::vector<std::set<Flaw>> flaws_;
  std::vector<Ranks> far_ends_;
};

}  // namespace

Score score(const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected, const RunFacts& run) {
  return Scorer(diagnoses, injected, run).score();
}

}  // namespace faultline
