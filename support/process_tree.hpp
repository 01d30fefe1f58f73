#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "faultline/support/child_process.hpp"

namespace faultline {

/// One program to start.
struct ProgramLaunch {
  std::vector<std::string> command;
  std::string folder;                              ///< empty for ours
  std::map<std::string, std::string> environment;  ///< on top of ours
  std::optional<int> output;                       ///< a file for standard output
  /// It keeps our standard input and error, and our place at a terminal. Otherwise errors go to `output`.
  bool shares_terminal = false;
  std::optional<int> input;  ///< a file for standard input; it then keeps our standard error
  bool is_only_watched =
      false;  ///< it is somebody else's work, which goes on without us unless `end_all` is called
};

/// Whether a terminal's Ctrl-C reaches this process, and so also a program that shares the terminal.
bool is_in_foreground();

/// Replaces this process with the program. Throws InputError.
[[noreturn]] void become(const ProgramLaunch& launch);

/// A user's programs and all that they start, none of which outlives this object or this process, unless they
/// are only watched.
///
/// A launcher's ranks and a rank's data loaders are not our children, and may leave our process group. So a
/// supervisor process starts the programs and adopts every orphan below them. It holds one end of a socket, and
/// when that closes, which SIGKILL of this process also causes, it ends all of its descendants.
class ProcessTree {
 public:
  /// Throws InputError if a program cannot be started. Only for a process with a single thread.
  explicit ProcessTree(const std::vector<ProgramLaunch>& launches);
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree() { end(); }

  /// By launch, as a shell would give them: 128 and the number for a signal. Absent while it runs.
  const std::vector<std::optional<int>>& exit_statuses();

  /// To each program, and to its process group if it has one of its own.
  void send_signal(int number) const;

  /// The programs are to end with this object, even if they are only watched.
  void end_all() const;

  /// The processes of the tree that have loaded a library with this in its path.
  std::vector<int> processes_with(std::string_view library) const;

 private:
  void end();

  std::optional<ChildProcess> supervisor_;
  int socket_ = -1;
  std::vector<std::optional<int>> statuses_;
};

}  // namespace faultline
