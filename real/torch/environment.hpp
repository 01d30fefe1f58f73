#pragma once

#include <map>

#include "faultline/core/ranks.hpp"
#include "faultline/core/units.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::real {

using Variables = std::map<std::string, std::string>;

/// What the probe in each rank is told.
struct ProbeSetup {
  Address analyzer;
  std::string token;
  std::optional<Duration> period;
  std::optional<Address> fault_driver;  ///< without it, there is no journal and nothing can be injected
  std::string fault_token;
  bool ends_on_hang = false;
  bool injects = false;
  bool watches_writes = false;
  std::string flight_folder;  ///< empty for no dumps
  std::string log_folder;     ///< for a copy of each rank's output; empty for none
  std::string calls_folder;   ///< for a recording of each rank's calls; empty for none
};

/// These load the probe into every Python process that makes a process group. Throws BackendError if the probe's
/// files are not beside the program.
Variables probe_variables(const ProbeSetup& setup);

/// Those that torchrun would give one rank of a job on this machine.
Variables torchrun_variables(Rank rank, int world_size, int store_port);

/// Keeps a free port on loopback from being given to anybody else, while rank 0 can still listen on it.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int number() const { return number_; }

 private:
  int socket_;
  int number_ = 0;
};

}  // namespace faultline::real
