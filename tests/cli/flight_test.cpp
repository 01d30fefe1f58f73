#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "cli/diagnose_fixture.hpp"

namespace faultline {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

class Flight : public Diagnose {
 protected:
  static fs::path fixture(const std::string& name) { return fs::path(SOURCE_DIR "/tests/dumps") / name; }

  /// The dump of one of three ranks in one group. An entry is its name, number, state and elements.
  using Call = std::tuple<std::string, int, std::string, int>;
  void write_nccl_dump(int rank, const std::vector<Call>& calls, int first_record = 0, int completed = 0) {
    json dump{
        {"pg_config", {{"0", {{"desc", "default_pg"}, {"ranks", "[0, 1, 2]"}}}}},
        {"pg_status",
         {{"0",
           {{"last_enqueued_collective", std::get<1>(calls.back())}, {"last_completed_collective", completed}}}}}};
    for (const auto& [name, number, state, elements] : calls) {
      const bool is_p2p = name.find(' ') != std::string::npos;
      dump["entries"].push_back({{"record_id", first_record++},
                                 {"pg_id", 0},
                                 {"process_group", json::array({"0", "default_pg"})},
                                 {"profiling_name", "nccl:" + name},
                                 {"is_p2p", is_p2p},
                                 {is_p2p ? "p2p_seq_id" : "collective_seq_id", number},
                                 {"state", state},
                                 {"retired", !is_p2p},
                                 {"input_sizes", json::array({json::array({elements})})},
                                 {"input_dtypes", {"Float"}}});
    }
    fs::create_directory(folder / "d");
    replace_file(folder / fmt::format("d/rank_{}.json", rank), dump.dump());
  }
};

TEST_F(Flight, AnOpThatNcclRetiredWithoutCompletingHasTimedOut) {
  for (const int rank : {0, 2})
    write_nccl_dump(rank, {{"broadcast", 1, "completed", 8}, {"broadcast", 2, "scheduled", 8}});
  write_nccl_dump(1, {{"broadcast", 1, "completed", 8}});
  EXPECT_EQ(said(folder / "d"), "H1[1]");
}

TEST_F(Flight, AMismatchInTheSecondPartOfABatchIsFound) {
  for (const int rank : {0, 1, 2})
    write_nccl_dump(rank, {{"all_reduce", 1, "scheduled", 8}, {"all_reduce", 1, "scheduled", rank == 2 ? 4 : 8}});
  EXPECT_EQ(said(folder / "d"), "H2[2]");
}

TEST_F(Flight, CountersSettleTheLeftoversOfFinishedBatches) {
  write_nccl_dump(0, {{"send 0->1", 6, "scheduled", 8}, {"send 0->1", 7, "scheduled", 8}}, 50, 6);
  write_nccl_dump(1, {{"recv 1<-0", 6, "scheduled", 8}}, 50, 6);
  write_nccl_dump(2, {{"barrier", 1, "completed", 1}});
  EXPECT_EQ(said(folder / "d"), "H1[1]");
  write_nccl_dump(1, {{"recv 1<-0", 7, "scheduled", 8}}, 50, 6);
  EXPECT_EQ(said(folder / "d"), "undetermined[]");
}

TEST_F(Flight, DumpsOfRealPyTorchGetTheirOrigin) {
  EXPECT_EQ(said(fixture("healthy_pipeline")), "");
  EXPECT_EQ(said(fixture("pipeline")), "H1[2]");
  EXPECT_EQ(said(fixture("all_to_all")), "H1[1]");
  EXPECT_EQ(said(fixture("first_op")), "H1[0]");
  EXPECT_EQ(said(fixture("wrapped")), "H2[3]");
  EXPECT_THAT(result.dump(), testing::AllOf(HasSubstr("left out"), HasSubstr("make_dumps.py:")));
}

TEST_F(Flight, ABugInTheCodeOrALateRankDrainsNoNode) {
  for (const auto& [set, answer, action] :
       {std::tuple("only-rank-0-saves", "H2[0]", "fix_code"),
        std::tuple("majority-skips", "H2[0,1,3,4,6]", "fix_code"),
        std::tuple("sends-pair-wrongly", "H2[0,1]", "fix_code"),
        std::tuple("assert-on-one-rank", "undetermined[2]", "investigate"),
        std::tuple("late-rank-leaves-no-dump", "undetermined[3]", "investigate"),
        std::tuple("stuck-in-enqueue", "undetermined[1]", "investigate"),
        std::tuple("only-rank-0-saves-one-dump", "undetermined[]", "investigate")}) {
    ASSERT_EQ(said(fixture(set)), answer) << set;
    EXPECT_EQ(only("action"), action) << set;
  }
}

TEST_F(Flight, ALogExplainsAMissingDump) {
  replace_file(folder / "job.log",
               "[rank2]: Traceback (most recent call last):\n"
               "[rank2]:   File \"train.py\", line 9, in <module>\n"
               "[rank2]: AssertionError: the batch is empty\n");
  EXPECT_EQ(said(fixture("assert-on-one-rank"), "job.log"), "H3[2]");
  EXPECT_EQ(only("component"), "software");
}

TEST_F(Flight, NamesMayCountRanksWithinEachHost) {
  faultline("run '{}/scenarios/faults/stall.yaml' --set faults.0.rank=13 --out out", SOURCE_DIR);
  int rank = 0;
  for (fs::path dump; fs::exists(dump = folder / fmt::format("out/flight/faultline_trace_rank_{}", rank));
       ++rank) {
    const fs::path host = folder / fmt::format("d/node{}", 20 + rank / 8);
    fs::create_directories(host);
    fs::copy(dump, host / fmt::format("comm_lib_trace_rank_{}", rank % 8));
  }
  EXPECT_EQ(said(folder / "d"), "H1[13]");
  EXPECT_EQ(result.at("ranks"), rank);
}

TEST_F(Flight, SendsThatPairWronglyAreFoundInOurOwnDumps) {
  for (const char* what : {"send_size", "send_order"}) {
    replace_file(folder / "s.yaml",
                 fmt::format("{{duration: 30s, cluster: {{nodes: 2}}, telemetry: {{profile: full}}, workload: "
                             "{{model: llama3-8b, framework: megatron, parallelism: "
                             "{{tp: 4, pp: 4}}, global_batch: 8}}, expect: [{{class: H2, ranks: [{}]}}], "
                             "faults: [{{kind: mismatch, what: {}, rank: 5, at: 3s}}]}}",
                             // A receive in place of a send shows only that the two ends disagree.
                             what == std::string_view("send_size") ? "5" : "1, 5", what));
    EXPECT_EQ(faultline("run s.yaml --out out").status, 0) << what;
    EXPECT_THAT(said(folder / "out/flight"), testing::MatchesRegex(R"(H2\[(.,)?5(,.)?\])")) << what;
  }
}

TEST_F(Flight, OnGlooEnqueueTimesShowAStragglerAndTypesAMismatch) {
  const auto write_dumps = [&](int late_ms, const char* last_type) {
    fs::create_directory(folder / "d");
    for (int rank = 0; rank < 4; ++rank) {
      json dump{{"version", "2.10"}};
      for (std::int64_t call = 1; call <= 20; ++call)
        dump["entries"].push_back(
            {{"record_id", call},
             {"pg_id", 0},
             {"process_group", json::array({"0", "default_pg"})},
             {"profiling_name", "gloo:all_reduce"},
             {"collective_seq_id", call},
             {"state", "scheduled"},
             {"retired", true},
             {"time_created_ns", (call * (20 + late_ms) + (rank == 2 ? late_ms : 0)) * 1'000'000},
             {"input_sizes", json::array({json::array({8})})},
             {"input_dtypes", {rank == 1 && call == 20 ? last_type : "Float"}}});
      replace_file(folder / fmt::format("d/rank_{}.json", rank), dump.dump());
    }
    return folder / "d";
  };
  EXPECT_EQ(said(write_dumps(0, "Float")), "");
  EXPECT_EQ(said(write_dumps(40, "Float")), "S1[2]");
  EXPECT_EQ(said(write_dumps(0, "Int")), "H2[1]");
}

TEST_F(Flight, SaysWhatItCannotReadAndGoesOn) {
  fs::create_directory(folder / "d");
  for (int rank = 0; rank < 4; ++rank) {
    const std::string dump = read_file(fixture("all_to_all") / fmt::format("trace_rank_{}", rank), Bytes{1 << 20});
    replace_file(folder / fmt::format("d/gpu-{}_{}_20261225.pkl", 17 + rank / 2, rank),
                 rank == 3 ? dump.substr(0, dump.size() / 2) : dump);
  }
  replace_file(folder / "d/slurm-7.out", "Segmentation fault");
  replace_file(folder / "d/empty_5", "");
  replace_file(folder / "d/code_6",
               "\x80\x02"
               "cposix\nsystem\nX\x0b" +
                   std::string(3, '\0') + "touch pwned\x85R.");
  replace_file(folder / "d/deep_7.json", R"({"entries": )" + std::string(100'000, '['));
  EXPECT_EQ(said(folder / "d"), "H1[1]");
  EXPECT_EQ(result.at("ranks"), 4);
  for (const char* cause : {"cut short", "is empty", "names a class", "nests deeper", "no dump from rank 3"})
    EXPECT_THAT(result.at("warnings").dump(), HasSubstr(cause));
  EXPECT_FALSE(fs::exists(folder / "pwned"));
}

TEST_F(Flight, OurOwnDumpsNameTheSameOriginAndOnlyAHangLeavesThem) {
  for (const auto& [file, answer] :
       {std::pair("stall", "H1[5]"), std::pair("mismatch", "H2[5]"), std::pair("crash", "undetermined[5]"),
        std::pair("link-drop", "undetermined[]")}) {
    faultline("run '{}/scenarios/faults/{}.yaml' --out out", SOURCE_DIR, file);
    EXPECT_EQ(said(folder / "out/flight"), answer) << file;
  }
  faultline(
      "run '{}/scenarios/patterns/interleaved-pipeline.yaml' --set 'faults=[{{kind: stall, rank: 77, at: 9s}}]' "
      "--set duration=20s --out out",
      SOURCE_DIR);
  EXPECT_EQ(said(folder / "out/flight"), "H1[77]");
  faultline("run '{}/scenarios/faults/throttle.yaml' --out out", SOURCE_DIR);
  EXPECT_FALSE(fs::exists(folder / "out/flight"));
}

TEST_F(Flight, ADumpIsNoLargerInALargerJob) {
  replace_file(folder / "s.yaml",
               "{duration: 8s, faults: [{kind: stall, rank: 3, at: 1s}], workload: {parallelism: {tp: 2}, step: "
               "[{op: compute, time: "
               "500ms}, {op: all_reduce, size: 4MiB, group: dp}, {op: all_reduce, size: 4B}]}}");
  std::vector<std::uintmax_t> sizes;
  for (const int nodes : {80, 160}) {
    faultline("run s.yaml --set cluster.nodes={} --out out", nodes);
    EXPECT_EQ(said(folder / "out/flight"), "H1[3]");
    EXPECT_EQ(result.at("ranks"), 8 * nodes);
    sizes.push_back(fs::file_size(folder / "out/flight/faultline_trace_rank_0"));
  }
  EXPECT_EQ(sizes[0], sizes[1]);
}

TEST_F(Flight, ASkippedCallInAPipelineIsFoundInOurOwnDumps) {
  replace_file(folder / "s.yaml",
               "{duration: 10s, cluster: {nodes: 2}, workload: {model: llama3-8b, parallelism: {tp: 4, pp: 2}, "
               "global_batch: 8}, "
               "faults: [{kind: mismatch, what: skip, rank: 1, at: 2s}]}");
  faultline("run s.yaml --out out");
  EXPECT_EQ(said(folder / "out/flight"), "H2[1]");
  EXPECT_THAT(result.dump(), HasSubstr("cycle"));
}

TEST_F(Flight, LegacyGroupsDeadlockInACycleAndOneCommunicatorDoesNot) {
  const std::string run = "run '" SOURCE_DIR "/scenarios/patterns/legacy-process-groups.yaml' --json --out out";
  const json legacy = json::parse(faultline("{}", run).out);
  EXPECT_THAT(legacy.at("detectors").at("faultline").dump(), HasSubstr("cycle"));
  EXPECT_EQ(said(folder / "out/flight"), "H2[2]");
  EXPECT_THAT(result.dump(), HasSubstr("cycle"));

  const Outcome single = faultline("{} --set workload.process_groups=single --set 'expect=[]'", run);
  EXPECT_EQ(single.status, 0);
  EXPECT_GT(json::parse(single.out).at("steps").at("completed"),
            7 * legacy.at("steps").at("completed").get<int>());
}

TEST_F(Flight, RealProcessesLeaveDumpsToo) {
  faultline(
      "run '{}/scenarios/real/h1-stall.yaml' --backend host --set faults.0.at=1s --set duration=7s --set "
      "telemetry.period=300ms --out out",
      SOURCE_DIR);
  EXPECT_EQ(said(folder / "out/flight"), "H1[2]");
}

}  // namespace
}  // namespace faultline
