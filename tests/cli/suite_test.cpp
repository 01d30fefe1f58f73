#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "cli/cli_fixture.hpp"

namespace faultline {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kCampaign = R"(
name: a <small> & "odd" one
duration: 40s
cluster: {nodes: {between: [3, 4]}, gpus_per_node: 2}
workload: {step: [{op: compute, time: 100ms}, {op: all_reduce, size: 16MiB}]}
detectors: [faultline]
campaign:
  runs: 12
  vary:
    fault:
      - {}
      - faults: [{kind: stall, rank: random, at: {between: [5s, 10s]}}]
      - faults: [{kind: throttle, rank: random, at: 5s, factor: {between: [1.2, 1.4]}}]
)";

class Suite : public Cli {
 protected:
  Suite() { replace_file(folder / "c.yaml", kCampaign); }

  json suite(const std::string& flags, int status = 0) {
    const Outcome outcome = faultline("suite c.yaml --json {}", flags);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return json::parse(outcome.out);
  }
};

TEST_F(Suite, GivesTheSameCasesWhateverTheJobsAndShards) {
  const json whole = suite("--jobs 1");
  EXPECT_EQ(whole, suite("--jobs 3"));
  const json& detector = whole.at("detectors").at("faultline");
  EXPECT_EQ(detector.at("exact"), 1.0);
  EXPECT_EQ(detector.at("false_alarms"), 0);
  EXPECT_GT(detector.at("healthy_runs"), 0);
  EXPECT_EQ(detector.at("confusion").at("H1").at("H1"), detector.at("classes").at("H1").at("answers"));
  EXPECT_LT(detector.at("kinds").at("throttle").at("weakest_seen"), 1.4);
  EXPECT_EQ(suite("--shard 1/3").at("cases").at(2), whole.at("cases").at(7));
  EXPECT_EQ(suite("--shard 3/3").at("cases").at(1), whole.at("cases").at(3));
}

TEST_F(Suite, MergedShardsAreTheWholeToTheByte) {
  suite("--write-baseline b.json");
  const std::string flags = "--baseline b.json --set 'detectors=[{name: faultline, slow_compute: 2}]'";
  const std::string whole = faultline("suite c.yaml --json {}", flags).out;
  for (int shard = 0; shard < 5; ++shard) faultline("suite c.yaml {0} --shard {1}/5 --out part{1}", flags, shard);
  const Outcome merged = faultline("merge part* --json");
  EXPECT_EQ(merged.status, 1);
  EXPECT_EQ(merged.out, whole);
}

TEST_F(Suite, AWorsenedDetectorFailsTheGateAndItsCasesCanBeReplayed) {
  suite("--write-baseline b.json");
  EXPECT_EQ(suite("--baseline b.json").at("regressions"), json::array());
  for (const auto& [worse, reason] :
       {std::pair("{name: faultline, slow_compute: 2}", "now says nothing"),
        std::pair("{name: faultline, hang_after: 25s}", "and took"),
        std::pair("{name: faultline, slow_compute: 1.0001, deviations: 1}", "now says S1"),
        std::pair("watchdog", "no longer run")}) {
    const json result = suite(
        fmt::format("--baseline b.json --write-baseline b.json --junit j.xml --set 'detectors=[{}]'", worse), 1);
    EXPECT_THAT(result.at("regressions").dump(), HasSubstr(reason));
    EXPECT_THAT(read("j.xml"),
                testing::AllOf(HasSubstr("<failure"), HasSubstr("a &#60;small&#62; &#38; &#34;odd")));

    const json& regression = result.at("regressions").at(0);
    const std::string flags = regression.at("replay").get<std::string>().substr(std::string("faultline ").size());
    EXPECT_EQ(json::parse(faultline("{} --json", flags).out).at("scenario"), regression.at("case"));
  }
}

TEST_F(Suite, RefusesWhatWouldMakeAGateMeaningless) {
  suite("--write-baseline b.json");
  replace_file(folder / "cut.json", read("b.json").substr(0, 300));
  for (const auto& [flags, cause] :
       {std::pair("--baseline b.json --set name=other --shard 0/2", "none of these cases"),
        std::pair("--baseline cut.json", "damaged"), std::pair("--shard 4/3", "I/N"),
        std::pair("--set 'cluster.nodes={between: [4, 2]}'", "smaller value first")}) {
    const Outcome outcome = faultline("suite c.yaml {}", flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_EQ(faultline("suite c.yaml --write-baseline c.yaml").status, 2);
  EXPECT_EQ(read("c.yaml"), kCampaign);
  EXPECT_EQ(faultline("check c.yaml").status, 0);
  EXPECT_THAT(faultline("run c.yaml").err, HasSubstr("--case"));
}

TEST_F(Suite, AFailedExpectationInAFolderFailsIt) {
  EXPECT_EQ(faultline("suite '{}/scenarios/faults'", SOURCE_DIR).status, 0);
  const Outcome wrong = faultline("suite '{}/scenarios/faults' --set expect=[]", SOURCE_DIR);
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("did not expect H1"));
}

TEST_F(Suite, AProgramCanBeADetector) {
  const json result = suite(fmt::format(
      "--set 'detectors=[{{name: mine, command: [python3, {}/examples/late_rank_detector.py]}}]'", SOURCE_DIR));
  EXPECT_EQ(result.at("detectors").at("mine").at("classes").at("H1").at("exact"), 1.0);
  EXPECT_EQ(result.at("detectors").at("mine").at("classes").at("S1").at("exact"), 0.0);

  for (const auto& [command, cause] :
       {std::pair("[no-such-program]", "cannot start"), std::pair("exit 1", "ended before"),
        std::pair(R"([sed, -un, s/.*tick.*/yes/p])", "expected a JSON list"),
        std::pair(R"([sed, -un, "s/.*tick.*/[]\\n[]/p"])", "no tick asked for")}) {
    const Outcome outcome =
        faultline("run c.yaml --case 0 --set 'detectors=[{{name: mine, command: {}}}]'", command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  const Outcome replay =
      faultline("diagnose {}/tests/cli/telemetry-v1 --detector mine --set 'command=exit 1'", SOURCE_DIR);
  EXPECT_EQ(replay.status, 2);
  EXPECT_THAT(replay.err, HasSubstr("error: the detector 'mine' ended before"));
}

}  // namespace
}  // namespace faultline
