#pragma once

#include <functional>

#include "faultline/real/plugin/devices.hpp"
#include "faultline/real/plugin/identity.hpp"
#include "faultline/real/plugin/sockets.hpp"
#include "faultline/real/plugin/summarizer.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::plugin {

/// How a process with this exit status has ended.
Phase ending_of(int exit_status);

/// The plugin's own thread. Whatever the analyzer does, only this thread notices: what cannot be sent is dropped
/// after one warning, and a lost connection is made again.
class Reporter {
 public:
  Reporter(Tracks& tracks, const Identity& identity);

  Summarizer& summarizer() { return summarizer_; }

  /// Adds the devices of the calling thread's GPU to the reports. Only the first call that finds one counts.
  void watch_gpu();

  /// The first call starts them.
  StreamWaits& stream_waits();

  void set_collecting(Duration total) { collecting_ = total; }

  /// Goes with the next report.
  void offer_stack(real::StackKind kind, std::string frames);

  /// Sends a last report, and waits a short while at most for that. Safe in a signal handler.
  void say_goodbye(Phase ending, int fatal_signal = 0);

  /// A forked child must not keep the connection of a rank that has died.
  void close_in_child() const;

 private:
  void run();
  void repeat(Duration interval, std::function<void(Duration now)> sample);
  void send_period();
  void listen();
  void end_process(const std::string& hang);
  void finish();
  bool connect();
  void flush();
  void disconnect();
  void warn_of_analyzer(std::string_view trouble);

  Identity identity_;
  real::JobName job_ = job_from_launcher();
  real::FrameReader answers_;
  Tracks& tracks_;
  Summarizer summarizer_;
  std::atomic<bool> has_gpu_ = false;
  std::atomic<Devices*> devices_ = nullptr;
  std::optional<StreamWaits> stream_waits_;
  std::optional<SocketSampler> sockets_;
  int sockets_slot_ = 0;
  real::Address address_;
  Duration period_ = 1s;
  std::string introduction_;
  std::atomic<int> socket_ = -1;
  std::string unsent_;
  std::string descriptions_sent_;
  std::mutex stacks_mutex_;
  std::vector<real::Frame> stacks_;
  bool has_warned_ = false;
  bool has_warned_of_drift_ = false;
  int wake_ = -1;  ///< an eventfd, which a signal handler may write to
  std::atomic<Phase> ending_ = Phase::kTraining;
  std::atomic<Duration> collecting_ = Duration{};
  std::atomic<int> fatal_signal_ = 0;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace faultline::plugin
