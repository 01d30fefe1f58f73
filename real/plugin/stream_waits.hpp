#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "faultline/core/units.hpp"
#include "faultline/real/plugin/library.hpp"

namespace faultline::plugin {

/// Times how long the GPU's compute stream waits for collectives, with a CUDA event on each side of each wait.
/// NCCL's own events cannot tell that, since its kernels run beside compute.
class StreamWaits {
 public:
  explicit StreamWaits(const char* driver = "libcuda.so.1") : cuda_(driver) {}

  /// On the program's threads. Of nested pairs, the outer one counts.
  void begin(void* stream);
  void end();

  /// Asks the driver how far the GPU is. That can block while a GPU hangs, so it needs a thread of its own.
  void poll(Duration now);

  /// Up to the last poll. None before the first wait.
  std::optional<Duration> total() const;

  /// At the last poll.
  bool is_waiting() const { return is_waiting_; }

 private:
  struct Wait {
    void* begun = nullptr;
    void* ended = nullptr;
  };

  // The host is seldom further ahead of its GPU. Later waits go untimed.
  static constexpr std::size_t kMostPending = 4096;

  void* record();

  Library cuda_;
  Library::Function<void**> get_context_{cuda_, "cuCtxGetCurrent"};
  Library::Function<void*> set_context_{cuda_, "cuCtxSetCurrent"};
  Library::Function<int*> set_capture_mode_{cuda_, "cuThreadExchangeStreamCaptureMode"};
  Library::Function<void*, int*> get_capture_{cuda_, "cuStreamIsCapturing"};
  Library::Function<void**, unsigned> create_event_{cuda_, "cuEventCreate"};
  Library::Function<void*, void*> record_event_{cuda_, "cuEventRecord"};
  Library::Function<void*> has_passed_{cuda_, "cuEventQuery"};
  Library::Function<float*, void*, void*> milliseconds_between_{cuda_, "cuEventElapsedTime"};

  // The program's threads take turns, under Python's lock.
  int depth_ = 0;
  void* stream_ = nullptr;
  bool is_timing_ = false;

  mutable std::mutex mutex_;  ///< never held in a call of the driver
  void* context_ = nullptr;
  std::deque<Wait> pending_;
  std::vector<void*> spare_events_;
  std::optional<Duration> total_;
  std::atomic<bool> is_waiting_ = false;

  // The polling thread's.
  bool has_context_ = false;
  Duration ended_{};
  std::optional<Duration> open_since_;
};

}  // namespace faultline::plugin
