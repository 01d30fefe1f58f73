// Reads the tables that nccl-tests prints. A log seldom says outright which op and how many nodes a table is for,
// so both are inferred from its columns, the device list, the file's name, and the ratio of its two bandwidths.
// Other output may come anywhere, also inside a row.
#include "faultline/sim/calibration/nccl_log.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/sim/calibration/log_lines.hpp"

namespace faultline::sim {
namespace {

constexpr int kMostRanks = 1 << 20;

// Bandwidths have two decimals, so their ratio tells the number of ranks only in a small job.
constexpr double kBandwidthRounding = 0.005;

struct TestProgram {
  std::string_view name;
  std::optional<Op> op;
};

// Longer names first, as some hold others.
constexpr std::array<TestProgram, 10> kPrograms{{{"reducescatter", Op::kReduceScatter},
                                                 {"allreduce", Op::kAllReduce},
                                                 {"allgather", Op::kAllGather},
                                                 {"alltoall", Op::kAllToAll},
                                                 {"broadcast", Op::kBroadcast},
                                                 {"sendrecv", Op::kSendRecv},
                                                 {"hypercube", {}},
                                                 {"reduceperf", {}},
                                                 {"scatterperf", {}},
                                                 {"gatherperf", {}}}};

const TestProgram* program_named_in(std::string_view text) {
  std::string plain = lower_case(text);
  std::erase_if(plain, [](char c) { return c == '_' || c == '-'; });
  const auto* found = std::ranges::find_if(
      kPrograms, [&](const TestProgram& p) { return plain.find(p.name) != std::string::npos; });
  return found == kPrograms.end() ? nullptr : found;
}

/// "h100_10x8_ib.txt" gives 10 and 8.
std::optional<std::pair<int, int>> shape_named_in(const std::string& name) {
  std::string spaced = name;
  std::ranges::replace_if(
      spaced, [](char c) { return c == '_' || c == '-' || c == '.'; }, ' ');
  const auto lines = words_by_line(spaced);
  for (const std::string& word : lines.front()) {
    const std::size_t x = word.find('x');
    if (x == std::string::npos) continue;
    const double nodes = number_in(word.substr(0, x)).value_or(0);
    const double gpus = number_in(word.substr(x + 1)).value_or(0);
    if (nodes >= 1 && gpus >= 1 && nodes * gpus <= kMostRanks)
      return std::pair(static_cast<int>(nodes), static_cast<int>(gpus));
  }
  return std::nullopt;
}

/// The rows of one table, and what was printed before them.
struct Table {
  struct Row {
    RowHead head;
    RowTimes times;
  };

  std::string source;
  std::set<const TestProgram*> programs;  ///< named before it
  std::string device;
  std::map<int, std::string> hosts;  ///< by rank
  std::vector<Row> rows;

  const Row& largest() const { return rows.back(); }
};

class Reader {
 public:
  explicit Reader(std::string source) : source_(std::move(source)) {}

  void read(Words words, std::size_t line) {
    if (const std::optional<RowHead> head = find_row_head(words)) {
      if (pending_ && pending_->size > 0) ++unreadable_;
      pending_ = head;
      finish_row(words.subspan(head->end), line);
      return;
    }
    // Debug output may come between a row's sizes and its times, which then follow a launcher's prefix.
    for (std::size_t skipped = 0; pending_ && skipped < words.size(); ++skipped)
      finish_row(words.subspan(skipped), line);
    read_preamble(words);
  }

  std::vector<Table>& tables() { return tables_; }
  int unreadable() const { return unreadable_ + (pending_ && pending_->size > 0 ? 1 : 0); }

 private:
  void finish_row(Words words, std::size_t line) {
    const std::optional<RowTimes> times = pending_ ? read_row_times(words, pending_->size) : std::nullopt;
    if (!pending_ || !times) return;
    const Table::Row row{*pending_, *times};
    pending_.reset();
    if (row.head.size == 0) return;
    if (tables_.empty() || has_preamble_ || row.head.size < tables_.back().largest().head.size) {
      // A table straight after another is one more round of the same run.
      if (!tables_.empty() && next_.hosts.empty()) next_.hosts = tables_.back().hosts;
      if (!tables_.empty() && !has_preamble_) next_.programs = tables_.back().programs;
      next_.source = fmt::format("{}:{}", source_, line);
      tables_.push_back(std::exchange(next_, {}));
      has_preamble_ = false;
    }
    tables_.back().rows.push_back(row);
  }

