#pragma once

#include "faultline/core/job/program.hpp"
#include "faultline/workloads/layout.hpp"

namespace faultline {

/// Appends instructions, leaves out calls in groups of one, and folds repeats into stretches. Throws InputError
/// for a step that is too long to hold.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Layout& layout);

  void add(const Compute& compute);
  void add(const Collective& collective);
  void add(const Exchange& exchange);
  void add(const Wait& wait);

  Program finish() { return std::move(program_); }

 private:
  bool is_alone_in(int slot) const;
  void append(const Instruction& instruction);

  std::array<bool, kProcessGroups> is_alone_{};
  Program program_;
};

/// Moves sends and receives to their groups' second communicators.
Program with_legacy_groups(const Program& program);

/// Marks each call that is followed by one on the other communicator of its process group.
void mark_races(Program& program);

}  // namespace faultline
