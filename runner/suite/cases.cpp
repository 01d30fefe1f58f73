#include "faultline/runner/suite/cases.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "faultline/config/campaign.hpp"
#include "faultline/config/load.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/core/files.hpp"
#include "faultline/support/shell.hpp"

namespace faultline {
namespace {

namespace fs = std::filesystem;

struct Source {
  fs::path path;
  fs::path within_folder;
};

std::vector<Source> sources_at(const fs::path& path) try {
  if (!fs::is_directory(path)) return {{path, path.filename()}};
  std::vector<Source> sources;
  for (auto entry = fs::recursive_directory_iterator(path); entry != fs::recursive_directory_iterator(); ++entry) {
    const std::string extension = lower_case(entry->path().extension().string());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if ((extension == ".yaml" || extension == ".yml") && !entry->is_directory()) {
      sources.push_back({entry->path(), entry->path().lexically_relative(path)});
    }
  }
  if (sources.empty()) throw InputError(fmt::format("{} holds no .yaml or .yml file", path.string()));
  std::ranges::sort(sources, {}, &Source::path);
  return sources;
} catch (const fs::filesystem_error& error) {
  throw InputError(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
}

std::vector<Case> cases_in(const std::string& path, const std::vector<std::string>& overrides, bool is_in_folder) {
  std::string replay = "faultline run " + for_shell(path);
  for (const std::string& assignment : overrides) replay += " --set " + for_shell(assignment);
  Node document = parse_document(scenario_text(path), path, overrides);
  std::vector<Case> cases;
  if (Campaign::is_one(document)) {
    const Campaign campaign(std::move(document), path);
    for (int number = 0; number < campaign.runs(); ++number)
      cases.push_back({.replay = fmt::format("{} --case {}", replay, number), .scenario = campaign.draw(number)});
  } else {
    Scenario scenario = read_scenario(Field(document), path);
    // A study with nothing to judge is no case, unless it was asked for by name.
    if (!is_in_folder || !scenario.study || scenario.expect || !scenario.faults.empty())
      cases.push_back({.replay = replay, .scenario = std::move(scenario)});
  }
  for (Case& each : cases) each.name = each.scenario.name;
  return cases;
}

}  // namespace

std::vector<Case> gather_cases(const std::vector<std::string>& paths, const std::vector<std::string>& overrides) {
  std::vector<Case> cases;
  std::vector<Source> origins;  // by case
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    for (const Source& source : sources_at(path)) {
      std::error_code ignored;
      if (!seen.insert(fs::weakly_canonical(source.path, ignored)).second) continue;
      for (Case& each : cases_in(source.path, overrides, source.path != path)) cases.push_back(std::move(each));
      origins.resize(cases.size(), source);
    }
  }
  if (cases.empty()) throw InputError("these are all studies; run each with 'faultline study'");
  // Namesakes are told apart by as little of their paths as will do, so that a baseline survives a move.
  for (const auto part : {&Source::within_folder, &Source::path}) {
    std::map<std::string, int> uses;
    for (const Case& each : cases) ++uses[each.name];
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (uses[cases[i].name] > 1)
        cases[i].name = fmt::format("{} ({})", cases[i].scenario.name, (origins[i].*part).string());
    }
  }
  return cases;
}

}  // namespace faultline
