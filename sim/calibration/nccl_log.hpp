#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faultline/core/comm/signature.hpp"

namespace faultline::sim {

/// One run of an nccl-tests program.
struct NcclRun {
  struct Row {
    Bytes size;
    Duration time{};
  };

  std::string source;  ///< "file:line" of its first row
  Op op = Op::kAllReduce;
  int nodes = 0;
  int gpus_per_node = 0;
  std::string device;              ///< as the device list names it, in lower case; empty without one
  std::vector<Row> rows;           ///< without those of size 0, and without a first row that was still warming up
  std::vector<std::string> hosts;  ///< sorted; empty without a device list
};

struct LogHints {
  std::optional<std::pair<int, int>> shape;  ///< nodes and GPUs in each, as the user gave them
  int gpus_per_node = 8;                     ///< of the cluster, for a log that shows only its number of ranks
};

struct NcclLog {
  std::vector<NcclRun> runs;
  std::vector<std::string> warnings;
};

/// Reads whatever a job printed around the tables. `source` is the file's path, whose name may tell the op and the
/// shape. Throws InputError if there is no usable table, or if a run's ranks cannot be told.
NcclLog read_nccl_log(std::string_view text, const std::string& source, const LogHints& hints);

}  // namespace faultline::sim
