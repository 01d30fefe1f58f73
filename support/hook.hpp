#pragma once

#include <functional>
#include <string>

#include "faultline/support/child_process.hpp"

namespace faultline {

/// A user's command, which `sh` runs once for each line, with that line as its standard input. A process of its
/// own starts and reaps them, so one that is slow or fails delays nothing here, and a large process never has to
/// fork.
class Hook {
 public:
  /// Only for a process with a single thread. `warn` is called in that other process.
  Hook(const std::string& command, const std::function<void(const std::string&)>& warn);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  /// Waits for those that have yet to finish.
  ~Hook();

  /// The line ends with its newline.
  void run(std::string_view line) const;

 private:
  std::optional<ChildProcess> starter_;
  int socket_ = -1;
};

}  // namespace faultline
