#include "faultline/config/load.hpp"

#include <filesystem>
#include <map>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "faultline/config/write.hpp"
#include "faultline/core/error.hpp"
#include "faultline/faults/common_settings.hpp"
#include "property.hpp"

namespace faultline {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kClean = R"(name: clean
duration: 90min
cluster:
  nodes: 4
  gpu: h100
  nic: {bandwidth: 400Gbps}
workload:
  parallelism: {tp: 8, dp: 4}
  step:
    - {op: compute, time: 50ms}
    - {op: all_reduce, size: 4MiB, group: dp}
faults:
  - {kind: link_drop, rank: 5, at: 1min}
)";

std::string error_of(const std::string& text, const std::vector<std::string>& overrides = {}) {
  try {
    parse_scenario(text, "job.yaml", overrides);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

std::string error_with(const std::string& from, const std::string& to) {
  std::string text = kClean;
  return error_of(text.replace(text.find(from), from.size(), to));
}

TEST(Load, AnUnknownKeySuggestsTheNearest) {
  EXPECT_EQ(error_with("nodes", "ndoes"), "job.yaml:4: cluster.ndoes: unknown key 'ndoes'; did you mean 'nodes'?");
  EXPECT_THAT(error_with("link_drop", "link_dorp"),
              AllOf(StartsWith("job.yaml:13: faults[0].kind"), HasSubstr("'link_drop'?")));
}

TEST(Load, ALayoutThatDoesNotFitShowsBothNumbers) {
  EXPECT_THAT(error_with("dp: 4", "dp: 6"),
              AllOf(StartsWith("job.yaml:8: workload.parallelism"), HasSubstr("48 ranks"), HasSubstr("32 GPUs"),
                    HasSubstr("set dp to 4")));
}

TEST(Load, EachMistakeNamesItsLineItsKeyAndItsCause) {
  const std::vector<std::array<const char*, 4>> mistakes{
      {"50ms", "50", "job.yaml:10: workload.step[0].time", "no unit"},
      {"400Gbps", "400gb", "job.yaml:6: cluster.nic.bandwidth", "bits or bytes"},
      {"rank: 5", "rank: 32", "job.yaml:13: faults[0].rank", "use 0 to 31"},
      {"rank: 5", "switch: 8", "job.yaml:13: faults[0].switch", "8 leaf switches"},
      {"rank: 5", "rank: 5, node: 1", "job.yaml:13: faults[0]", "exactly one target"},
      {"at: 1min", "at: 2h", "job.yaml:13: faults[0].at", "the run ends at 90min"},
      {"at: 1min", "at: 1min, factor: 2", "job.yaml:13: faults[0].factor", "link_drop has no 'factor'"},
      {"link_drop", "throttle", "job.yaml:13: faults[0].factor", "a value is needed"},
      {"link_drop", "throttle, factor: 0.5", "job.yaml:13: faults[0].factor", "more than 1"},
      {"4MiB", "4096", "job.yaml:11: workload.step[1].size", "no unit"},
      {"nodes: 4", "nodes: -4", "job.yaml:4: cluster.nodes", "negative"},
      {"nodes: 4", "nodes: .inf", "job.yaml:4: cluster.nodes", "finite"},
      {"nodes: 4", "nodes: 1_000_000", "job.yaml:4: cluster.nodes", "the limit is"},
      {"nodes: 4", "nodes: 4.5", "job.yaml:4: cluster.nodes", "whole number"},
      {"gpu: h100", "nodes: 5", "job.yaml:5", "given twice"},
      {"name: clean", "version: 2", "job.yaml:1: version", "newer"},
      {"name: clean", "recovery: {policy: replase}", "job.yaml:1: recovery.policy", "'replace'?"},
      {"name: clean", "study: {failures: {mix: {crash: 60%}}}", "job.yaml:1: study.failures.mix", "add up to 60%"},
      {"name: clean", "study: {failures: {per_1000_node_days: 1e6}, horizon: 300d}", "job.yaml:1: study",
       "limits"},
      {"  gpu: h100", "\tgpu: h100", "job.yaml:5", "not tabs"}};
  for (const auto& [from, to, place, cause] : mistakes) {
    EXPECT_THAT(error_with(from, to), AllOf(StartsWith(place), HasSubstr(cause)));
  }
  EXPECT_THAT(error_of(""), HasSubstr("not a scenario"));
}

TEST(Load, RefusesFilesThatExpandWithoutBound) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 10; ++level) {
    bomb += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
    for (int i = 0; i < 10; ++i) bomb += "*a" + std::to_string(level - 1) + ", ";
    bomb += "x]\n";
  }
  EXPECT_THAT(error_of(bomb), HasSubstr("expands to more than"));
  EXPECT_THAT(error_of("a: [" + std::string(200'000, ',')), HasSubstr("limit of 100000"));
  EXPECT_THAT(error_of(std::string(5000, '[')), HasSubstr("deeper than 64"));
  EXPECT_THAT(error_of("a: &a [*a]"), HasSubstr("nesting"));
  EXPECT_THAT(
      error_with("{op: compute, time: 50ms}", "{repeat: 9999, step: [{repeat: 9999, step: [{op: barrier}]}]}"),
      HasSubstr("unrolls"));
}

TEST(Load, AFileAsPeopleTypeItEqualsTheCleanOne) {
  const std::string typed =
      "\xef\xbb\xbf---\r\nname:\u00a0clean\rduration: 1h30m\r\ncluster: {<<: {nodes: 9, gpu: H100}, nodes: 4, "
      "nic: "
      "{bandwidth: 50 GB/s}}\r\n"
      "workload:\r\n  parallelism: {TP: 8}\r\n  step: [{op: Compute, time: 0.05 s}, {op: AllReduce, size: "
      "4_096KiB, group: DP}]\r\n"
      "faults: [{kind: link-drop, ranks: [5], at: 60s}]\r\n";
  EXPECT_EQ(to_yaml(parse_scenario(typed, "a.yaml")), to_yaml(parse_scenario(kClean, "b.yaml")));
}

TEST(Load, Utf16AndAnchorsEqualTheCleanFile) {
  const std::string clean = to_yaml(parse_scenario(kClean, "a.yaml"));
  for (const bool is_big_endian : {false, true}) {
    std::string wide = is_big_endian ? "\xfe\xff" : "\xff\xfe";
    for (const char c : std::string(kClean)) {
      for (const char each : c == '\n' ? std::string("\r\n") : std::string(1, c))
        wide += is_big_endian ? std::string{'\0', each} : std::string{each, '\0'};
    }
    EXPECT_EQ(to_yaml(parse_scenario(wide, "a.yaml")), clean);
  }
  std::string anchored = kClean;
  anchored.replace(anchored.find("nodes: 4"), 8, "nodes: &four 4").replace(anchored.find("dp: 4"), 5, "dp: *four");
  EXPECT_EQ(to_yaml(parse_scenario(anchored, "a.yaml")), clean);
}

std::string any_fault(int ranks) {
  const std::map<std::string_view, std::string> settings{
      {"factor", fmt::format("{}", any_between(101, 9999) / 100.0)},
      {"load", fmt::format("{}%", any_between(1, 990) / 10.0)},
      {"delay", fmt::format("{}us", any_between(1, 9'999'999))},
      {"rate", "0.5%"},
      {"input", "70ms"},
      {"period", "3s"},
      {"down", fmt::format("{}ms", any_between(1, 2999))},
      {"grace", "2s"},
      {"spins", any_one_of(std::array{"true", "false"})},
      {"silent", any_one_of(std::array{"yes", "no"})}};
  const FaultKind kind = any_one_of(fault_kinds());
  std::string fault = fmt::format("{{kind: {}, at: {}ms, ranks: [{}, {}]", kind.name, any_between(0, 59'999),
                                  any_between(0, ranks - 1), any_between(0, ranks - 1));
  for (const Setting& setting : kind.settings)
    fault += fmt::format(
        ", {}: {}", setting.name,
        setting.choices.empty() ? settings.at(setting.name) : std::string(any_one_of(setting.choices)));
  return fault +
         (kind.happens_once || any_between(0, 1) == 0 ? "}" : fmt::format(", for: {}s}}", any_between(1, 999)));
}

std::string any_name() {
  std::string name = "n";
  for (int i = any_between(0, 4); i > 0; --i)
    name +=
        any_one_of(std::array{": ", " #", "\\n", "\\\"", "'", "\\\\", "[", "&a", "null", "\u00e9", "\\t", " "});
  return name;
}

TEST(Load, AnyScenarioSurvivesBeingWrittenAndRead) {
  EXPECT_TRUE(always([] {
    const int nodes = any_between(1, 64);
    const int tp = 1 << any_between(0, 3);
    const std::string work =
        any_between(0, 1) == 0
            ? fmt::format("model: {}, zero: {}", any_one_of(model_presets()).preset, any_between(0, 3))
            : fmt::format(
                  "step: [{{op: compute, time: {}us}}, {{repeat: {}, step: [{{op: all_gather, size: {}B, group: "
                  "dp}}]}}]",
                  any_between(1, 999'999), any_between(1, 9), any_between(1, 1 << 30));
    const Scenario scenario = parse_scenario(
        fmt::format(
            "{{name: \"{}\", seed: {}, duration: {}s, cluster: {{nodes: {}, gpu: {}, nic: {{bandwidth: "
            "{}Gbps}}}}, workload: {{{}, parallelism: {{tp: {}}}, "
            "noise: {{jitter: {}%}}}}, faults: [{}, {}], detectors: [{}], recovery: {{policy: {}, spares: {}}}}}",
            any_name(), *rc::gen::arbitrary<std::uint64_t>(), any_between(60, 99'999), nodes,
            any_one_of(gpu_presets()).preset, any_between(1, 1600), work, tp, any_between(0, 500) / 10.0,
            any_fault(8 * nodes), any_fault(8 * nodes), any_one_of(detector_kinds()).name,
            any_one_of(policies()).name, any_between(0, 9)),
        "any");
    for (const std::string& written : {to_yaml(scenario), to_json(scenario)}) {
      const Scenario read = parse_scenario(written, "written");
      RC_ASSERT(to_json(read) == to_json(scenario));
      // The writer cannot hide what it leaves out.
      RC_ASSERT(std::tie(read.name, read.seed, read.duration) ==
                std::tie(scenario.name, scenario.seed, scenario.duration));
      const auto settings_of = [](const Fault& f) {
        return std::tie(f.kind, f.target.ranks, f.at, f.lasts, f.settings);
      };
      RC_ASSERT(std::ranges::equal(read.faults, scenario.faults, {}, settings_of, settings_of));
    }
  }));
}

TEST(Load, TakesValuesAsPeopleTypeThem) {
  const auto read = [](const std::string& change) {
    return to_json(parse_scenario(kClean, "job.yaml", {change}));
  };
  for (const auto& [typed, plain] :
       {std::pair("faults.0={kind: stall, at: 1s, ranks: 0-3}",
                  "faults.0={kind: stall, at: 1s, ranks: [0, 1, 2, 3]}"),
        {"faults.0={kind: stall, at: 1s, ranks: [1, 4-5]}", "faults.0={kind: stall, at: 1s, ranks: [1, 4, 5]}"},
        {"faults.0={kind: stall, at: 1s, ranks: '1, 4-5'}", "faults.0={kind: stall, at: 1s, ranks: [1, 4, 5]}"},
        {"cluster.fabric.oversubscription=3:2", "cluster.fabric.oversubscription=1.5"},
        {"cluster.nic.bandwidth=200G", "cluster.nic.bandwidth=200Gbps"},
        {"cluster.fabric.nodes_per_leaf=1_024", "cluster.fabric.nodes_per_leaf=1024"}}) {
    EXPECT_EQ(read(typed), read(plain)) << typed;
    EXPECT_NE(read(typed), read("name=clean")) << typed;
  }
  for (const char* unclear :
       {"cluster.fabric.nodes_per_leaf=1_5", "duration=1_5s", "cluster.fabric.oversubscription=2:0",
        "faults.0={kind: stall, at: 1s, ranks: 3-0}", "faults.0={kind: stall, at: 1s, ranks: 0-32}",
        "faults.0={kind: stall, at: 1s, ranks: 0-99999999999}", "cluster.gpu.memory_bandwidth=400G"})
    EXPECT_THAT(error_of(kClean, {unclear}), HasSubstr("--set")) << unclear;
}

TEST(Load, RanksAreReadAsTheyArePrinted) {
  EXPECT_TRUE(always([] {
    Ranks ranks;
    for (int i = any_between(1, 4); i > 0; --i) {
      for (Rank rank = any_between(0, 25), last = rank + any_between(0, 6); rank <= last; ++rank)
        ranks.push_back(rank);
    }
    ranks = sorted_set(ranks);
    const std::string printed = describe_ranks(ranks);
    const std::string fault =
        "faults.0={kind: stall, at: 1s, ranks: '" + printed.substr(printed.find(' ') + 1) + "'}";
    RC_ASSERT(parse_scenario(kClean, "job.yaml", {fault}).faults[0].target.ranks == ranks);
  }));
}

TEST(Load, OverridesReachIntoListsAndCreateKeys) {
  const Scenario scenario =
      parse_scenario(kClean, "job.yaml", {"faults.0.rank=7", "faults[0].silent=true", "workload.noise.jitter=3%"});
  EXPECT_EQ(scenario.faults[0].target.ranks, Ranks{7});
  EXPECT_TRUE(scenario.faults[0].settings.flag(kSilent));
  EXPECT_EQ(scenario.workload.noise.jitter, 0.03);
  EXPECT_THAT(error_of(kClean, {"cluster.ndoes=3"}),
              StartsWith("--set cluster.ndoes=3: cluster.ndoes: unknown key"));
  EXPECT_THAT(error_of(kClean, {"faults.1.at=3s"}), HasSubstr("a list of 1"));
}

TEST(Load, WhatCheckPrintsLoadsAsTheSameScenario) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SOURCE_DIR "/scenarios")) {
    if (!entry.is_regular_file()) continue;
    const Scenario scenario = load_scenario(entry.path(), {R"(name="null: [a, #b]\n")"});
    EXPECT_EQ(to_json(parse_scenario(to_yaml(scenario), "yaml")), to_json(scenario)) << entry.path();
    EXPECT_EQ(to_yaml(parse_scenario(to_json(scenario), "json")), to_yaml(scenario)) << entry.path();
    ++files;
  }
  EXPECT_GT(files, 16);
}

}  // namespace
}  // namespace faultline
