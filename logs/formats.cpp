// Every line format that the reader knows, but for those of ncclras. One pass over a line finds the formats whose
// cue it holds, and the first of these whose pattern fits says what the line means. A pattern's named groups fill
// the fields of that name. A pattern ends in a delimiter where it can, so that a torn line gives no half number.
#include "faultline/logs/formats.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>

#include <re2/re2.h>
#include <re2/set.h>

#include "faultline/core/error.hpp"
#include "faultline/detectors/flight/dump.hpp"

namespace faultline::logs {
namespace {

using Kind = Fact::Kind;

struct Format {
  Kind kind;
  const char* cue;
  const char* pattern = "";
};

// clang-format off
constexpr std::array kFormats = std::to_array<Format>({
    // PyTorch's NCCL watchdog. Its "last enqueued" is not compared between ranks, as hosts run ahead of their GPUs.
    {Kind::kTimeout, R"(WorkNCCL\(SeqNum=)",
     R"(WorkNCCL\(SeqNum=(?P<number>\d+), OpType=(?P<name>\w+),(?: NumelIn=(?P<in>\d+), NumelOut=(?P<out>\d+),)? Timeout\(ms\)=(?P<timeout>\d+)\) ran for)"},
    {Kind::kAborting, "detected by watchdog at work", R"(at work(?: sequence id)?: (?P<number>\d+)[, ])"},
    {Kind::kTimeout, "Timeout at NCCL work", R"(work: (?P<number>\d+),)"},
    {Kind::kTimeout, "Watchdog caught collective"},
    {Kind::kAborting, "First PG on this rank|timeout from this local rank"},
    {Kind::kWatchdogStuck, "watchdog got stuck for|Heartbeat monitor timed out"},
    {Kind::kDumpSignal, "Last enqueued NCCL work", R"(enqueued NCCL work: (?P<enqueued>\d+), last completed NCCL work: (?P<number>\d+)\.)"},
    {Kind::kDumpSignal, "dump signal|timeout signal from another rank|global timeout from another rank"},
    // nccl2.
    {Kind::kTimeout, R"(\[TC\])",
     R"(\[rank=(?P<place>\d+)\]\[name=(?P<group>[^\]]*)\] (?:Operation timed out after (?P<timeout>\d+) ms|Aborting process on rank \d+ due to timeout))"},
    {Kind::kPeerGone, R"(\[TC\])", "Aborting process on rank"},
    // Start-up.
    {Kind::kJoinTimeout, "retrieving ncclUniqueId", R"((?:\[(?P<place>\d+)\] is setting up.*)?ncclUniqueId from \[(?P<peer>\d+)\].*(?i:timeout))"},
    {Kind::kJoinTimeout, "clients joined", R"(\d+/(?P<size>\d+) clients joined)"},
    {Kind::kJoinTimeout, "Timed out initializing process group", R"(on rank:? (?P<rank>\d+)\b)"},
    {Kind::kJoinTimeout, "wait timeout after|Socket Timeout|Wait timeout|RendezvousTimeoutError|client socket has timed out"},
    // Gloo.
    {Kind::kTimeout, "failed to pass monitoredBarrier", R"(Ranks? (?P<peer>\d[\d, ]*) failed to pass)"},
    {Kind::kTimeout, "Timed out waiting", R"(Timed out waiting (?P<timeout>\d+)ms for (?:send|recv))"},
    {Kind::kTimeout, "Application timeout caused pair closure|monitoredBarrier after|reached monitoredBarrier|Error: Operation timed out!"},
    {Kind::kMismatch, "Detected mismatch between collectives", R"(Rank \d+ is running collective.*but Rank (?P<peer>\d+) is)"},
    {Kind::kMismatch, "DDP expects same model", R"(Rank (?P<rank>\d+) has.* while rank (?P<peer>\d+) has)"},
    {Kind::kMismatch, R"(of the same param in process 0|preamble\.length <=|data size doesn't match expected|Message truncated : received|collective mismatch error)"},
    // NCCL.
    {Kind::kRetriesExceeded, "Got completion from peer",
     R"(from peer (?P<peer>[^\s<]+)<\d+> with (?:error |status=(?:\w+\()?)12\b(?:.* hca (?P<name>\w+))?)"},
    {Kind::kRetriesExceeded, "Got completion with error 12,|NET/OFI Request .* completed with error"},
    {Kind::kPortDown, "NET/IB ?:", R"(NET/IB ?: (?:(?P<name>\w+):\d+ )?(?:Got [\w -]*async[\w ]*event ?: port error|async fatal event: ))"},
    {Kind::kPortUp, "port active", R"(NET/IB ?: (?:(?P<name>\w+):\d+ )?Got [\w -]*async[\w ]*event ?: port active)"},
    {Kind::kRetriesExceeded, "Peer host id: ", R"(Peer host id: (?P<peer>[\w.-]+))"},
    {Kind::kNoDevice, "NET/IB : Unable to open device"},
    {Kind::kOnSockets, "NCCL INFO Using network Socket"},
    {Kind::kPeerGone, "Connection closed by remote peer", R"(remote peer (?P<peer>[^\s<]+)<)"},
    {Kind::kPeerGone, "Got completion from peer|Connection closed by (remote )?peer|remote process exited|ncclRemoteError|connectFullMesh failed|"
                      "Failed to recv, got 0 bytes|DistNetworkError|unhandled system error|ncclSystemError|RendezvousConnectionError|"
                      "JAX distributed service detected fatal"},
    {Kind::kPeerGone, "Connection reset by peer|Broken pipe|Connection refused", "gloo|NCCL|c10d|TCPStore"},
    {Kind::kAborting, "Some NCCL operations have failed|taking the entire process down|NCCL communicator was aborted|Work timed out during"},
    {Kind::kCommunicator, "- Init (START|COMPLETE)",
     R"( rank (?P<place>\d+) nranks (?P<size>\d+) cudaDev (?P<local>\d+) (?:nvmlDev \d+ )?busId (?P<bus>[0-9a-f]+) (?:.*commId (?P<group>\w+) )?)"},
    {Kind::kAddress, "Bootstrap ?: Using", R"(Using [\w.-]+:(?P<peer>[\w.:]+)(?:%\w+)?<)"},
    {Kind::kRasStart, R"(Job summary|"nccl_version":)", R"(^Job summary\s*$|"nccl_version":)"},
    // The kernel.
    {Kind::kXid, "NVRM: Xid", R"((?:(?P<host>[\w.-]+) kernel: .*)?Xid \((?:PCI:)?(?P<pci>[0-9a-fA-F:]+)[^)]*\): (?P<number>\d+),(?: pid=(?P<pid>\d+),)?)"},
    {Kind::kXid, "SXid", R"((?:(?P<host>[\w.-]+) kernel: .*)?SXid \([^)]*\): (?P<number>\d+), Fatal)"},
    {Kind::kOomKill, "ut of memory: Kill", R"((?:(?P<host>[\w.-]+) kernel: .*)?Kill(?:ed)? process (?P<pid>\d+) \((?P<name>[^)]*)\))"},
    // Slurm. The host in "JOB 7 ON node1 CANCELLED" is the job's first, and not one that has failed.
    {Kind::kNodeFailure, "Node failure on", R"(Node failure on (?P<host>[\w.-]+))"},
    {Kind::kNodeFailure, "on failed node|due to failure of node", R"(JobId=(?P<number>\d+).* (?:failed|of) node (?P<host>[\w.-]+))"},
    {Kind::kNodeFailure, "DUE TO NODE FAILURE", R"((?:JOB|STEP) (?P<number>\d+))"},
    {Kind::kNodeFailure, "DUE TO NODE FAILURE|because its node has died"},
    {Kind::kOomKill, "srun: error: ", R"(error: (?P<host>[\w.-]+): tasks? (?P<tasks>\d[\d,-]*): Out Of Memory)"},
    {Kind::kOomKill, "oom[-_]kill event|State: OUT_OF_MEM|TERM_MEMLIMIT|job killed: v?mem|Exceeded job memory limit|OOMKilled"},
    {Kind::kEnded, "srun: error: ",
     R"(error: (?P<host>[\w.-]+): tasks? (?P<tasks>\d[\d,-]*): (?:Exited with exit code (?P<number>\d+)|(?P<signal>Killed|Terminated|Interrupt|Aborted|Segmentation fault|Bus error|Illegal instruction|Floating point)))"},
    // Slurm, LSF and PBS, or a signal to the launcher.
    {Kind::kHarmless, "DUE TO TASK FAILURE|^\\++ |End of error message|^srun: |^wandb: (?:[^E]|$)|Signal \\d+ \\(SIG\\w+\\) received by|error_file: |To enable traceback see"},
    {Kind::kStopped, "DUE TO (?:TIME|PREEMPT)|^TERM_(?:RUN|PREEMPT)|killed: walltime|State *: (?:TIMEOUT|PREEMPTED)", "(?P<reason>TIME|PREEMPT|RUNLIMIT|walltime)"},
    {Kind::kStopped, R"(CANCELLED AT|^TERM_(?:OWNER|ADMIN)|State *: CANCELLED|death signal, shutting down|SignalException: Process|^KeyboardInterrupt|Detected KeyboardInterrupt)"},
    {Kind::kEnded, R"(^Exited with exit code|^State *: FAILED|^ *Exit (?:code|[Ss]tatus): +[1-9])", R"((?:code|tatus):? +(?P<number>[1-9]\d*))"},
    // mpirun. Open MPI 5 breaks its message before the signal.
    {Kind::kSpeaksFor, "noticed that process rank", R"(process rank (?P<task>\d+) with PID \d+ on node (?P<host>[\w.-]+) exited on\s*$)"},
    {Kind::kEnded, R"(noticed that process rank|^signal \d+ \()", R"((?:rank (?P<task>\d+) with PID \d+ on node (?P<host>[\w.-]+) exited on )?signal \d+ \((?P<signal>[\w ]+)\))"},
    {Kind::kSpeaksFor, R"(Process name: \[\[)", R"(\],(?P<task>\d+)\])"},
    {Kind::kError, "MPI_ABORT was invoked on rank|(?:Fatal error|An error occurred) in P?MPI_", R"(on rank (?P<task>\d+) |MPI_[A-Z][a-z])"},
    // torchrun.
    {Kind::kLaunch, "Setting OMP_NUM_THREADS environment|^nohup: ignoring input|WORLD INFO DICT|will restart worker group"},
    {Kind::kExit, R"(failed \(exitcode: )", R"(exitcode: (?P<number>-?\d+)\) local_rank: (?P<local>\d+) \(pid: (?P<pid>\d+)\))"},
    {Kind::kTerminate, "closing signal|forcefully exiting", R"((?:Sending|shutdown) process (?P<pid>\d+) )"},
    {Kind::kSummaryHost, "host +: ", R"((?:^|\s)host  +: (?P<host>[\w.-]+)\s*$)"},
    {Kind::kSummaryRank, R"(\(local_rank: )", R"(rank +: (?P<rank>\d+) \(local_rank: (?P<local>\d+)\))"},
    {Kind::kSummaryExit, "exitcode +: ", R"(exitcode +: (?P<number>-?\d+) \(pid: (?P<pid>\d+)\))"},
    // DeepSpeed's launcher, PyTorch's spawn, Lightning's, a parent in Python, and a shell.
    {Kind::kExit, "exits with return code", R"(return code = (?P<number>-?\d+))"},
    {Kind::kSpeaksFor, "terminated with the following error", R"(Process (?P<local>\d+) terminated)"},
    {Kind::kEnded, "terminated with (?:signal|exit code|code)",
     R"((?:process (?P<local>\d+)|PID (?P<pid>\d+)) terminated with (?:signal (?P<signal>SIG\w+)|(?:exit )?code (?P<number>-?\d+)))"},
    {Kind::kEnded, "CalledProcessError: ", R"((?:died with <Signals.(?P<signal>\w+)|exit status (?P<number>\d+))|$)"},
    {Kind::kEnded, R"((?:^|\])(?:Killed|Terminated|Aborted|Segmentation fault|Bus error)(?: \(core dumped\))?\s*$|: line \d+: +\d+ [A-Z]|Fatal (?:Python error|signal): |by signal: Terminated|Received SIGTERM)",
     R"((?:^|\]|\d |: |ed )(?P<signal>SIGTERM|Killed|Terminated|Aborted|Segmentation fault|Bus error|Illegal instruction|Floating point))"},
    // A process's own errors. torch.distributed.checkpoint raises one rank's error on all.
    {Kind::kHarmless, "ChildFailedError|ProcessRaisedException|CheckpointException|^    (?:raise|except) "},
    {Kind::kSpeaksFor, R"(most recent call last\): \(RANK)", R"(\(RANK (?P<rank>\d+)\))"},
    {Kind::kIgnoredTraceback, R"(Exception ignored|Exception in thread|--- Logging error ---|Error in atexit|^ +finalizer\(\))"},
    {Kind::kTraceback, R"(Traceback \(most recent call last\))"},
    {Kind::kError, R"((?:Error: |exception: |query: )(?:CUDA|HIP) error: |^ *what\(\): |^F\d{4} \d\d:|^\S+\.py: error: |^\S*python[\d.]*: (?:can't open file|No module named)|)"
                   R"(: (?:python[\d.]*|torchrun|accelerate|deepspeed|srun|mpirun): command not found)"},
    {Kind::kException, "Error|Exception|StopIteration", R"((?:^|[\s\]|])(?P<name>[\w.]*(?:Error|Exception|StopIteration))(?:\(\w+\))?(?::|\s*$))"},
    // Python prints any other exception with its module.
    {Kind::kException, R"(^\w+(?:\.\w+)*\.(?:[A-Z]\w*|error|timeout)(?::|\s*$))", R"(^(?P<name>[a-z_][\w.]*\.[A-Zet][a-z]\w*)(?::|\s*$))"},
    // What scripts commonly print.
    {Kind::kFinished, R"(exits successfully|worker group successfully finished|^Successfully completed\.|State *: COMPLETED|train_runtime|\*\* (?:eval|predict) metrics|)"
                      R"(Trainer\.fit` stopped|after training is done|"run_stop".*"success"|destroy_process_group\(\) was not called|)"
                      R"((?i:\b(?:training|job|run|evaluation|experiment) (?:is |has )?(?:complete|finished|done|ended)|finished training|^(?:all )?done\W*$|^training time \d))"},
    {Kind::kBatch, "(?i:valid|eval)[a-z]* (?:batch|step|iter)", R"((?i:valid|eval)[a-z]* (?:batch|step|iter)[a-z]*[ :=]+(?P<number>\d+)\b)"},
    {Kind::kProgress, R"((?i:loss)['"]?[ :=|]+-?\d|\d(?:it/s|s/it| ms/step| tokens/s)|^(?:\S+ ){0,8}(?i:epoch|step|iter|iteration)[ :=\[]+\d+\W.*\d\.\d|" 200 OK|^:::MLLOG )"},
    {Kind::kStart, R"([rR]ank[ =:]*\d+ ?(?:of |/))",
     R"(\b[rR]ank[ =:]*(?P<rank>\d+) ?(?:of |/ ?)(?P<size>\d+)(?:[^\d]|$)(?:.*?\bon (?P<host>[\w.-]+)[, ])?(?:.*?\bpid[ =:]+(?P<pid>\d+))?)"},
    {Kind::kStart, "(?i:world[_ ]size)", R"((?:^|[^\w-])(?i:world[_ ]size)['"]?[ =:]+(?P<size>\d+)(?:[^\d]|$))"},
    // Any other tool's.
    {Kind::kComplaint, R"((?i:\b(?:error|fatal|critical|failed|panic|invalid|cannot|not found|no such file|denied)\b)|^E\d{4} )", R"(^ {0,3}\S)"},
});

/// What can come with any of them, and says who is speaking.
constexpr std::array kSenders = std::to_array<Format>({
    {Kind::kHarmless, "NCCL (?:INFO|WARN)", R"((?P<host>[A-Za-z0-9][\w.-]*):(?P<pid>\d+):\d+ \[(?P<local>\d+)\] )"},
    {Kind::kHarmless, R"(, node \S+, device )", R"(Rank (?P<rank>\d+), node (?P<host>[\w.-]+), device)"},
    {Kind::kHarmless, R"(\[Rank )", R"(\[Rank (?P<place>\d+)\])"},
    {Kind::kHarmless, R"(\[PG )", R"(\[PG (?:ID \d+ PG GUID )?(?P<group>\w+) ?(?:\((?P<description>[^)]*)\))? ?Rank (?P<place>\d+)\])"},
});

/// What an error means, whichever library has wrapped it. The first that fits counts.
constexpr std::array kMeanings = std::to_array<std::pair<Sign, const char*>>({
    {Sign::kGpuFault, "uncorrectable ECC error (?:encountered|detected)|ECC_UNCORRECTABLE|ECCUncorrectable|has fallen off the bus|GPU is lost"},
    {Sign::kNvlinkFault, "uncorrectable NVLink error detected|NVLINK_UNCORRECTABLE"},
    {Sign::kPeerMemory, "access of peer GPU memory"},
    {Sign::kGpuUnusable, "system not yet initialized|SYSTEM_NOT_READY|busy or unavailable|no (?:CUDA-capable|ROCm-capable) device|No (?:CUDA|HIP) GPUs are available|"
                         "no GPUs found|Found no NVIDIA driver|Driver/library version mismatch|driver version is insufficient|CUDA driver initialization failed"},
    {Sign::kGpuError, "unspecified launch failure|LAUNCH_FAILED|launch timed out|(?:CUDA|HIP)(?: error:)? unknown error|reason :GPU Hang|Possible (?:transient|persistent) error"},
    {Sign::kHostOutOfMemory, "Cannot allocate memory|can't allocate memory|std::bad_alloc|^MemoryError|_ArrayMemoryError|running low on memory"},
    {Sign::kHostLimit, "/dev/shm.*(?:No space|fail)|(?:insufficient|out of) shared memory|shared memory segment|</torch_|Too many open files|can't start new thread"},
    {Sign::kStorageError, "No space left on device|Not enough disk space|(?:Disk quota|Quota) exceeded|Input/output error|Stale file handle|Read-only file system|"
                          "Transport endpoint is not connected: |PytorchStreamWriter failed|unexpected pos \\d+ vs"},
    {Sign::kPortInUse, "[Aa]ddress already in use|EADDRINUSE"},
    {Sign::kKilled, "DataLoader worker.*(?:signal: Killed|exited unexpectedly)"},
    {Sign::kOwnError, "device-side assert|[Oo]ut of memory|invalid device ordinal|Duplicate GPU detected|ncclInvalid(?:Usage|Argument)"},
    {Sign::kCudaError, "(?:CUDA|HIP|cuDNN) error|CUDA_ERROR_|CU(?:BLAS|DNN)_STATUS_|Cuda failure|unhandled cuda error|Triton Error|Memory access fault by GPU"},
    {Sign::kNetworkError, "Call to ibv_(?:modify_qp|create_[cq][pq]|reg_mr)\\w* failed|No route to host|no socket interface found"},
    {Sign::kSystemError, "unhandled system error|ncclInternalError"},
});

/// How a line begins that only warns. All of NCCL's errors are called warnings.
constexpr const char* kWarning = R"(^\[?[WI]\d{3,4} |^\[[WI] |^.{0,80}(?:WARNING|\bINFO\b|\[[Ww]arn|: [WI] )|Warning: )";
// clang-format on

constexpr std::size_t kLongestField = 100;

std::int64_t number_in(std::string_view text, int base = 10) {
  std::int64_t number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return std::min(number, std::int64_t{1} << 50);
}

/// A rank, or a count of them.
std::int64_t count_in(std::string_view text) {
  const std::int64_t count = number_in(text);
  return count < flight::kMostRanks ? count : -1;
}

/// The kernel's "0000:ab:00" is NCCL's "ab000".
std::int64_t bus_in(std::string_view address) {
  std::string digits(address);
  std::erase(digits, ':');
  return number_in(digits + '0', 16);
}

/// Less the number of the signal with this name or description, as launchers give it.
std::int64_t status_of(std::string_view signal) {
  // By their numbers on Linux. sigabbrev_np needs a newer C library than many clusters have.
  constexpr auto kSignals =
      name_list("HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
                "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
                "VTALRM", "PROF", "WINCH", "POLL", "PWR", "SYS");
  for (int number = 1; number <= std::ssize(kSignals); ++number) {
    if (std::string_view(strsignal(number)).starts_with(signal) ||
        signal == std::string("SIG").append(kSignals.at(number - 1)))
      return -number;
  }
  return 1;
}

using Setter = void (*)(Fact&, std::string_view);

Setter setter_of(std::string_view field) {
  using Text = std::string_view;
  static const std::map<Text, Setter> kSetters{
      {"rank", [](Fact& fact, Text text) { fact.rank = static_cast<Rank>(count_in(text)); }},
      {"host", [](Fact& fact, Text text) { fact.host = short_host(text); }},
      {"pid", [](Fact& fact, Text text) { fact.pid = number_in(text); }},
      {"local", [](Fact& fact, Text text) { fact.local_rank = count_in(text); }},
      {"task", [](Fact& fact, Text text) { fact.task = count_in(text); }},
      {"tasks", [](Fact& fact, Text text) { fact.task = count_in(text), fact.peer = text; }},
      {"bus", [](Fact& fact, Text text) { fact.bus = number_in(text, 16); }},
      {"pci", [](Fact& fact, Text text) { fact.bus = bus_in(text); }},
      {"group", [](Fact& fact, Text text) { fact.group = text; }},
      {"description", [](Fact& fact, Text text) { fact.description = text; }},
      {"place", [](Fact& fact, Text text) { fact.place = count_in(text); }},
      {"size", [](Fact& fact, Text text) { fact.size = count_in(text); }},
      {"number", [](Fact& fact, Text text) { fact.number = number_in(text); }},
      {"signal", [](Fact& fact, Text text) { fact.number = status_of(text); }},
      {"reason",
       [](Fact& fact, Text text) {
         fact.outcome = text == "PREEMPT" ? JobOutcome::kPreempted : JobOutcome::kTimeLimit;
       }},
      {"name", [](Fact& fact, Text text) { fact.name = text; }},
      {"enqueued", [](Fact& fact, Text text) { fact.enqueued = number_in(text); }},
      {"in", [](Fact& fact, Text text) { fact.elements_in = number_in(text); }},
      {"out", [](Fact& fact, Text text) { fact.elements_out = number_in(text); }},
      {"timeout", [](Fact& fact, Text text) { fact.timeout_ms = number_in(text); }},
      {"peer", [](Fact& fact, Text text) { fact.peer = text; }}};
  return kSetters.at(field);
}

class Pattern {
 public:
  explicit Pattern(const char* pattern) : expression_(pattern, RE2::Latin1) {
    ensure(expression_.ok(), "the formats' patterns compile");
    for (const auto& [index, name] : expression_.CapturingGroupNames())
      setters_.emplace_back(index, setter_of(name));
  }

