#include <sstream>
#include <utility>

#include <gmock/gmock.h>

#include "cli/diagnose_fixture.hpp"
#include "property.hpp"

namespace faultline {
namespace {

class Logs : public Diagnose {
 protected:
  static std::filesystem::path fixture(const std::string& name) {
    return std::filesystem::path(SOURCE_DIR "/tests/logs") / name;
  }

  /// Copies a case to the folder `copy`, with each line rewritten.
  void rewrite(const std::string& name, const std::function<std::string(const std::string&)>& change) {
    std::filesystem::remove_all(folder / "copy");
    std::filesystem::copy(fixture(name), folder / "copy", std::filesystem::copy_options::recursive);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "copy")) {
      if (!entry.is_regular_file()) continue;
      std::istringstream lines(read_file(entry.path(), Bytes{1 << 24}));
      std::string text;
      for (std::string line; std::getline(lines, line);) text += change(line) + '\n';
      replace_file(entry.path(), text);
    }
  }
};

TEST_F(Logs, EachCaseGetsItsAnswer) {
  for (const auto& [name, answer, component, action] :
       {std::tuple("rank-0-absent", "H1[0]", "host", "investigate"),
        std::tuple("torch29-dump-signal", "H1[3,5]", "host", "investigate"),
        std::tuple("torch29-subgroups", "H1[8]", "host", "investigate"),
        std::tuple("nccl2-timeouts", "H1[13]", "host", "investigate"),
        std::tuple("real-gloo-stall", "H1[2]", "host", "investigate"),
        std::tuple("uneven-validation", "H2[0,1]", "software", "fix_code"),
        std::tuple("torch24-other-op", "H2[5]", "software", "fix_code"),
        std::tuple("real-gloo-killed", "H3[1]", "host", "investigate"),
        std::tuple("cuda-oom", "H3[8]", "software", "fix_code"), std::tuple("gpu-lost", "H3[13]", "gpu", "drain"),
        std::tuple("xid79-off-the-bus", "H3[17]", "gpu", "drain"),
        std::tuple("ib-error12", "H3[6]", "nic", "check_fabric"),
        std::tuple("ras-json-dead-host", "H3[8,9,10,11,12,13,14,15]", "host", "drain"),
        std::tuple("one-hosts-log", "undetermined[]", "unknown", "investigate")}) {
    SCOPED_TRACE(name);
    ASSERT_EQ(said(fixture(name)), answer);
    EXPECT_EQ(only("component"), component);
    EXPECT_EQ(only("action"), action);
    EXPECT_THAT(only("evidence").get<std::string>(), testing::ContainsRegex(":[0-9]+ \""));
  }
  EXPECT_THAT(only("evidence").get<std::string>(), testing::HasSubstr("are missing"));
  EXPECT_EQ(said(fixture("healthy")), "");

  said(fixture("flapping-ports"));
  EXPECT_EQ(only("hosts").dump(), R"(["hgx0031","hgx0038","hgx0059"])");
  EXPECT_EQ(only("action"), "check_fabric");

  said(fixture("ras-two-ahead"));
  EXPECT_EQ(only("class"), "H1");
  EXPECT_THAT(only("ranks").get<std::vector<int>>(),
              testing::AllOf(testing::SizeIs(30), testing::Each(testing::Not(testing::AnyOf(12, 13)))));
}

TEST_F(Logs, PrefixesColoursAndLineEndsChangeNothing) {
  for (const char* name : {"rank-0-absent", "torch24-other-op", "cuda-oom"}) {
    const std::string answer = said(fixture(name));
    for (const char* format : {"[1,0]<stderr>:{}", "[pod/train-0/main] {}", "(RayTrainWorker pid=412) {}",
                               "\x1b[31m{}\x1b[0m", "{}\r", "{}\n"}) {
      rewrite(name, [&](const std::string& line) { return fmt::format(fmt::runtime(format), line); });
      EXPECT_EQ(said(folder / "copy"), answer) << name << ' ' << format;
    }
  }
}

TEST_F(Logs, ReadsGzipAndStandardInput) {
  const std::string pack =
      fmt::format("cat '{}'/* | gzip >'{}'", fixture("torch24-other-op").string(), folder / "job.gz");
  ASSERT_EQ(std::system(pack.c_str()), 0);
  EXPECT_EQ(said("job.gz"), "H2[5]");
  EXPECT_EQ(said("-", "<job.gz"), "H2[5]");
}

TEST_F(Logs, AFileThatIsNoTextIsRefused) {
  const Outcome outcome = faultline("diagnose '{}'", PROGRAM);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("no text"));
}

TEST_F(Logs, AnEndlessLineHidesNothingAfterIt) {
  bool is_first = true;
  rewrite("cuda-oom", [&](const std::string& line) {
    return std::exchange(is_first, false) ? std::string(20'000'000, '[') + '\n' + line : line;
  });
  EXPECT_EQ(said(folder / "copy"), "H3[8]");
}

TEST_F(Logs, TornAndLostLinesNeverDrainAHungJobsNode) {
  EXPECT_TRUE(always([&] {
    const char* name = any_one_of(std::array{"rank-0-absent", "torch24-other-op", "nccl2-timeouts", "healthy"});
    const int every = any_between(2, 20);
    const int length = any_between(0, 200);
    int count = any_between(0, 20);
    rewrite(name, [&](const std::string& line) { return ++count % every == 0 ? line.substr(0, length) : line; });
    said(folder / "copy");
    for (const nlohmann::json& diagnosis : result.at("diagnoses")) RC_ASSERT(diagnosis.at("action") != "drain");
  }));
}

TEST_F(Logs, ASimulatedFailureLeavesLogsThatShowItsOrigin) {
  for (const auto& [file, answer] :
       {std::pair("stall", "H1[5]"), std::pair("crash", "H3[5]"), std::pair("exception", "H3[5]"),
        std::pair("link-drop", "H3[5]"), std::pair("init-hang", "undetermined[]")}) {
    faultline("run '{}/scenarios/faults/{}.yaml' --out out", SOURCE_DIR, file);
    EXPECT_EQ(said(folder / "out/logs"), answer) << file;
  }
  faultline("run '{}/scenarios/faults/throttle.yaml' --out out", SOURCE_DIR);
  EXPECT_FALSE(std::filesystem::exists(folder / "out/logs"));
}

}  // namespace
}  // namespace faultline
