#pragma once

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faultline/core/files.hpp"
#include "scratch_folder.hpp"

namespace faultline {

/// Waits as long as a busy machine could need.
template <class Condition>
bool eventually(const Condition& holds) {
  const auto give_up_at = std::chrono::steady_clock::now() + 2min;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > give_up_at) return false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

/// A command in the background, in a process group of its own.
class Process {
 public:
  explicit Process(const std::string& command) {
    std::array<int, 2> input{};
    ensure(pipe2(input.data(), O_CLOEXEC) == 0, "a pipe can be made");
    const std::string line = "exec env " + command + " >'" + folder_ / "out" + "' 2>'" + folder_ / "err" + "'";
    for (const char* name : {"out", "err"}) replace_file(folder_ / name, "");
    id_ = fork();
    if (id_ == 0) {
      setpgid(0, 0);
      dup2(input[0], STDIN_FILENO);
      execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
      _exit(127);
    }
    close(input[0]);
    input_ = input[1];
  }

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    signal(SIGKILL);
    wait();
  }

  void signal(int number) const {
    if (input_ >= 0) kill(id_, number);
  }

  /// Ends its input, and returns its exit status; -1 if a signal ended it.
  int wait() {
    if (input_ >= 0) {
      close(input_);
      input_ = -1;
      waitpid(id_, &status_, 0);
    }
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

  bool has_left_processes() const { return kill(-id_, 0) == 0; }
  std::string out() const { return read_file(folder_ / "out", Bytes{1 << 30}); }
  std::string err() const { return read_file(folder_ / "err", Bytes{1 << 30}); }

 private:
  ScratchFolder folder_;
  pid_t id_ = 0;
  int input_ = -1;
  int status_ = 0;
};

}  // namespace faultline
