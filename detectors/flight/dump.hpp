#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "faultline/core/ranks.hpp"
#include "faultline/detectors/flight/plain_data.hpp"

namespace faultline::flight {

/// What a rank called and from where. Many entries share one.
struct CallSite {
  static constexpr int kNoPeer = -1;

  std::string op;             ///< without the backend: "all_reduce", "send"
  std::string text;           ///< "all_reduce of 4096 Float"
  std::string source;         ///< "train.py:65", if stacks were recorded
  std::uint64_t agreed = 0;   ///< a hash of what all members must have alike
  std::uint64_t payload = 0;  ///< a hash of what a send and its receive must have alike
  int peer = kNoPeer;         ///< of a send or receive, as a place in the group

  bool is_send() const { return op == "send"; }
  bool is_point_to_point() const { return is_send() || op == "recv"; }
};

struct Entry {
  enum class State : std::uint8_t { kScheduled, kStarted, kDone };

  std::int64_t sequence = 0;    ///< among the group's collectives, or its sends and receives, from 1
  std::int64_t created_ns = 0;  ///< on the rank's own clock
  std::uint32_t group = 0;      ///< in the dump's `groups`
  std::uint32_t site = 0;       ///< in the dump's `sites`
  State state = State::kScheduled;
  bool is_collective = true;
  bool is_retired = false;  ///< the backend watches it no more

  bool is_open() const { return state != State::kDone; }
};

struct DumpGroup {
  std::string name;  ///< the same on all ranks
  std::string description;
  std::int64_t local_id = -1;
  std::shared_ptr<const Ranks> members;  ///< null where the dump does not say
};

/// One rank's flight recorder.
struct Dump {
  struct Status {
    std::int64_t enqueued = 0;
    std::int64_t completed = 0;
  };

  std::vector<Entry> entries;
  std::vector<CallSite> sites;
  std::vector<DumpGroup> groups;
  std::map<std::int64_t, Status> status;  ///< by local id
  int least_world_size = 0;
  bool is_of_gloo = false;  ///< which records no send or receive
  bool is_of_nccl = false;
  bool is_of_nccl2 = false;  ///< which never marks a batch of sends and receives as completed
  bool is_whole = true;      ///< it has every call that the rank ever made

  const CallSite& site_of(const Entry& entry) const { return sites[entry.site]; }
};

constexpr int kMostRanks = 1 << 20;

/// Gives each entry the state that it really had. Backends differ in what they mark, and none marks a batch's
/// parts.
void settle_states(Dump& dump);

/// What one dump leaves for the next. Every member lists a group's ranks, and all share one copy of that list.
struct Scratch {
  PlainData data;
  std::unordered_map<std::string, std::shared_ptr<const Ranks>> lists;
};

/// From a pickle or JSON, whose bytes it may change. Throws InputError with the reason, as in "it is cut short".
Dump parse_dump(std::string& bytes, Scratch& scratch);

}  // namespace faultline::flight