  bool fill(std::string_view text, Fact& fact) const {
    if (expression_.pattern().empty()) return true;
    std::array<re2::StringPiece, 8> groups;
    const int count = setters_.empty() ? 0 : expression_.NumberOfCapturingGroups() + 1;
    if (!expression_.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, groups.data(), count))
      return false;
    for (const auto& [index, set] : setters_) {
      if (!groups[index].empty()) set(fact, {groups[index].data(), std::min(groups[index].size(), kLongestField)});
    }
    return true;
  }

 private:
  RE2 expression_;
  std::vector<std::pair<int, Setter>> setters_;
};

class Recogniser {
 public:
  Recogniser() {
    for (const Format& format : kFormats) add(format);
    for (const Format& sender : kSenders) add(sender);
    for (const auto& [sign, words] : kMeanings) add({.cue = words});
    ensure(cues_.Compile(), "the formats' cues compile");
  }

  std::optional<Fact> recognise(std::string_view text) {
    text = text.substr(0, kLongestMessage);
    if (!cues_.Match({text.data(), text.size()}, &found_)) return std::nullopt;
    std::ranges::sort(found_);
    constexpr auto kFirstMeaning = std::ssize(kFormats) + std::ssize(kSenders);
    const auto senders = std::ranges::lower_bound(found_, std::ssize(kFormats));
    const auto meaning = std::ranges::lower_bound(found_, kFirstMeaning);
    const bool has_meaning = meaning != found_.end();
    if (senders == found_.begin() && !has_meaning) return std::nullopt;
    Fact fact;
    const auto fills = [&](int index) { return patterns_[index].fill(text, fact); };
    const auto format = std::find_if(found_.begin(), senders, fills);
    if (format == senders && !has_meaning) return std::nullopt;
    // An error may be written into the line of a progress bar.
    fact.kind = format == senders || (has_meaning && kFormats[*format].kind == Kind::kProgress)
                    ? Kind::kComplaint
                    : kFormats[*format].kind;
    if (fact.kind == Kind::kProgress) return fact;
    // A healthy job can complain in every step, and finding who speaks is slow.
    if (fact.kind != Kind::kComplaint || has_meaning) std::for_each(senders, meaning, fills);
    const bool is_error = fact.kind == Kind::kComplaint || fact.kind == Kind::kError ||
                          fact.kind == Kind::kException || fact.kind == Kind::kPeerGone;
    fact.is_warning = is_error && RE2::PartialMatch({text.data(), text.size()}, warning_);
    if (is_error && has_meaning && !fact.is_warning) fact.sign = kMeanings[*meaning - kFirstMeaning].first;
    if (fact.kind == Kind::kXid) fact.sign = explain::sign_of_xid(fact.number, text);
    return fact;
  }

