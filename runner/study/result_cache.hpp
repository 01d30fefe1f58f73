#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "faultline/support/json_value.hpp"

namespace faultline {

/// The results of tasks, each computed once and in a process of its own. With a folder they outlive this process,
/// and other processes may share it. A task's key is a text that says all that its result depends on.
class ResultCache {
 public:
  explicit ResultCache(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  /// Null if it is not known.
  const Json* find(const std::string& key);
  /// The same, and the task is then wanted.
  const Json* ask(const std::string& key, std::string description, std::function<Json()> task);

  std::size_t wanted() const { return wanted_.size(); }
  /// Runs what is wanted. Returns and throws as `run_in_processes` does.
  bool work(int jobs, const std::function<void(std::size_t done)>& on_progress);

 private:
  struct Task {
    std::string name;
    std::string description;
    std::function<Json()> run;
  };

  std::optional<std::filesystem::path> folder_;
  std::map<std::string, Json> known_;  ///< null while wanted
  std::vector<Task> wanted_;
};

}  // namespace faultline
