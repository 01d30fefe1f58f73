#pragma once

#include <filesystem>

#include "faultline/core/random.hpp"
#include "faultline/core/telemetry/flight_recorder.hpp"
#include "faultline/core/telemetry/manifest.hpp"

namespace faultline::sim {

constexpr std::string_view kLogPrefix = "simulated-";
constexpr Duration kWatchdogTimeout = 600s;

/// What one host prints, in the words of PyTorch 2.9, NCCL 2.27, torchrun and NVIDIA's driver. Times count from
/// the job's start.
class HostLog {
 public:
  /// `is_verbose` stands for NCCL_DEBUG=INFO.
  HostLog(const Manifest& manifest, int host, bool is_verbose)
      : manifest_(manifest), host_(host), is_verbose_(is_verbose) {}

  void add_rank(Rank rank) { ranks_.push_back(rank); }
  const Ranks& ranks() const { return ranks_; }

  void start(Rank rank);
  void step(Duration at, std::uint64_t number);
  void caught_exception(Rank rank, Duration at);
  void exception(Rank rank, Duration at, bool lacks_memory);
  void join_timeout(Rank rank, Duration at, int absent);
  void timeout(Rank rank, Duration at, int communicator, const FlightRecorder::Entry& call);
  void dump_signal(Rank rank, Duration at, Rank sender);
  void port_event(Rank rank, Duration at, int nic, std::string_view event);
  void retries_exceeded(Rank rank, Duration at, Rank peer);
  void peer_closed(Rank rank, Duration at, Rank peer);
  void abort(Rank rank, Duration at);
  void xid(Rank rank, Duration at, int code);

  /// torchrun sees that rank fail, and ends the others. What they would have printed later is left out.
  void end(Rank failed, Duration at, int status);

  /// Each line is lost with the chance `loss`.
  void write(const std::filesystem::path& folder, const RandomStream& random, double loss);

 private:
  struct Line {
    Duration at{};
    std::string text;
  };

  void watchdog(Rank rank, Duration at, std::string_view text);
  void nccl(Rank rank, Duration at, std::string_view text);

  const Manifest& manifest_;
  int host_;
  bool is_verbose_;
  Ranks ranks_;
  std::vector<Line> lines_;
  std::vector<Line> kernel_lines_;
};

}  // namespace faultline::sim
