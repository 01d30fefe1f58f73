#include "faultline/detectors/analyzer/lateness.hpp"

#include <algorithm>

namespace faultline::analyzer {
namespace {

bool is_overlapped(const CommunicatorReport& each) { return each.overlapped * kStaysPerOverlap > each.stays; }

/// The stays of a rank on its other communicators that `count`, beside those on this one.
bool are_few(const Report& report, const CommunicatorReport& busiest, bool (*count)(const CommunicatorReport&)) {
  constexpr std::uint64_t kStaysPerOtherStay = 8;
  std::uint64_t stays = 0;
  for (const CommunicatorReport& each : report.communicators)
    stays += &each != &busiest && count(each) ? each.stays : 0;
  return stays * kStaysPerOtherStay <= busiest.stays;
}

/// Its overlapped ops have been open for so much longer than a peer's that it may have waited for them.
bool may_have_waited(const Effort& effort, const Effort& peer) {
  constexpr float kMostLonger = 0.1F;
  for (std::size_t i = 0; i < effort.overlapped.size(); ++i) {
    if (peer.is_known && effort.overlapped[i] > peer.overlapped[i] + kMostLonger) return true;
  }
  return false;
}

}  // namespace

void Lateness::sample(int communicator, Duration now) {
  const Ranks& members = view_.manifest().communicators[communicator].ranks;
  const CommunicatorReport* first = view_.report(members.front()).communicator(communicator);
  if (first == nullptr || members.size() < 2 || view_.silent_for(members.front(), now) >= view_.manifest().period)
    return;
  // A rank is also late to an op that follows a wait in another group, so such ops must be few.
  const auto may_block = [](const CommunicatorReport& each) {
    return !is_overlapped(each) || each.current.signature.op == Op::kSendRecv;
  };
  if (is_overlapped(*first) || !are_few(view_.report(members.front()), *first, may_block)) return;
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
  const Ranks& members = view_.manifest().communicators[communicator].ranks;
  const Report& first = view_.report(members.front());
  const CommunicatorReport* busiest = first.communicator(communicator);
  const bool overlaps_often = busiest != nullptr && !are_few(first, *busiest, is_overlapped);
  for (const Rank rank : members) {
    const Effort& effort = efforts[rank];
    Recent<8>& seconds = seconds_[rank];
    const bool is_unsure = overlaps_often && (may_have_waited(effort, efforts[members.front()]) ||
                                              may_have_waited(effort, efforts[members.back()]));
    if (effort.is_known && seconds.size() >= kFewestSamples && effort.own > 0 && !is_unsure) {
      const double median = (seconds.median() + seconds.quantile_of_last(8, 0.6)) / 2;
      excesses[rank] = static_cast<float>(median * effort.stays / effort.own);
    }
    seconds.clear();
  }
}

}  // namespace faultline::analyzer
