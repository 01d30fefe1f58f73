#pragma once

#include <map>

#include "faultline/real/wire/frame.hpp"

namespace faultline::plugin {

/// Measures the process's TCP connections from the kernel's TCP_INFO, so it needs nothing of the library that
/// uses them. The kernel counts bytes. Time on the wire is sampled: a connection is on the wire while it holds
/// data that its peer has room for, or sends data again that was never acknowledged.
class SocketSampler {
 public:
  explicit SocketSampler(int ignored_port) : ignored_port_(ignored_port) {}

  /// Finds new and closed connections, and reads the counters of all.
  void scan();

  /// Books `elapsed` for the connections that were in use at the last scan.
  void sample(Duration elapsed);

  /// Until the next sample. Each wakes a thread beside the job's own, so they are rare until data has waited.
  Duration interval() const;

  /// A lane's channel is its connection's number. Only the analyzer can tell its peer, from `ends`.
  std::vector<Lane> lanes() const;
  real::Frame ends() const;

 private:
  struct Connection {
    int file = -1;
    int number = 0;
    std::uint64_t hash_at_peer = 0;
    bool is_in_use = true;
    LaneCounters counters;
  };

  int ignored_port_;
  int next_number_ = 0;
  Duration since_data_waited_ = 1h;
  std::map<std::uint64_t, Connection> connections_;  ///< by the hash of their ends
};

}  // namespace faultline::plugin
