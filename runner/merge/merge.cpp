#include "faultline/runner/merge/merge.hpp"

#include <map>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/runner/suite/outcome_json.hpp"

namespace faultline {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kLargestResult{1 << 30};
constexpr int kDeepestResult = 128;

std::vector<std::string> files_at(const std::string& path) {
  std::error_code missing;
  if (!fs::is_directory(path, missing)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : fs::directory_iterator(fs::path(path) / "shards", missing)) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  if (files.empty()) throw InputError(path + " holds no shard; make them with --shard I/N --out DIR");
  std::ranges::sort(files);
  return files;
}

Json read_shard(const std::string& path) {
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < kDeepestResult; };
  Json json = Json::parse(read_file(path, kLargestResult), shallow, false);
  if (!json.is_object() || !json.contains("shard"))
    throw InputError(path + " is not the result of a shard, or is damaged");
  if (json.at("version") > kJsonVersion) throw InputError(path + " has a newer version; use a newer faultline");
  if (json.at("complete") != true) throw InputError(path + " is of a shard that ended early; run that again");
  return json;
}

std::vector<Json> read_shards(const std::vector<std::string>& paths) {
  std::map<std::size_t, Json> by_index;
  std::string first;
  for (const std::string& path : paths) {
    for (const std::string& file : files_at(path)) {
      Json json = read_shard(file);
      if (first.empty()) first = file;
      const auto differs = [&](const char* key) {
        return json.at("shard").at(key) != by_index.begin()->second.at("shard").at(key);
      };
      if (!by_index.empty() && (differs("whole") || differs("count")))
        throw InputError(
            fmt::format("{} and {} are shards of different work; name only those of one", first, file));
      const std::size_t index = json.at("shard").at("index");
      by_index[index] = std::move(json);
    }
  }
  std::vector<Json> shards;
  const std::size_t count = by_index.begin()->second.at("shard").at("count");
  for (std::size_t index = 0; index < std::max<std::size_t>(count, 1); ++index) {
    if (!by_index.contains(index))
      throw InputError(fmt::format("shard {}/{}{} is missing; run it, or name its folder too", index, count,
                                   index == 0 ? fmt::format(" (or {0}/{0})", count) : ""));
    shards.push_back(std::move(by_index[index]));
  }
  return shards;
}

/// The entries of each shard's list, back in their order.
std::vector<Json> interleaved(const std::vector<Json>& shards, const char* list) {
  std::size_t total = 0;
  for (const Json& shard : shards) total += shard.at(list).size();
  std::vector<Json> all;
  all.reserve(total);
  for (std::size_t i = 0; i < total; ++i) all.push_back(shards[i % shards.size()].at(list).at(i / shards.size()));
  return all;
}

SuiteResult merge_suite(const std::vector<Json>& shards) {
  SuiteResult result{.warnings = shards.front().at("warnings")};
  std::multimap<std::string, Regression> regressions;
  for (const Json& shard : shards) {
    for (const Json& each : shard.at("regressions"))
      regressions.emplace(each.at("case"),
                          Regression{each.at("case"), each.at("detector").is_null() ? "" : each.at("detector"),
                                     each.at("reason"), each.at("replay")});
  }
  for (const Json& json : interleaved(shards, "cases")) {
    const CaseOutcome& outcome = result.outcomes.emplace_back(outcome_from(json));
    for (auto [entry, end] = regressions.equal_range(outcome.name); entry != end; ++entry)
      result.regressions.push_back(entry->second);
  }
  result.detectors = summarize(result.outcomes);
  return result;
}

}  // namespace

Json json_of(const Shard& shard) {
  return {{"index", shard.index}, {"count", shard.count}, {"whole", shard.whole}};
}

fs::path file_of(const Shard& shard, const fs::path& out) {
  return out / "shards" / fmt::format("{}-of-{}.json", shard.index, shard.count);
}

std::vector<std::string> finished_shards(const Shard& shard, const fs::path& out) {
  std::vector<std::string> files;
  for (Shard other{0, shard.count, shard.whole}; other.index < shard.count; ++other.index) {
    try {
      if (read_shard(files.emplace_back(file_of(other, out))).at("shard") != json_of(other)) return {};
    } catch (const std::exception&) {
      return {};
    }
  }
  return files;
}

Merged merge_shards(const std::vector<std::string>& paths) try {
  const std::vector<Json> shards = read_shards(paths);
  if (!shards.front().contains("rows")) return merge_suite(shards);
  if (const Json& first = shards.front(); first.contains("plan")) {
    PlanResult plan{first.at("plan"), {}, first.at("warnings"), first.at("too_large"), first.at("scenario")};
    for (const Json& shard : shards)
      plan.rows.insert(plan.rows.end(), shard.at("rows").begin(), shard.at("rows").end());
    sort_plan(plan.rows);
    return plan;
  }
  return StudyResult{shards.front().at("study"), interleaved(shards, "rows"), shards.front().at("warnings")};
} catch (const Json::exception& error) {
  throw InputError(std::string("a shard's result is damaged: ") + error.what());
}

}  // namespace faultline
