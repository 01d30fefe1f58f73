#pragma once

#include <deque>

#include "faultline/real/wire/channel.hpp"

namespace faultline::real {

/// Thrown through a worker's program when the coordinator has hung up.
struct RunIsOver {};

/// The same when it has aborted the job, which goes on in a new epoch.
struct Aborted {
  Frame order;
};

/// A worker's connection to the coordinator.
class Uplink {
 public:
  /// Waits for the coordinator to come up. Throws BackendError.
  Uplink(Loop& loop, const Address& coordinator, const std::string& token);

  const std::string& own_host() const { return own_host_; }
  void send(const Frame& frame) { channel_->send(frame); }

  // These run the loop, and throw RunIsOver or Aborted.
  void wait_until(const std::function<bool()>& done);
  Frame receive();

  /// Runs the loop until all that was sent has left this process.
  void flush() {
    loop_.run_until([this] { return channel_->is_flushed(); });
  }

 private:
  Loop& loop_;
  std::shared_ptr<FrameChannel> channel_;
  std::string own_host_;
  std::deque<Frame> inbox_;
  std::optional<Frame> abort_;
  bool is_closed_ = false;
};

}  // namespace faultline::real
