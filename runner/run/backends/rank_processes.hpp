#pragma once

#include <algorithm>
#include <memory>

#include "faultline/core/ranks.hpp"
#include "faultline/support/process_tree.hpp"

namespace faultline {

/// The programs of a user's job. Each has a tree of its own if some may be ended and started again alone.
class RankProcesses {
 public:
  RankProcesses(std::vector<ProgramLaunch> launches, bool are_separate) : launches_(std::move(launches)) {
    if (!are_separate) trees_.push_back(std::make_unique<ProcessTree>(launches_));
    for (std::size_t i = 0; are_separate && i < launches_.size(); ++i) trees_.push_back(tree_of(i));
  }

  // Only where they are separate.
  void end(Rank rank) { trees_[rank].reset(); }
  void start(Rank rank) { trees_[rank] = tree_of(rank); }

  /// By launch. Absent while it runs, or has been ended to start again.
  std::vector<std::optional<int>> exit_statuses() {
    std::vector<std::optional<int>> all;
    for (const auto& tree : trees_) {
      if (tree) std::ranges::copy(tree->exit_statuses(), std::back_inserter(all));
      if (!tree) all.emplace_back();
    }
    return all;
  }

  void send_signal(int number) const {
    for (const auto& tree : trees_) {
      if (tree) tree->send_signal(number);
    }
  }

  void end_all() const {
    for (const auto& tree : trees_) {
      if (tree) tree->end_all();
    }
  }

  std::vector<int> with_pytorch() const {
    std::vector<int> all;
    for (const auto& tree : trees_) {
      if (tree) std::ranges::copy(tree->processes_with("libtorch"), std::back_inserter(all));
    }
    return all;
  }

 private:
  std::unique_ptr<ProcessTree> tree_of(std::size_t launch) const {
    return std::make_unique<ProcessTree>(std::vector{launches_[launch]});
  }

  std::vector<ProgramLaunch> launches_;
  std::vector<std::unique_ptr<ProcessTree>> trees_;
};

}  // namespace faultline
