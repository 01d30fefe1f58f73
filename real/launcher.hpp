#pragma once

#include <functional>

#include "faultline/core/ranks.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline::real {

/// What mpirun, srun or torchrun has told this process.
struct Launched {
  std::string launcher;
  Rank rank = 0;
  int size = 0;
  Address coordinator;  ///< where rank 0 listens
  std::string token;
};

/// A secret for one run's connections.
std::string random_token();

using Environment = std::function<std::optional<std::string>(const char* name)>;

/// Absent unless a launcher started more than one process. Throws InputError if rank 0 cannot be found.
std::optional<Launched> launched(const Environment& variable = environment);

}  // namespace faultline::real
