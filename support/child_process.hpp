#pragma once

#include <functional>
#include <optional>

#include <sys/types.h>

namespace faultline {

/// How a process has ended.
struct ExitCause {
  int status = 0;
  int signal = 0;  ///< 0 if it exited by itself
};

ExitCause cause_in(int wait_status);

/// Closes this file descriptor and all above it.
void close_files_from(int first);

/// The one way in which Faultline starts a process: a copy of this one, which runs `work` and exits with its
/// result. It is killed with this object, and with this process unless it is made to outlive it.
class ChildProcess {
 public:
  enum class Lifetime { kEndsWithParent, kOutlivesParent };

  /// Throws BackendError. Only for a process with a single thread.
  explicit ChildProcess(const std::function<int()>& work, Lifetime lifetime = Lifetime::kEndsWithParent);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t id() const { return id_; }
  void send_signal(int number) const;

  /// Absent while it runs.
  const std::optional<ExitCause>& ending();
  ExitCause wait();

 private:
  pid_t id_ = 0;
  std::optional<ExitCause> ending_;
};

}  // namespace faultline
