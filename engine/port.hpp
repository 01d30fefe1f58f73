#pragma once

#include <utility>

#include "faultline/core/telemetry/report.hpp"

namespace faultline::engine {

/// What the hardware of a port counts while faults take it down and up. Times never go back.
class Port {
 public:
  void set_down(bool shows_down, Duration now) {
    state_at(now);
    state_.set_up(!shows_down);
    is_retrying_ = is_retrying_ && shows_down;
  }

  /// Something wants to cross it.
  void use(Duration now) {
    if (!state_.up && !std::exchange(is_retrying_, true)) counted_until_ = now;
  }

  const PortState& state_at(Duration now) {
    const auto retries = is_retrying_ ? (now - counted_until_) / kRetryInterval : 0;
    state_.retries += retries;
    counted_until_ += retries * kRetryInterval;
    return state_;
  }

 private:
  // How often a port sends again what was not acknowledged. An assumption: only the count's growth means anything.
  static constexpr Duration kRetryInterval = 50ms;

  PortState state_;
  bool is_retrying_ = false;
  Duration counted_until_{};
};

}  // namespace faultline::engine