  void read_preamble(Words words) {
    if (std::ranges::find(words, "NCCL") != words.end()) return;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const TestProgram* program = words[i].find("_perf") == std::string::npos
                                       ? nullptr
                                       : program_named_in(words[i].substr(words[i].rfind('/') + 1));
      if (program != nullptr && std::ranges::find(words, "concluded:") == words.end()) {
        // What a script echoes or a build lists may name many, but the program's own line is the last.
        if (i > 0 && words[i - 1] == "starting:") next_.programs.clear();
        next_.programs.insert(program);
      }
      has_preamble_ = has_preamble_ || words[i] == "nThread" || words[i] == "busbw";
    }
    // "Rank 3 Group 0 Pid 81 on node7 device 3".
    const auto rank = std::ranges::find(words, "Rank");
    const auto on = std::find(rank, words.end(), "on");
    if (words.end() - on < 3 || on[2] != "device") return;
    if (const double number = number_in(rank[1]).value_or(-1); number >= 0 && number < kMostRanks)
      next_.hosts[static_cast<int>(number)] = on[1];
    next_.device.clear();
    for (auto word = on + 3; word != words.end(); ++word) next_.device += lower_case(*word) + ' ';
  }

  std::string source_;
  Table next_;
  bool has_preamble_ = false;
  std::optional<RowHead> pending_;
  std::vector<Table> tables_;
  int unreadable_ = 0;
};

/// The columns tell most ops apart. A name decides only between those that print alike.
std::optional<Op> op_of(const Table& table, const std::string& file_name) {
  const TestProgram* named = table.programs.size() == 1 ? *table.programs.begin() : program_named_in(file_name);
  const auto is_named = [&](Op op) { return named != nullptr && named->op == op; };
  const auto& [head, times] = table.largest();
  const bool is_split = head.element_bytes < head.size;
  if (head.has_root) return head.reduces || is_split ? std::nullopt : std::optional(Op::kBroadcast);
  if (is_split && head.reduces) return Op::kReduceScatter;
  if (is_split) {
    if (named != nullptr && !named->op) return std::nullopt;
    if (times.checks == RowTimes::Checks::kOutOfPlace || is_named(Op::kAllToAll)) return Op::kAllToAll;
    if (times.checks == RowTimes::Checks::kBoth || is_named(Op::kAllGather)) return Op::kAllGather;
    throw InputError(
        table.source +
        ": without checks, all_gather and alltoall print alike; put the op's name in the file's name");
  }
  const bool may_be_sends = times.bus_bandwidth == times.algorithm_bandwidth;
  const bool is_of_sends =
      times.checks == RowTimes::Checks::kOutOfPlace || is_named(Op::kSendRecv) || !head.reduces;
  return may_be_sends && is_of_sends ? Op::kSendRecv : Op::kAllReduce;
}

/// The least and the most ranks that fit a table's own figures.
std::pair<double, double> ranks_shown_by(const Table& table, Op op) {
  const RowHead& head = table.largest().head;
  const RowTimes& times = table.largest().times;
  if (head.element_bytes > 0 && head.element_bytes < head.size) {
    const double ranks = std::round(static_cast<double>(head.size) / static_cast<double>(head.element_bytes));
    return {ranks, ranks};
  }
  if (op != Op::kAllReduce || times.algorithm_bandwidth <= kBandwidthRounding) return {2, kMostRanks};
  const auto ranks_at = [&](double rounding) {
    const double ratio = (times.bus_bandwidth + rounding) / (times.algorithm_bandwidth - rounding);
    return ratio >= 2 ? kMostRanks : std::min<double>(2 / (2 - ratio), kMostRanks);
  };
  return {std::ceil(ranks_at(-kBandwidthRounding) - 1e-6), std::floor(ranks_at(kBandwidthRounding) + 1e-6)};
}

std::vector<std::string> hosts_of(const Table& table) {
  std::set<std::string> hosts;
  for (const auto& [rank, host] : table.hosts) hosts.insert(host);
  return {hosts.begin(), hosts.end()};
}

std::pair<int, int> shape_of(const Table& table, Op op, const std::string& file_name, const LogHints& hints) {
  const std::pair<double, double> shown = ranks_shown_by(table, op);
  const auto [least, most] = shown;
  const auto fits = [&](std::pair<int, int> shape) {
    return shape.first * shape.second >= shown.first && shape.first * shape.second <= shown.second;
  };
  if (hints.shape) {
    if (fits(*hints.shape)) return *hints.shape;
    throw InputError(
        fmt::format("{}: {}x{} is {} ranks, but this table is of {}{:.0f}; correct what follows the @",
                    table.source, hints.shape->first, hints.shape->second,
                    hints.shape->first * hints.shape->second, least == most ? "" : "about ", least));
  }
  const std::vector<std::string> hosts = hosts_of(table);
  if (!hosts.empty() && table.hosts.size() % hosts.size() == 0) {
    const std::pair listed(static_cast<int>(hosts.size()), static_cast<int>(table.hosts.size() / hosts.size()));
    // Containers on many machines may all have one name.
    if (fits(listed) && (hosts.size() > 1 || listed.second <= hints.gpus_per_node)) return listed;
  }
  if (const auto named = shape_named_in(file_name); named && fits(*named)) return *named;

  const int per_node = hints.gpus_per_node;
  if (least == most && most <= per_node) return {1, static_cast<int>(most)};
  const double nodes = std::ceil(least / per_node);
  if (nodes == std::floor(most / per_node) && most < kMostRanks) return {static_cast<int>(nodes), per_node};
  throw InputError(
      fmt::format("{}: the log does not show on how many nodes and GPUs this ran; add them, as in {}@4x{}",
                  table.source, file_name, per_node));
}

std::vector<NcclRun::Row> rows_of(const Table& table) {
  std::vector<NcclRun::Row> rows;
  rows.reserve(table.rows.size());
  for (const auto& [head, times] : table.rows)
    rows.push_back({{head.size}, std::max(from_seconds(times.microseconds * 1e-6), Duration{1})});
  // nccl-tests prints its first row before the connections are warm.
  if (rows.size() > 1 && rows[0].time > scaled(rows[1].time, 1.5)) rows.erase(rows.begin());
  return rows;
}

}  // namespace

