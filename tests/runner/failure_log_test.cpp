#include <random>

#include <gmock/gmock.h>

#include "faultline/config/failure_trace.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

/// Each failure as "hour kind hours-of-repair".
std::string failures_in(const std::string& text, const std::vector<CauseRule>& rules = {}) {
  const ScratchFolder folder;
  replace_file(folder / "log", text);
  std::string all;
  for (const Failure& failure : read_trace(folder / "log", 1h, rules).failures)
    all += fmt::format("{:.0f} {} {:.0f}; ", ratio(failure.at, 1h), failure.kind->name, ratio(failure.repair, 1h));
  return all;
}

constexpr const char* kCleanLog =
    "node,start,end,cause\na,2025-03-12 06:00,2025-03-12 18:00,thermal throttling\nb,2025-03-14 06:00,,Software\n";

TEST(FailureLog, ReadsTheSameHoweverItWasSaved) {
  for (
      const char* text :
      {kCleanLog,
       "\xEF\xBB\xBF"
       "Incidents, Q1\r\n\r\nHost Name;Opened;Closed;Root Cause\r\n;;;\r\nA;12.03.2025 06:00;12.03.2025 "
       "18:00;\"Thermal; \"\"hot\"\"\"\r\nB;14.03.2025 06:00;;SOFTWARE",
       "Server\tCreated\tResolved\tSummary\nb\t3/14/25 6:00 AM\t\tbug\na\t3/12/25 6:00 AM\t3/12/25 6:00 "
       "PM\toverheating",
       "Host,Start Date,Start Time,Date Resolved,Short Description\na,2025-03-12,06:00,2025-03-12 18:00,thermal\n"
       "b,2025-03-14,06:00,N/A,bug\nTotal,2",
       "node,opened_at,downtime_hours,title\na,20250312060000,12,thermal\nb,20250314060000,,bug",
       "node;day;end;cause\na;1000,25;1000,75;throttle\nb;1002,25;;stall",
       R"({"host": "a", "time": "2025-03-12T07:00:00.000+01:00", "end": 1741802400, "reason": "GPU temperature"}
           {"host": "b", "time": "14 Mar 2025 06:00", "reason": "deadlock"})",
       R"([{"node_id": 1, "event_time": 1000, "event_type": "fault_start", "fault_type": {"class": "GPU", "desc": "thermal throttling"}},
            {"node_id": 1, "event_time": 1000.5, "event_type": "fault_end"},
            {"node_id": 2, "event_time": 1002, "event_type": "fault_start", "fault_type": {"Class": "Software"}}])"})
    EXPECT_EQ(failures_in(text), "0 throttle 12; 48 stall 1; ") << text;
}

TEST(FailureLog, ReadsSlurmsEventsAndCountsARepeatedRowOnce) {
  EXPECT_EQ(failures_in("Cluster|NodeName|TimeStart|TimeEnd|State|Reason|User\n"
                        "lab||2026-08-01T00:00:00|Unknown||Cluster Registered TRES|\n"
                        "lab|a|2026-09-01T03:00:00|Unknown|DOWN*|Not responding|slurm(64030)\n"
                        "lab|a|2026-09-01T03:00:00|2026-09-01T05:00:00|DOWN*|Not responding|slurm(64030)\n"
                        "lab|a|2026-09-01T05:00:00|2026-09-01T06:00:00|DRAIN|Not responding|slurm(64030)\n"
                        "lab|b|2026-09-02T03:00:00|Unknown|DRAIN|thermal slowdown|root(0)\n"),
            "0 crash 3; 24 throttle 1; ");
}

TEST(FailureLog, AScenariosRulesComeFirst) {
  EXPECT_EQ(failures_in(kCleanLog, {{"soft", &find_by_name(fault_kinds(), "crash", "kind")}}),
            "0 throttle 12; 48 crash 1; ");
}

TEST(FailureLog, DoesNotGuess) {
  for (const auto& [text, cause] :
       {std::pair("node,date\na,03/04/2025", "day or the month"), std::pair("node,date\na,soon", "entry 2"),
        std::pair("node,date\na,2025-02-30", "no time"), std::pair("node,date\ngpu-[1-8],1", "list of nodes"),
        std::pair("what,when\na,1", "node,start,end,cause"), std::pair("node,start,end\na,2,1", "ends before")}) {
    const std::string log = text;
    EXPECT_THAT([&] { failures_in(log); }, testing::ThrowsMessage<InputError>(testing::HasSubstr(cause)));
  }
}

TEST(FailureLog, SaysWhatItLeftOutOrAssumed) {
  const ScratchFolder folder;
  std::string text = "node,start,back in service\na,2023-03-01,2023-03-02\n";
  for (int day = 10; day < 20; ++day) text += fmt::format("a,2025-03-{},\n", day);
  replace_file(folder / "log", text);
  const FailureTrace trace = read_trace(folder / "log", 1h, {});
  EXPECT_THAT(trace.unused_columns, testing::ElementsAre("backinservice"));
  EXPECT_EQ(trace.without_end, 11U);
  EXPECT_EQ(trace.stray_entry, 2U);
}

TEST(FailureLog, AnyDamageIsReadOrRefused) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases each time
  int refused = 0;
  for (int attempt = 0; attempt < 500; ++attempt) {
    std::string text = kCleanLog;
    text[random() % text.size()] = std::string_view("09-:,;\"\n[{ ")[random() % 11];
    try {
      EXPECT_NE(failures_in(text), "");
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
  EXPECT_LT(refused, 450);
}

}  // namespace
}  // namespace faultline
