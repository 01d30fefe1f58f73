#pragma once

#include "faultline/real/wire/frame.hpp"

namespace faultline::real {

/// What one process knows of one of its communicators.
struct Membership {
  /// The hash of the communicator that stands for a job's sockets, since the kernel cannot tell whose they are.
  static constexpr std::uint64_t kSockets = 0;

  std::uint64_t hash = 0;  ///< the same on all members
  int size = 0;
  int member = 0;
  bool has_uneven_work = false;  ///< it sends and receives, so its members may well do different work
  std::string label;
  /// All members' ranks, if the probe knows them: 0 and a list, or else a stride and the first rank.
  Words ranks;

  static Words pack(std::span<const Rank> members);
  /// By member; empty if unknown.
  std::vector<Rank> unpack() const;

  Frame to_frame(int own_id) const;
  /// Throws InputError.
  static Membership from_frame(const Frame& frame, int world_size);

  bool operator==(const Membership&) const = default;
};

/// Which job a process belongs to. It goes with the rest of its identity.
struct JobName {
  std::string name;
  std::string slurm_job;     ///< its id there, if any
  std::uint64_t launch = 0;  ///< tells apart jobs of one name that run at the same time
  bool ends_on_hang = false;
  std::uint64_t attempt = 0;  ///< the analyzer's own: the same for as long as the job has the same processes

  void add_to(Frame& identity) const;
  /// A probe that gives no name gets one from its job's size. Throws InputError.
  static JobName from_frame(const Frame& identity);
};

/// When a Python stack was taken: outside of any call, waiting for one, or at a departure from the call pattern.
enum class StackKind { kWorking, kWaiting, kDeparture };
constexpr int kStackKinds = 3;

}  // namespace faultline::real
