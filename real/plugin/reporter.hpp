#pragma once

#include "faultline/real/plugin/summarizer.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::plugin {

/// The plugin's own thread. Whatever the analyzer does, only this thread notices: what cannot be sent is dropped,
/// and a lost connection is made again.
class Reporter {
 public:
  /// The first communicator's rank and size stand in for the job's where the environment does not give those.
  Reporter(Tracks& tracks, int rank, int world_size);

  /// Says goodbye, and waits a short while at most for the thread to end.
  void stop();

 private:
  void run();
  void send_period();
  bool connect();
  void flush();
  void disconnect();

  Summarizer summarizer_;
  real::Address address_;
  Duration period_ = 1s;
  std::string introduction_;
  int socket_ = -1;
  std::string unsent_;
  std::string memberships_sent_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace faultline::plugin
