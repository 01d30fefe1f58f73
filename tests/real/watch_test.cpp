#include <sys/resource.h>

#include "faultline/real/watch/server.hpp"
#include "property.hpp"
#include "real/watch_fixture.hpp"

namespace faultline::real {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Watch, SuspectsALateRankBeforeItCallsAHang) {
  start_watch();
  start_job("stalls");
  ASSERT_TRUE(says(R"("class":"H1","ranks":[2])")) << watch->out();
  EXPECT_THAT(watch->out(), HasSubstr(R"("gpu":6}],"class":"undetermined","ranks":[2])"));
  EXPECT_THAT(
      scrape(),
      testing::ContainsRegex(
          R"(faultline_faulty_rank\{action="investigate",class="H1",component="host",gpu="6",host=".*",job="unnamed-4",rank="2"\} 1)"));
  watch->signal(SIGINT);
  EXPECT_EQ(watch->wait(), 0);
}

TEST_F(Watch, NamesAMismatchAgainAfterARestart) {
  start_watch();
  start_job("differs");
  EXPECT_TRUE(says("called broadcast of 4KiB (float32) as collective 201 of the world group"));
  watch.reset();
  start_watch("", address.port);
  EXPECT_TRUE(says(R"("class":"H2","ranks":[2])"));
}

TEST_F(Watch, AMarkedCheckpointIsNoHangButADeathInItIs) {
  start_watch();
  start_job("checkpoints");
  // Sixty periods are six times the wait before a suspicion.
  EXPECT_TRUE(eventually([&] { return reports() > 4 * 60; }));
  EXPECT_THAT(watch->out(), Not(HasSubstr("made no call")));
  ranks[2].signal(SIGKILL);
  EXPECT_TRUE(says(R"("class":"H3","ranks":[2])"));
  ranks.clear();
}

TEST_F(Watch, NamesARankThatExitsWhileOthersWait) {
  start_watch();
  start_job("checkpoints");
  ASSERT_TRUE(says("watching 4 ranks in 3 communicators"));
  EXPECT_EQ(ranks[2].wait(), 0);
  EXPECT_TRUE(says(R"("class":"H3","ranks":[2])"));
  EXPECT_THAT(watch->out(), HasSubstr("exited while the job went on"));
}

TEST_F(Watch, StartsAfreshWithARestartedJobOfTheSameShape) {
  start_watch();
  auto first = introduce_job(1);
  ASSERT_TRUE(says("watching 4 ranks"));
  first.clear();
  ASSERT_TRUE(has_no_connections());
  const auto second = introduce_job(2);
  EXPECT_TRUE(eventually([&] {
    const std::string notes = watch->err();
    return notes.find("watching 4 ranks") != notes.rfind("watching 4 ranks");
  }));
}

TEST_F(Watch, LetsGoOfRanksThatHaveGoneSilent) {
  start_watch();
  const auto silent = introduce_job(1);
  ASSERT_TRUE(says("watching 4 ranks"));
  EXPECT_TRUE(has_no_connections());
}

TEST_F(Watch, ThePageNeedsTheTokenAsItsPassword) {
  start_watch("FAULTLINE_TOKEN=secret");
  const auto get = [&](const char* credentials) {
    return exchange(metrics, fmt::format("GET / HTTP/1.0\r\nAuthorization: Basic {}\r\n\r\n", credentials));
  };
  EXPECT_THAT(get("bWU6c2VjcmV0"), HasSubstr("Waiting for a job"));  // me:secret
  EXPECT_THAT(get("bWU6Z3Vlc3M="), HasSubstr(" 401 "));              // me:guess
}

TEST_F(Watch, ShowsAndStoresWhatItFindsAndItsRecordingGivesTheSame) {
  const ScratchFolder folder;
  start_watch("", 0, fmt::format("--out '{}' --record", folder / "out"));
  const auto page = [&] { return exchange(metrics, "GET / HTTP/1.0\r\n\r\n"); };
  EXPECT_THAT(page(), HasSubstr("Waiting for a job"));
  start_job("differs");
  ASSERT_TRUE(says(R"("class":"H2","ranks":[2])"));
  EXPECT_THAT(page(), HasSubstr("<h1>H2 (hang, inconsistent calls) on rank 2"));
  watch->signal(SIGTERM);
  EXPECT_EQ(watch->wait(), 0);
  EXPECT_THAT(read_file(folder / "out/report.html", Bytes{1 << 30}), HasSubstr("called broadcast"));
  Process replay(fmt::format("'{}' diagnose '{}'", PROGRAM, folder / "out"));
  EXPECT_EQ(replay.wait(), 0);
  EXPECT_THAT(replay.out(), HasSubstr("H2 (hang, inconsistent calls) on rank 2"));
}

TEST_F(Watch, AJobThatIsKilledAsAWholeHasEnded) {
  start_watch();
  start_ranks({"idles", "idles", "idles", "idles"});
  ASSERT_TRUE(eventually([&] { return reports() > 8; }));
  for (const Process& rank : ranks) rank.signal(SIGKILL);
  ranks.clear();
  EXPECT_TRUE(says("the job ended"));
  EXPECT_EQ(watch->out(), "");
}

