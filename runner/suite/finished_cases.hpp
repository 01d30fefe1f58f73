#pragma once

#include <filesystem>

#include "faultline/runner/suite/cases.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

/// The results of a suite that has not ended, a file for each case, so that the same command can go on from there.
///
/// A result is found again only for the same scenario, the same faultline and the same files in its commands. What
/// else a user's detector reads is unknown, so the folder must go once the suite has ended: a gate never passes on
/// old results.
class FinishedCases {
 public:
  /// Without a folder it keeps nothing. `options` is whatever else a result depends on.
  FinishedCases(std::optional<std::filesystem::path> folder, const std::vector<Case>& cases,
                const std::string& options);

  std::optional<Json> find(std::size_t number) const;
  void keep(std::size_t number, const Json& result) const;

 private:
  std::optional<std::filesystem::path> folder_;
  std::vector<std::filesystem::path> files_;  ///< by case
};

}  // namespace faultline
