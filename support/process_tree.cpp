#include "faultline/support/process_tree.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <list>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/machine_time.hpp"

namespace faultline {
namespace {

// Between SIGTERM and SIGKILL.
constexpr Duration kTimeToLeave = 2s;

constexpr int kBySignal = 128;

// To the supervisor, in place of a signal's number.
constexpr int kEndAll = -1;

/// From the supervisor: a program's exit status, or an errno if it could not start.
struct Notice {
  std::size_t launch = 0;
  int status = 0;
  int error = 0;
};

std::vector<pid_t> descendants_of(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    std::string line;
    if (process == 0 || !std::getline(std::ifstream(entry.path() / "stat"), line)) continue;
    // The name before these fields may hold anything.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent) children.emplace(parent, process);
  }
  std::vector<pid_t> found{root};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

/// Returns only if it fails, with errno set.
void execute(const ProgramLaunch& launch) {
  if (launch.output) dup2(*launch.output, STDOUT_FILENO);
  if (launch.input) {
    dup2(*launch.input, STDIN_FILENO);
  } else if (!launch.shares_terminal) {
    dup2(STDOUT_FILENO, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  }
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ}) std::signal(number, SIG_DFL);
  for (const auto& [name, value] : launch.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<std::string> words = launch.command;
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  if (launch.folder.empty() || chdir(launch.folder.c_str()) == 0) execvp(arguments[0], arguments.data());
}

InputError cannot_start(const ProgramLaunch& launch, int error) {
  return InputError{
      fmt::format("cannot start {}: {}", launch.command.front(), std::generic_category().message(error))};
}

void end_descendants() {
  const auto send_to_all = [](int number) {
    for (const pid_t process : descendants_of(getpid())) kill(process, number);
  };
  send_to_all(SIGTERM);
  send_to_all(SIGCONT);
  const Duration kill_at = machine_time() + kTimeToLeave;
  for (pid_t ended = 0; ended >= 0; ended = waitpid(-1, nullptr, WNOHANG)) {
    if (ended > 0) continue;
    if (machine_time() >= kill_at) send_to_all(SIGKILL);
    std::this_thread::sleep_for(10ms);
  }
}

[[noreturn]] void supervise(const std::vector<ProgramLaunch>& launches, int socket, int start_errors) {
  // Apart in name and group, so that it survives whatever is aimed at the run as a whole.
  const pid_t terminal_group = is_in_foreground() ? getpgrp() : 0;
  setpgid(0, 0);
  prctl(PR_SET_NAME, "job-supervisor");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2}) std::signal(number, SIG_IGN);

  bool leaves_them = std::ranges::all_of(launches, &ProgramLaunch::is_only_watched);
  const auto lifetime =
      leaves_them ? ChildProcess::Lifetime::kOutlivesParent : ChildProcess::Lifetime::kEndsWithParent;
  // The loop below reaps these, together with the orphans, and this process ends without destroying them.
  std::list<ChildProcess> programs;
  std::map<pid_t, std::size_t> running;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const auto run = [&] {
      setpgid(0, launches[i].shares_terminal ? terminal_group : 0);
      execute(launches[i]);
      const Notice failure{.launch = i, .error = errno};
      return write(start_errors, &failure, sizeof failure) < 0 ? 2 : 1;
    };
    running[programs.emplace_back(run, lifetime).id()] = i;
  }
  dup2(socket, STDIN_FILENO);
  close_files_from(STDOUT_FILENO);

  for (pollfd parent{STDIN_FILENO, POLLIN, 0};;) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto program = running.extract(ended);
      if (!program) continue;
      const ExitCause cause = cause_in(status);
      const Notice notice{program.mapped(), cause.signal == 0 ? cause.status : kBySignal + cause.signal};
      send(parent.fd, &notice, sizeof notice, MSG_NOSIGNAL);
    }
    if (poll(&parent, 1, 50) <= 0) continue;
    int number = 0;
    if (recv(parent.fd, &number, sizeof number, 0) <= 0) break;
    if (number == kEndAll) {
      leaves_them = false;
      continue;
    }
    for (const auto& [process, launch] : running) kill(getpgid(process) == process ? -process : process, number);
  }
  if (!leaves_them) end_descendants();
  _exit(0);
}

}  // namespace

bool is_in_foreground() {
  const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
  if (terminal < 0) return false;
  const bool is_ours = tcgetpgrp(terminal) == getpgrp();
  close(terminal);
  return is_ours;
}

void become(const ProgramLaunch& launch) {
  execute(launch);
  throw cannot_start(launch, errno);
}

ProcessTree::ProcessTree(const std::vector<ProgramLaunch>& launches) : statuses_(launches.size()) {
  std::array<int, 2> ends{};
  // This pipe closes unused when all programs have started.
  std::array<int, 2> start_errors{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0 ||
      pipe2(start_errors.data(), O_CLOEXEC) != 0)
    throw BackendError("cannot make a pipe: " + std::generic_category().message(errno));
  supervisor_.emplace([&]() -> int { supervise(launches, ends[1], start_errors[1]); },
                      ChildProcess::Lifetime::kOutlivesParent);
  socket_ = ends[0];
  close(ends[1]);
  close(start_errors[1]);
  Notice failure;
  const bool has_failed = read(start_errors[0], &failure, sizeof failure) > 0;
  close(start_errors[0]);
  if (!has_failed) return;
  end();
  throw cannot_start(launches[failure.launch], failure.error);
}

void ProcessTree::end() {
  // A forked detector may hold a copy of the socket, so closing ours would not be enough.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  supervisor_->wait();
}

const std::vector<std::optional<int>>& ProcessTree::exit_statuses() {
  Notice notice;
  ssize_t received = 0;
  while ((received = recv(socket_, &notice, sizeof notice, MSG_DONTWAIT)) > 0)
    statuses_[notice.launch] = notice.status;
  // The programs die with their supervisor.
  for (std::optional<int>& status : statuses_) {
    if (received == 0 && !status) status = kBySignal + SIGKILL;
  }
  return statuses_;
}

void ProcessTree::send_signal(int number) const { send(socket_, &number, sizeof number, MSG_NOSIGNAL); }

void ProcessTree::end_all() const { send_signal(kEndAll); }

std::vector<int> ProcessTree::processes_with(std::string_view library) const {
  std::vector<pid_t> processes = descendants_of(supervisor_->id());
  std::erase_if(processes, [&](pid_t process) {
    std::ifstream maps(fmt::format("/proc/{}/maps", process));
    for (std::string line; std::getline(maps, line);) {
      if (line.find(library) != std::string::npos) return false;
    }
    return true;
  });
  return processes;
}

}  // namespace faultline
