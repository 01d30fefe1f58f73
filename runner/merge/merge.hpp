#pragma once

#include <filesystem>
#include <variant>

#include "faultline/runner/plan/plan.hpp"
#include "faultline/runner/study/study.hpp"
#include "faultline/runner/suite/suite.hpp"

namespace faultline {

using Merged = std::variant<SuiteResult, StudyResult, PlanResult>;

Json json_of(const Shard& shard);

/// Where a shard's result is kept in an output folder, which all shards may share.
std::filesystem::path file_of(const Shard& shard, const std::filesystem::path& out);

/// The files of all of this shard's fellows, if they have all finished in that folder; otherwise none.
std::vector<std::string> finished_shards(const Shard& shard, const std::filesystem::path& out);

/// What the unsharded command gives. Each path is a shard's JSON or an output folder. Throws InputError unless
/// they are all the shards of one whole.
Merged merge_shards(const std::vector<std::string>& paths);

}  // namespace faultline