NcclLog read_nccl_log(std::string_view text, const std::string& source, const LogHints& hints) {
  Reader reader(source);
  std::size_t line = 0;
  for (const std::vector<std::string>& words : words_by_line(text)) reader.read(words, ++line);

  NcclLog log;
  if (reader.unreadable() > 0)
    log.warnings.push_back(
        fmt::format("{}: {} rows are cut short or garbled, and left out", source, reader.unreadable()));
  const std::string file_name = std::filesystem::path(source).filename();
  for (const Table& table : reader.tables()) {
    const std::optional<Op> op = op_of(table, file_name);
    if (!op) {
      log.warnings.push_back(table.source +
                             ": this run is left out, as the model has no reduce, gather, scatter or hypercube");
      continue;
    }
    if (table.largest().times.bus_bandwidth == 0 && table.largest().times.algorithm_bandwidth > 0.02) {
      log.warnings.push_back(table.source + ": this run is left out, as it had one rank");
      continue;
    }
    const auto [nodes, gpus] = shape_of(table, *op, file_name, hints);
    if (nodes * gpus > 1)
      log.runs.push_back({table.source, *op, nodes, gpus, table.device, rows_of(table), hosts_of(table)});
  }
  if (log.runs.empty()) {
    throw InputError(source +
                     ": there is no table to fit to; expected rows of size, count, type and times, as from "
                     "all_reduce_perf, all_gather_perf, reduce_scatter_perf, alltoall_perf, broadcast_perf or "
                     "sendrecv_perf on two or more GPUs");
  }
  return log;
}

}  // namespace faultline::sim
