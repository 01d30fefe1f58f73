#pragma once

#include "faultline/real/wire/probe_frames.hpp"

namespace faultline::plugin {

/// Which rank of which job a process is.
struct Identity {
  Rank rank = 0;
  int world_size = 1;
  int gpu = 0;
  bool runs_on_cpus = false;
  int store_port = 0;       ///< connections on it are PyTorch's key-value store, and carry no calls
  bool is_rebuilt = false;  ///< its job takes the place of the one that its processes were in
};

/// NCCL gives no global rank, so this asks the launcher, and else goes by the process's first communicator.
Identity identity_from_launcher(int member, int size);

/// From the user, the scheduler or the launcher, whichever is the first to have a name that all ranks share.
real::JobName job_from_launcher();

/// As the scheduler calls it, so that a hook can pass it on.
std::string node_name();

/// The launcher's local rank, or 0.
int local_rank();

}  // namespace faultline::plugin
