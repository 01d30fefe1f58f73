#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "faultline/support/process_tree.hpp"

namespace faultline {

/// A user's program, with its standard input and output in our hands. Each call throws InputError, beginning with
/// `name`, if it has ended or does not respond.
class PipedProgram {
 public:
  /// Thrown instead of waiting for a stalled program after Ctrl-C.
  class Interrupted : public std::runtime_error {
   public:
    using std::runtime_error::runtime_error;
  };

  PipedProgram(std::string name, std::vector<std::string> command, const std::string& folder);
  PipedProgram(const PipedProgram&) = delete;
  PipedProgram& operator=(const PipedProgram&) = delete;

  /// Ends its input, and then ends whatever is left of it and of its children.
  ~PipedProgram();

  void write(std::string_view text);
  /// Writes that, and returns the line that answers it. The program must have printed nothing else.
  std::string ask(std::string_view question);

 private:
  void exchange();
  short wait_for_socket();
  [[noreturn]] void fail(std::string_view what) const;

  std::string name_;
  std::optional<ProcessTree> processes_;
  bool is_stalled_ = false;
  bool is_interrupted_ = false;
  int socket_ = -1;
  std::string unsent_;
  std::string unread_;
};

}  // namespace faultline
