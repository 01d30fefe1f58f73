#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace faultline::cli {

/// Lets each of a command's outputs fail by itself, so that a failed write costs only that file.
class Writes {
 public:
  void attempt(const std::function<void()>& write);
  void add_failure(std::string why) { failures_.push_back(std::move(why)); }

  const std::vector<std::string>& failures() const { return failures_; }

  /// Throws InputError with all that have failed.
  void require_all() const;

 private:
  std::vector<std::string> failures_;
};

/// What goes wrong with our files must not end a diagnosis, or hide how the job itself has ended.
void write_or_warn(const std::function<void(Writes&)>& write);

/// Before long work, for a file that a flag names: it can be written, and is not something else that a slip of the
/// hand would destroy. Throws InputError.
void prepare_output(const std::optional<std::string>& path, std::string_view flag, std::string_view own_mark);

enum class FolderUse { kAlone, kAsShard, kWithinOwn };

/// Creates an --out folder, and keeps other commands out of it until this process ends; shards share it with each
/// other. Throws InputError if the result, the report or one of `more` would replace a file of the user's.
void claim_out(const std::filesystem::path& folder, std::vector<std::filesystem::path> more = {},
               FolderUse use = FolderUse::kAlone);

/// Before long work. Throws InputError if a result could not be stored.
void require_room(const std::filesystem::path& folder);

/// If the user's job has meanwhile taken the name, the file gets the prefix "faultline-". Returns where it is.
std::filesystem::path store_file(const std::filesystem::path& folder, const std::filesystem::path& name,
                                 std::string_view content);

/// Writes result.json and report.html, and returns where the report is if it could be written. Those of another
/// command are kept under its name, as run-result.json.
std::filesystem::path store_out(const std::string& json, const std::string& page,
                                const std::filesystem::path& folder, Writes& writes);

void point_to_report(const std::filesystem::path& report);

}  // namespace faultline::cli
