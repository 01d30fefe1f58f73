#include "faultline/real/plugin/stream_waits.hpp"

#include <algorithm>
#include <utility>

namespace faultline::plugin {

/// Null if the stream is being captured into a graph, or the driver refuses.
void* StreamWaits::record() {
  void* event = nullptr;
  int capture = 0;
  if (!get_capture_(stream_, &capture) || capture != 0) return nullptr;
  if (const std::lock_guard lock(mutex_); !spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  return (event != nullptr || create_event_(&event, 0)) && record_event_(event, stream_) ? event : nullptr;
}

void StreamWaits::begin(void* stream) {
  void* context = nullptr;
  if (depth_++ > 0 || !get_context_(&context) || context == nullptr) return;
  {
    const std::lock_guard lock(mutex_);
    if (context_ == nullptr) context_ = context;
    if (context != context_ || pending_.size() >= kMostPending) return;
  }
  stream_ = stream;
  void* event = record();
  is_timing_ = event != nullptr;
  const std::lock_guard lock(mutex_);
  if (is_timing_) pending_.push_back({event});
}

void StreamWaits::end() {
  depth_ = std::max(depth_ - 1, 0);
  if (depth_ > 0 || !std::exchange(is_timing_, false)) return;
  void* event = record();
  const std::lock_guard lock(mutex_);
  pending_.back().ended = event != nullptr ? event : pending_.back().begun;
}

void StreamWaits::poll(Duration now) {
  std::unique_lock lock(mutex_);
  while (!pending_.empty()) {
    const Wait wait = pending_.front();
    void* context = context_;
    lock.unlock();
    // In the default mode, a query from any thread would spoil a graph that the job is capturing.
    int relaxed = 2;
    has_context_ = has_context_ || (set_capture_mode_(&relaxed) && set_context_(context));
    float milliseconds = 0;
    const bool has_ended = has_context_ && wait.ended != nullptr && has_passed_(wait.ended) &&
                           milliseconds_between_(&milliseconds, wait.begun, wait.ended);
    if (has_context_ && !has_ended && !open_since_ && has_passed_(wait.begun)) open_since_ = now;
    lock.lock();
    if (has_ended) {
      ended_ += from_seconds(milliseconds / 1e3);
      open_since_.reset();
      pending_.pop_front();
      spare_events_.push_back(wait.begun);
      if (wait.ended != wait.begun) spare_events_.push_back(wait.ended);
    }
    if (has_context_) total_ = ended_ + now - open_since_.value_or(now);
    is_waiting_ = open_since_.has_value();
    if (!has_ended) return;
  }
}

std::optional<Duration> StreamWaits::total() const {
  const std::lock_guard lock(mutex_);
  return total_;
}

}  // namespace faultline::plugin
