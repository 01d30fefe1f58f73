#include "faultline/support/child_process.hpp"

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faultline/core/error.hpp"

namespace faultline {

ExitCause cause_in(int wait_status) {
  return WIFEXITED(wait_status) ? ExitCause{.status = WEXITSTATUS(wait_status)}
                                : ExitCause{.signal = WTERMSIG(wait_status)};
}

void close_files_from(int first) {
  // close_range needs a newer kernel and C library than many clusters have.
  std::vector<int> open_files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open_files.push_back(std::stoi(entry.path().filename()));
  for (const int file : open_files) {
    if (file >= first) close(file);
  }
}

ChildProcess::ChildProcess(const std::function<int()>& work, Lifetime lifetime) {
  std::fflush(nullptr);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw BackendError("cannot start a process: " + std::generic_category().message(errno));
  if (id_ > 0) return;
  if (lifetime == Lifetime::kEndsWithParent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  int status = 1;
  try {
    if (getppid() == parent) status = work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "faultline: %s\n", error.what());
  }
  _exit(status);
}

ChildProcess::~ChildProcess() {
  send_signal(SIGKILL);
  wait();
}

void ChildProcess::send_signal(int number) const {
  if (!ending_) kill(id_, number);
}

const std::optional<ExitCause>& ChildProcess::ending() {
  int status = 0;
  if (!ending_ && waitpid(id_, &status, WNOHANG) != 0) ending_ = cause_in(status);
  return ending_;
}

ExitCause ChildProcess::wait() {
  int status = 0;
  while (!ending_ && waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  if (!ending_) ending_ = cause_in(status);
  return *ending_;
}

}  // namespace faultline
