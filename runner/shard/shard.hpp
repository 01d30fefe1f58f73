#pragma once

#include <string>

namespace faultline {

/// Every `count`th case of a suite or point of a sweep, from `index` on.
struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
  std::string whole;  ///< a fingerprint of all the work, so that only shards of one whole are merged

  bool holds(std::size_t number) const { return number % count == index; }
};

/// "I/N", where shard N is shard 0; or "auto", for the place that Slurm or mpirun has given this process. Throws
/// InputError.
Shard parse_shard(const std::string& text);

}  // namespace faultline
