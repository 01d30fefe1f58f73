#include "out_folder.hpp"

#include <thread>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include "console.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "own_files.hpp"

namespace faultline::cli {
namespace {

std::vector<std::string> files_of_result(const std::string& command) {
  std::vector<std::string> names{"result.json", "report.html"};
  if (command == "study") names.emplace_back("result.csv");
  return names;
}

void set_other_result_aside(std::string_view json, const std::filesystem::path& folder) {
  const std::string earlier = command_of_result(folder / "result.json");
  if (earlier.empty() || earlier == command_of_json(json)) return;
  for (const std::string& name : files_of_result(earlier)) {
    std::error_code missing;
    if (std::filesystem::is_regular_file(folder / name, missing) && !is_users_file(folder, name))
      move_file(folder / name, folder / fmt::format("{}-{}", earlier, name));
  }
  note(fmt::format("the result of another command is kept as {}-result.json", (folder / earlier).string()));
}

/// The lock is the process's, so that it ends however that does. A file system without locks gives none.
void lock(const std::filesystem::path& folder, FolderUse use) {
  // The processes of a run that was killed take a moment to go.
  constexpr Duration kLongestWait = 300ms;
  const int held = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int mode = (use == FolderUse::kAlone ? LOCK_EX : LOCK_SH) | LOCK_NB;
  for (Duration waited{}; flock(held, mode) != 0 && errno == EWOULDBLOCK; waited += 10ms) {
    if (waited >= kLongestWait)
      throw InputError(
          fmt::format("another faultline is writing to {}; wait for it, or name another --out", folder.string()));
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace

void Writes::attempt(const std::function<void()>& write) try { write(); } catch (const InputError& error) {
  add_failure(error.what());
}

void Writes::require_all() const {
  if (!failures_.empty()) throw InputError(fmt::format("{}", fmt::join(failures_, "; ")));
}

void write_or_warn(const std::function<void(Writes&)>& write) try {
  Writes writes;
  write(writes);
  writes.require_all();
} catch (const InputError& error) {
  warn(error.what());
}

void prepare_output(const std::optional<std::string>& path, std::string_view flag, std::string_view own_mark) {
  if (!path) return;
  std::error_code missing;
  if (std::filesystem::is_directory(*path, missing))
    throw InputError(fmt::format("{} {}: this is a folder; name a file", flag, *path));
  prepare_file(*path);
  if (!std::filesystem::is_regular_file(*path, missing)) return;
  const std::string start = File(*path, File::Mode::kRead).read(4096);
  if (!start.empty() && start.find(own_mark) == std::string::npos)
    throw InputError(
        fmt::format("{} {}: this file holds something else; remove it, or name another", flag, *path));
}

void claim_out(const std::filesystem::path& folder, std::vector<std::filesystem::path> more, FolderUse use) {
  if (folder.empty()) throw InputError("--out names no folder; use . for this one");
  prepare_folder(folder);
  if (use != FolderUse::kWithinOwn) lock(folder, use);
  const std::string earlier = command_of_result(folder / "result.json");
  more.insert(more.begin(), {"result.json", "report.html"});
  for (const std::string& name : files_of_result(earlier)) {
    if (!earlier.empty()) more.emplace_back(fmt::format("{}-{}", earlier, name));
  }
  for (const std::filesystem::path& name : more) {
    if (is_users_file(folder, name))
      throw InputError(
          fmt::format("cannot write {}: faultline did not write the file that is there, or you have changed it; "
                      "move it, or name "
                      "another --out",
                      (folder / name).string()));
  }
}

void require_room(const std::filesystem::path& folder) {
  for (const char* name : {"result.json", "report.html"}) prepare_file(folder / name);
}

std::filesystem::path store_file(const std::filesystem::path& folder, const std::filesystem::path& name,
                                 std::string_view content) {
  std::filesystem::path free = name;
  while (is_users_file(folder, free)) free.replace_filename("faultline-" + free.filename().string());
  replace_file(folder / free, content);
  if (free != name)
    warn(fmt::format("{} is not faultline's, so this went to {}", (folder / name).string(),
                     (folder / free).string()));
  return folder / free;
}

std::filesystem::path store_out(const std::string& json, const std::string& page,
                                const std::filesystem::path& folder, Writes& writes) {
  std::filesystem::path report;
  writes.attempt([&] {
    set_other_result_aside(json, folder);
    writes.attempt([&] { store_file(folder, "result.json", json); });
    report = store_file(folder, "report.html", page);
  });
  return report;
}

void point_to_report(const std::filesystem::path& report) {
  if (!report.empty()) note("the report is " + report.string());
}

}  // namespace faultline::cli