 private:
  static RE2::Options roomy() {
    RE2::Options options(RE2::Latin1);
    options.set_max_mem(64 << 20);
    return options;
  }

  void add(const Format& format) {
    ensure(cues_.Add(format.cue, nullptr) >= 0, "the formats' cues compile");
    patterns_.emplace_back(format.pattern);
  }

  RE2::Set cues_{roomy(), RE2::UNANCHORED};
  RE2 warning_{kWarning, RE2::Latin1};
  std::deque<Pattern> patterns_;
  std::vector<int> found_;
};

}  // namespace

std::optional<Fact> recognise(std::string_view text) {
  thread_local Recogniser recogniser;
  return recogniser.recognise(text);
}

Ranks ranks_in(const std::string& list) {
  static const RE2 kRange(R"((\d{1,6})(?:-(\d{1,6}))?)", RE2::Latin1);
  constexpr int kMostOnHost = 512;
  Ranks ranks;
  re2::StringPiece rest(list);
  std::string last;
  for (Rank first = 0; RE2::FindAndConsume(&rest, kRange, &first, &last);) {
    for (Rank rank = first; rank <= std::clamp<std::int64_t>(number_in(last), first, first + kMostOnHost); ++rank)
      ranks.push_back(rank);
  }
  return sorted_set(std::move(ranks));
}

std::string short_host(std::string_view name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string_view::npos;
  return std::string(is_address ? name : name.substr(0, name.find('.')));
}

}  // namespace faultline::logs
