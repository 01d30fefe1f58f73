#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "faultline/core/comm/signature.hpp"

namespace faultline {

/// A rank's last calls, in fixed memory.
class FlightRecorder {
 public:
  static constexpr std::size_t kCapacity = 128;

  struct Entry {
    std::uint64_t record = 0;  ///< among all the rank's calls, from 0
    int slot = 0;
    Call call;
    std::uint64_t issued = 0;       ///< the communicator's count of calls, this one included
    std::uint64_t collectives = 0;  ///< the same of collectives
    Duration at{};
  };

  void note_call(const Entry& entry) {
    ring_[entry.record % kCapacity] = entry;
    calls_ = entry.record + 1;
    moved_at_ = std::max(moved_at_, entry.at);
  }

  /// A send_recv blocks, so it is still the newest call when it starts and its peers become known.
  void note_peers(const Call& call) { ring_[(calls_ + kCapacity - 1) % kCapacity].call = call; }
  void note_completion(Duration at) { moved_at_ = std::max(moved_at_, at); }

  Duration moved_at() const { return moved_at_; }

  /// The oldest first.
  std::vector<Entry> entries() const {
    std::vector<Entry> entries;
    for (std::uint64_t record = calls_ > kCapacity ? calls_ - kCapacity : 0; record < calls_; ++record)
      entries.push_back(ring_[record % kCapacity]);
    return entries;
  }

 private:
  std::array<Entry, kCapacity> ring_{};
  std::uint64_t calls_ = 0;
  Duration moved_at_{};
};

}  // namespace faultline
