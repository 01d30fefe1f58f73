#include "faultline/core/telemetry/delivery.hpp"

namespace faultline {

Duration clock_offset(const TelemetrySettings& settings, std::uint64_t seed, Rank rank) {
  return scaled(settings.clock_skew, RandomStream(seed, RandomSource::kClockSkew).uniform(rank));
}

void Delivery::receive(const Report& report, Duration now) {
  if (settings_.loss > 0 && loss_.uniform(report.rank, now.count()) < settings_.loss) return;
  if (settings_.delay == 0s) {
    destination_.receive(report, now);
  } else {
    underway_.push_back({now + settings_.delay, report});
  }
}

void Delivery::tick(Duration now) {
  for (; !underway_.empty() && underway_.front().arrives_at <= now; underway_.pop_front()) {
    destination_.receive(underway_.front().report, underway_.front().arrives_at);
  }
  destination_.tick(now);
}

}  // namespace faultline
