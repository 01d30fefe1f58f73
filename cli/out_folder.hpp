#pragma once

#include <filesystem>
#include <string>

#include "faultline/runner/run.hpp"

namespace faultline::cli {

enum class FolderUse { kAlone, kAsShard };

/// Before any work: proves that a result can be stored in the folder, and keeps other runs out of it until this
/// process ends. Shards share it with each other.
void prepare_out(const std::filesystem::path& folder, FolderUse use = FolderUse::kAlone);

/// Writes result.json and report.html. Those of another command are kept under its name, as run-result.json.
void store_out(const std::string& json, const std::string& page, const std::filesystem::path& folder);

void point_to_report(const std::filesystem::path& folder);

// The folder of a run, of `attach`, or of a watched job.
void point_at_folder(const std::filesystem::path& folder, bool records, RunOptions& options);
void prepare_run_folder(const std::filesystem::path& folder, bool records);
void store_run(const RunResult& result, const std::filesystem::path& folder, bool records);

}  // namespace faultline::cli
