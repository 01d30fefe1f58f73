#include "faultline/support/hook.hpp"

#include <csignal>
#include <deque>
#include <list>

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/machine_time.hpp"
#include "faultline/support/process_tree.hpp"

namespace faultline {
namespace {

constexpr Duration kLongestHook = 60s;
constexpr std::size_t kMostHooks = 64;
constexpr std::size_t kMostWaiting = 10'000;

// When the program ends, for all that are left.
constexpr Duration kTimeToFinish = 10s;

using Warn = std::function<void(const std::string&)>;

struct RunningHook {
  RunningHook(const std::string& command, const std::string& line)
      : process([&] {
          setpgid(0, 0);
          std::signal(SIGHUP, SIG_DFL);
          // A file, so that nobody has to wait for the hook to read.
          const int input = memfd_create("event", MFD_CLOEXEC);
          if (pwrite(input, line.data(), line.size(), 0) == std::ssize(line))
            become({.command = {"/bin/sh", "-c", command}, .input = input});
          return 127;
        }) {}

  ChildProcess process;
  Duration started_at = machine_time();
};

bool is_over(RunningHook& hook, Duration deadline, const Warn& warn) {
  if (const std::optional<ExitCause>& ending = hook.process.ending()) {
    if (ending->status != 0) warn(fmt::format("the hook ended with status {}", ending->status));
    if (ending->signal != 0) warn(fmt::format("the hook was ended by signal {}", ending->signal));
    return true;
  }
  if (machine_time() < std::min(deadline, hook.started_at + kLongestHook)) return false;
  kill(-hook.process.id(), SIGKILL);
  warn("the hook was killed after " + approximately(machine_time() - hook.started_at));
  return true;
}

int start_hooks(const std::string& command, const Warn& warn) {
  std::list<RunningHook> running;
  std::deque<std::string> waiting;
  std::string unread;
  for (Duration deadline = kNever;
       deadline == kNever || !running.empty() || (!waiting.empty() && machine_time() < deadline);) {
    pollfd parent{deadline == kNever ? STDIN_FILENO : -1, POLLIN, 0};
    if (std::array<char, 1 << 16> bytes{}; poll(&parent, 1, running.empty() && waiting.empty() ? -1 : 20) > 0) {
      const ssize_t count = read(parent.fd, bytes.data(), bytes.size());
      if (count <= 0) deadline = machine_time() + kTimeToFinish;
      unread.append(bytes.data(), std::max<ssize_t>(count, 0));
    }
    for (std::size_t end = 0; (end = unread.find('\n') + 1) > 0; unread.erase(0, end)) {
      if (waiting.size() == kMostWaiting) warn("the hooks do not keep up, so an event was dropped");
      if (waiting.size() < kMostWaiting) waiting.push_back(unread.substr(0, end));
    }
    running.remove_if([&](RunningHook& hook) { return is_over(hook, deadline, warn); });
    for (; !waiting.empty() && running.size() < kMostHooks && machine_time() < deadline; waiting.pop_front())
      running.emplace_back(command, waiting.front());
  }
  if (!waiting.empty()) warn(fmt::format("{} events did not get to the hook before the end", waiting.size()));
  return 0;
}

}  // namespace

Hook::Hook(const std::string& command, const Warn& warn) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw BackendError("cannot make a socket");
  starter_.emplace(
      [&] {
        // A hook may have the job ended, and with it this process's parent.
        for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) std::signal(number, SIG_IGN);
        dup2(ends[1], STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        close_files_from(STDERR_FILENO + 1);
        return start_hooks(command, warn);
      },
      ChildProcess::Lifetime::kOutlivesParent);
  socket_ = ends[0];
  close(ends[1]);
}

Hook::~Hook() {
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  starter_->wait();
}

void Hook::run(std::string_view line) const {
  while (!line.empty()) {
    const ssize_t sent = send(socket_, line.data(), line.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    line.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

}  // namespace faultline
