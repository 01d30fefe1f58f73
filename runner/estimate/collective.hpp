#pragma once

#include "faultline/config/scenario.hpp"
#include "faultline/sim/collective.hpp"

namespace faultline {

struct CollectiveTable {
  Op op = Op::kAllReduce;
  int ranks = 0;
  std::vector<sim::CollectiveTime> rows;

  // In GB/s, as nccl-tests defines them.
  static double algorithm_bandwidth(const sim::CollectiveTime& row) {
    return static_cast<double>(row.size.count) / static_cast<double>(row.time.count());
  }
  double bus_bandwidth(const sim::CollectiveTime& row) const {
    return algorithm_bandwidth(row) * sim::bus_factor(op, ranks);
  }
};

/// "1MiB,1GiB", where an entry may be a range of doublings such as "8B..1GiB". Throws InputError.
std::vector<Bytes> parse_sizes(std::string_view text);

CollectiveTable time_collectives(const Platform& platform, Op op, const std::vector<Bytes>& sizes);

}  // namespace faultline
