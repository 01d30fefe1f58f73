#include "faultline/sim/logs/host_log.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/chrono.h>

#include "faultline/core/files.hpp"

namespace faultline::sim {
namespace {

// The same for every run, so that a seed gives the same bytes: 2026-03-02 09:00.
constexpr std::time_t kJobStart = 1'772'442'000;

std::tm date_of(Duration at) {
  return fmt::gmtime(kJobStart + std::chrono::floor<std::chrono::seconds>(at).count());
}
std::int64_t microseconds_of(Duration at) { return at / 1us % 1'000'000; }

int pid_of(const Manifest& manifest, Rank rank) {
  return 4100 + 37 * (manifest.ranks[rank].host % 500) + manifest.ranks[rank].gpu;
}
int bus_of(const Manifest& manifest, Rank rank) { return 0x18 + 0x11 * (manifest.ranks[rank].gpu % 13); }

std::string address_of(int host) {
  return fmt::format("10.{}.{}.{}", host / 62500, host / 250 % 250, host % 250 + 1);
}

}  // namespace

void HostLog::watchdog(Rank rank, Duration at, std::string_view text) {
  const std::tm date = date_of(at);
  lines_.push_back({at, fmt::format("[rank{}]:[E{}{:%d %T}.{:06}000 ProcessGroupNCCL.cpp:683] {}", rank,
                                    date.tm_mon + 1, date, microseconds_of(at), text)});
}

void HostLog::nccl(Rank rank, Duration at, std::string_view text) {
  const int pid = pid_of(manifest_, rank);
  const std::string date = text.starts_with("NCCL INFO") ? "" : fmt::format("[{:%F %T}] ", date_of(at));
  lines_.push_back({at, fmt::format("{}{}:{}:{} [{}] {}", date, manifest_.hosts[host_], pid, pid + 212,
                                    manifest_.ranks[rank].gpu, text)});
}

void HostLog::start(Rank rank) {
  if (!is_verbose_) return;
  nccl(rank, 0s, fmt::format("NCCL INFO Bootstrap: Using eth0:{}<0>", address_of(host_)));
  nccl(rank, 0s,
       fmt::format("NCCL INFO ncclCommInitRankConfig comm 0x55d0c6d9bec0 rank {} nranks {} cudaDev {} nvmlDev {} "
                   "busId {:x}000 commId 0x8465a13f2aa3f6b3 - Init COMPLETE",
                   rank, manifest_.rank_count(), manifest_.ranks[rank].gpu, manifest_.ranks[rank].gpu,
                   bus_of(manifest_, rank)));
}

void HostLog::step(Duration at, std::uint64_t number) {
  lines_.push_back({at, fmt::format("{:%F %T} INFO step {} | loss {:.4f}", date_of(at), number,
                                    2 + 9 / std::sqrt(1 + number))});
}

void HostLog::caught_exception(Rank rank, Duration at) {
  lines_.push_back(
      {at, fmt::format("{:%F %T} WARNING rank {} could not open a shard, and tries again", date_of(at), rank)});
  for (const char* text : {"Traceback (most recent call last):", R"(  File "data.py", line 58, in open_shard)",
                           "OSError: [Errno 116] Stale file handle"})
    lines_.push_back({at, text});
}

void HostLog::exception(Rank rank, Duration at, bool lacks_memory) {
  for (const char* text : {"Traceback (most recent call last):", R"(  File "train.py", line 187, in <module>)",
                           lacks_memory ? "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
                                        : "ValueError: a sample has no tokens"})
    lines_.push_back({at, fmt::format("[rank{}]: {}", rank, text)});
}

void HostLog::join_timeout(Rank rank, Duration at, int absent) {
  lines_.push_back({at, "Traceback (most recent call last):"});
  lines_.push_back({at, R"(  File "train.py", line 31, in <module>)"});
  lines_.push_back(
      {at,
       rank == 0
           ? fmt::format("torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. "
                         "{}/{} clients joined.",
                         manifest_.rank_count() - absent, manifest_.rank_count())
           : "torch.distributed.DistNetworkError: Failed to recv, got 0 bytes. Connection was likely closed."});
}

void HostLog::timeout(Rank rank, Duration at, int communicator, const FlightRecorder::Entry& call) {
  constexpr auto kOps = name_list("ALLREDUCE", "_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE", "BROADCAST",
                                  "ALLTOALL_BASE", "COALESCED", "ALLREDUCE");
  const CommunicatorInfo& group = manifest_.communicators[communicator];
  const Signature& signature = call.call.signature;
  const std::uint64_t number = signature.op == Op::kSendRecv ? call.issued - call.collectives : call.collectives;
  const std::uint64_t whole = std::max<std::uint64_t>(signature.elements(), 1);
  const std::uint64_t part = (whole + group.ranks.size() - 1) / group.ranks.size();
  const bool is_default = group.label == "world";
  const std::string id = fmt::format(
      "[PG ID {} PG GUID {}({}) Rank {}]", call.slot, is_default ? 0 : communicator + 1,
      is_default ? "default_pg" : "mesh_" + group.label.substr(0, group.label.find(' ')), group.member_of(rank));
  const std::string caught = fmt::format(
      "[Rank {}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={}, OpType={}, NumelIn={}, "
      "NumelOut={}, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.",
      group.member_of(rank), number, kOps[static_cast<std::size_t>(signature.op)],
      signature.op == Op::kAllGather ? part : whole, signature.op == Op::kReduceScatter ? part : whole);
  watchdog(rank, at, caught);
  watchdog(rank, at,
           fmt::format("{}  failure detected by watchdog at work sequence id: {} PG status: last enqueued work: "
                       "{}, last completed work: {}",
                       id, number, number, number - 1));
  watchdog(rank, at, id + " First PG on this rank to signal dumping.");
  watchdog(rank, at + 60s,
           fmt::format("{} Process group watchdog thread terminated with exception: {}", id, caught));
}

void HostLog::dump_signal(Rank rank, Duration at, Rank sender) {
  watchdog(rank, at,
           fmt::format("[PG ID 0 PG GUID 0(default_pg) Rank {}] Received a dump signal due to a collective "
                       "timeout from  rank {} and we will try our best to dump the debug info.",
                       rank, sender));
}

void HostLog::port_event(Rank rank, Duration at, int nic, std::string_view event) {
  nccl(rank, at,
       fmt::format("transport/net_ib.cc:199 NCCL WARN NET/IB : mlx5_{}:1 Got async error event: {}", nic, event));
}

void HostLog::retries_exceeded(Rank rank, Duration at, Rank peer) {
  nccl(rank, at,
       fmt::format("transport/net_ib.cc:2449 NCCL WARN NET/IB: Got completion from peer {}<49659> with status=12 "
                   "opcode=0 len=0 vendor err 129 (Send) hca mlx5_{}",
                   address_of(manifest_.ranks[peer].host), manifest_.ranks[rank].nic));
}

void HostLog::peer_closed(Rank rank, Duration at, Rank peer) {
  nccl(rank, at,
       fmt::format("misc/socket.cc:50 NCCL WARN socketProgress: Connection closed by remote peer {}<49047>",
                   manifest_.hosts[manifest_.ranks[peer].host]));
}

void HostLog::abort(Rank rank, Duration at) {
  watchdog(rank, at, "To avoid data inconsistency, we are taking the entire process down.");
  watchdog(rank, at,
           "Process group watchdog thread terminated with exception: NCCL error: remote process exited or there "
           "was a network error");
}

void HostLog::xid(Rank rank, Duration at, int code) {
  kernel_lines_.push_back(
      {at, fmt::format("[{:%a %b %e %T %Y}] NVRM: Xid (PCI:0000:{:02x}:00): {}, pid={}, name=python3", date_of(at),
                       bus_of(manifest_, rank), code, at < 0s ? 977 : pid_of(manifest_, rank))});
}

void HostLog::end(Rank failed, Duration at, int status) {
  std::erase_if(lines_, [&](const Line& line) { return line.at > at; });
  const auto launcher = [&](char level, const std::string& text) {
    lines_.push_back(
        {at, fmt::format("{}{:%m%d %T}.{:06} 4000 torch/distributed/elastic/multiprocessing/api.py:908] {}", level,
                         date_of(at), microseconds_of(at), text)});
  };
  for (const Rank rank : ranks_) {
    if (rank != failed)
      launcher('W', fmt::format("Sending process {} closing signal SIGTERM", pid_of(manifest_, rank)));
  }
  const int local = manifest_.ranks[failed].gpu;
  const int pid = pid_of(manifest_, failed);
  launcher('E',
           fmt::format("failed (exitcode: {}) local_rank: {} (pid: {}) of binary: python3", status, local, pid));
  const auto summarise = [&](Rank rank, int its_status) {
    for (std::string& text :
         std::array{fmt::format("  time      : {:%F_%T}", date_of(at)), "  host      : " + manifest_.hosts[host_],
                    fmt::format("  rank      : {} (local_rank: {})", rank, manifest_.ranks[rank].gpu),
                    fmt::format("  exitcode  : {} (pid: {})", its_status, pid_of(manifest_, rank))})
      lines_.push_back({at, std::move(text)});
  };
  lines_.push_back({at, "Failures:"});
  for (const Rank rank : ranks_) {
    if (rank != failed) summarise(rank, -SIGTERM);
  }
  lines_.push_back({at, "Root Cause (first observed failure):"});
  summarise(failed, status);
}

void HostLog::write(const std::filesystem::path& folder, const RandomStream& random, double loss) {
  const auto write_lines = [&](std::vector<Line>& lines, const std::string& name, double chance) {
    std::ranges::stable_sort(lines, {}, &Line::at);
    std::string text;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (random.uniform(host_, i) >= chance) text.append(lines[i].text) += '\n';
    }
    replace_file(folder / (std::string(kLogPrefix) + name), text);
  };
  write_lines(lines_, manifest_.hosts[host_] + ".log", loss);
  if (!kernel_lines_.empty()) write_lines(kernel_lines_, "dmesg-" + manifest_.hosts[host_] + ".txt", 0);
}

}  // namespace faultline::sim
