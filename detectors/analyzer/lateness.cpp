#include "faultline/detectors/analyzer/lateness.hpp"

#include <algorithm>

namespace faultline::analyzer {

void Lateness::sample(int communicator, Duration now) {
  const Ranks& members = view_.manifest().communicators[communicator].ranks;
  const CommunicatorReport* first = view_.report(members.front()).communicator(communicator);
  if (first == nullptr || members.size() < 2 || view_.silent_for(members.front(), now) >= view_.manifest().period)
    return;
  // A rank is also late to an op that follows a wait in another group, so such ops must be few.
  constexpr std::uint64_t kStaysPerOtherStay = 8;
  std::uint64_t other_stays = 0;
  for (const CommunicatorReport& each : view_.report(members.front()).communicators)
    other_stays += &each != first ? each.stays : 0;
  if (other_stays * kStaysPerOtherStay > first->stays || first->overlapped * kStaysPerOverlap > first->stays)
    return;
  for (const OpTiming& sampled : first->timings) {
    const auto stay_of = [&](Rank rank) -> double {
      const CommunicatorReport* own = view_.report(rank).communicator(communicator);
      if (own == nullptr) return NAN;
      const OpTiming* timing = std::ranges::find(own->timings, sampled.position, &OpTiming::position);
      return timing == own->timings.end() ? NAN : to_seconds(timing->exited_at - timing->entered_at);
    };
    stays_.clear();
    for (const Rank rank : members) {
      if (const double stay = stay_of(rank); !std::isnan(stay)) stays_.push_back(stay);
    }
    if (2 * stays_.size() <= members.size()) continue;
    // The median of two is one of them.
    const double typical = members.size() == 2 ? 0 : quantile(stays_, 0.5);
    for (const Rank rank : members) {
      const double stay = stay_of(rank);
      if (!std::isnan(stay))
        seconds_[rank].push(members.size() == 2 ? stays_[0] + stays_[1] - 2 * stay : typical - stay);
    }
  }
}

void Lateness::close(int communicator, const std::vector<Effort>& efforts, std::vector<float>& excesses) {
  constexpr std::size_t kFewestSamples = 4;
  for (const Rank rank : view_.manifest().communicators[communicator].ranks) {
    const Effort& effort = efforts[rank];
    Recent<8>& seconds = seconds_[rank];
    if (effort.is_known && seconds.size() >= kFewestSamples && effort.own > 0) {
      const double median = (seconds.median() + seconds.quantile_of_last(8, 0.6)) / 2;
      excesses[rank] = static_cast<float>(median * effort.stays / effort.own);
    }
    seconds.clear();
  }
}

}  // namespace faultline::analyzer
