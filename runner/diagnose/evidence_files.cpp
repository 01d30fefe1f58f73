#include "faultline/runner/diagnose/evidence_files.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/workloads/trace/trace.hpp"

namespace faultline {
namespace {

namespace fs = std::filesystem;

class EvidenceSearch {
 public:
  explicit EvidenceSearch(bool is_one_path) : is_one_path_(is_one_path) {}

  void add(const fs::path& path) try {
    if (path == "-") return found.others.push_back({path, "standard input"});
    if (!fs::exists(path)) throw InputError(fmt::format("{} does not exist", path.string()));
    if (fs::is_directory(path)) return add_folder(path);
    // A pipe can be read only once.
    if (!fs::is_regular_file(path)) return found.others.push_back({path, path});
    // One dump, or one file of a run's, stands for its folder.
    const fs::path folder = fs::absolute(path).parent_path();
    const bool is_ours =
        path.filename() == "result.json" || path.filename() == "report.html" || Recording::exists_in(folder);
    if (is_ours || (is_one_path_ && flight::looks_like_dump(path))) return add_folder(folder);
    add_file(path, path);
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
  }

  EvidenceFiles found;

 private:
  void add_folder(const fs::path& folder) {
    for (const fs::path& candidate : {folder, folder / "telemetry"}) {
      if (!Recording::exists_in(candidate)) continue;
      found.recording = candidate;
      if (fs::is_directory(folder / "calls")) found.traces = trace::profiles_in(folder);
      return;
    }
    // A run's result holds the injected faults, and what it has set aside is of another job.
    const bool is_of_run = fs::exists(folder / "result.json") && fs::exists(folder / "report.html") &&
                           (fs::is_directory(folder / "flight") || fs::is_directory(folder / "logs"));
    std::set<fs::path> files;
    for (auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied);
         entry != fs::recursive_directory_iterator(); ++entry) {
      const std::string name = entry->path().filename();
      const bool is_skipped = name.starts_with('.') || name == "result.json" || name == "report.html" ||
                              name.starts_with("earlier-run") || name.starts_with("earlier-attempt-") ||
                              (is_of_run && entry.depth() == 0 && name != "flight" && name != "logs");
      if (is_skipped) entry.disable_recursion_pending();
      std::error_code ignored;
      if (!is_skipped && entry->is_regular_file(ignored)) files.insert(entry->path());
    }
    for (const fs::path& file : files) add_file(file, is_one_path_ ? file.lexically_relative(folder) : file);
  }

  void add_file(const fs::path& path, const std::string& name) {
    if (!seen_.insert(fs::absolute(path).lexically_normal()).second) return;
    if (trace::looks_like_profile(path)) return found.traces.push_back(path);
    (flight::looks_like_dump(path) ? found.dumps : found.others).push_back({path, name});
  }

  bool is_one_path_;
  std::set<fs::path> seen_;
};

}  // namespace

EvidenceFiles find_evidence(const std::vector<std::string>& paths) {
  EvidenceSearch search(paths.size() == 1);
  for (const std::string& path : paths) search.add(path);
  return std::move(search.found);
}

}  // namespace faultline