TEST_F(Watch, AGapInAllTelemetryAccusesNobody) {
  start_watch();
  start_ranks({"idles", "idles", "idles", "idles"});
  ASSERT_TRUE(eventually([&] { return reports() > 8; }));
  for (const Process& rank : ranks) rank.signal(SIGSTOP);
  EXPECT_TRUE(says("no telemetry"));
  const int before = reports();
  for (const Process& rank : ranks) rank.signal(SIGCONT);
  EXPECT_TRUE(says("telemetry is back"));
  EXPECT_TRUE(eventually([&] { return reports() > before + 60; }));
  EXPECT_EQ(watch->out(), "");
}

TEST_F(Watch, ServesMoreRanksThanItsSoftLimitOnFiles) {
  allow_many_connections();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlim_t size = std::min<rlim_t>(16384, files.rlim_cur - 200);
  if (size < 1100) GTEST_SKIP() << "this machine allows too few open files";
  start_watch("prlimit --nofile=1024:");
  const auto job = introduce_job(1, size);
  EXPECT_TRUE(says(fmt::format("watching {} ranks", size))) << watch->err();
}

TEST_F(Watch, SaysWhenItsHardLimitOnFilesIsTooLow) {
  start_watch("prlimit --nofile=100:100");
  const auto job = introduce_job(1, 150);
  EXPECT_TRUE(says("this job of 150 ranks cannot be watched, as this process may open only 100 files"));
}

TEST(Membership, AnyMembersSurviveTheWire) {
  EXPECT_TRUE(always([] {
    const auto members = *rc::gen::nonEmpty(rc::gen::unique<std::vector<Rank>>(rc::gen::inRange(0, 200)));
    const Membership sent{7, static_cast<int>(members.size()), 0, false, "tp", Membership::pack(members)};
    RC_ASSERT(Membership::from_frame(sent.to_frame(3), 200).unpack() == members);
  }));
}

TEST(Membership, RanksOutsideTheJobAreRefused) {
  EXPECT_THROW(Membership::from_frame({Frame::Kind::kMembership, {0, 7, 3, 0, 0, 2, 0}}, 4), InputError);
  EXPECT_THROW(Membership::from_frame({Frame::Kind::kMembership, {0, 7, 3, 0, 0, 0, 1, 2}}, 4), InputError);
}

TEST(Assembler, KeepsNamesPrintable) {
  Assembler assembler;
  Report report;
  const Assembler::SessionId session = assembler.open();
  assembler.take(session, {Frame::Kind::kIdentity, {0, 1, 0, word_of(1s), 1}, "host\xff"}, report);
  assembler.take(session, {Frame::Kind::kMembership, {0, 1, 1, 0, 0}, "tp\x1b"}, report);
  EXPECT_EQ(assembler.manifest().hosts.at(0), "host?");
  EXPECT_EQ(assembler.manifest().communicators.at(0).label, "tp?");
}

TEST_F(Watch, ABadFrameCostsOnlyItsConnection) {
  start_watch();
  const std::string greeting = to_bytes(hello(""));
  for (const std::string& bytes :
       {std::string("GET / HTTP/1.1\r\n\r\n"), greeting + std::string("\1\0\0\0\xff\xff\xff\x7f\0\0\0\0", 12),
        greeting + to_bytes({Frame::Kind::kIdentity, {9, 4, 0, 1000000, 0}}),
        greeting + to_bytes({Frame::Kind::kReport, {1, 2}})}) {
    FrameReader answer;
    answer.feed(exchange(address, bytes));
    EXPECT_EQ(answer.next().value().kind, Frame::Kind::kFailure);
  }
  EXPECT_THAT(scrape(), HasSubstr("faultline_refused_connections_total 4"));
  start_job("differs");
  EXPECT_TRUE(says(R"("class":"H2","ranks":[2])"));
}

TEST_F(Watch, ATokenKeepsOthersOut) {
  start_watch("FAULTLINE_TOKEN=secret");
  start_job("differs", "FAULTLINE_TOKEN=guess");
  EXPECT_TRUE(says("its token is wrong"));
  EXPECT_THAT(scrape(), HasSubstr(" 401 "));
  EXPECT_TRUE(eventually([&] {
    return ranks[0].err().find("has refused this process, as its token is wrong") != std::string::npos;
  })) << ranks[0].err();
  end_job();
  EXPECT_EQ(watch->out(), "");
  start_job("differs", "FAULTLINE_TOKEN=secret");
  EXPECT_TRUE(says(R"("class":"H2","ranks":[2])"));
}

TEST_F(Watch, NeedsATokenBeyondLoopback) {
  // The check opens no socket.
  EXPECT_THROW(require_token_beyond_loopback({"0.0.0.0", 0}, ""), InputError);
  EXPECT_NO_THROW(require_token_beyond_loopback({"0.0.0.0", 0}, "secret"));
  EXPECT_NO_THROW(require_token_beyond_loopback({"127.0.0.1", 0}, ""));
}

TEST_F(Watch, TheJobEndsWellWithAFrozenOrAnAbsentAnalyzer) {
  start_watch();
  watch->signal(SIGSTOP);
  start_job("stalls");
  end_job();
  watch.reset();
  start_job("stalls");
  end_job();
}

}  // namespace
}  // namespace faultline::real
