// One watch, and several jobs.
#include <nlohmann/json.hpp>

#include "faultline/real/watch/lost_probes.hpp"
#include "real/watch_fixture.hpp"

namespace faultline::real {
namespace {

using testing::HasSubstr;
using testing::Not;

class ClusterWatch : public Watch {
 protected:
  void start_with_out(const std::string& flags = "") {
    start_watch("", 0, fmt::format("--out '{}' {}", folder / "out", flags));
  }

  std::string history(const std::string& flags) const {
    Process reader(fmt::format("'{}' history '{}' {}", PROGRAM, folder / "out", flags));
    EXPECT_EQ(reader.wait(), 0) << reader.err();
    return reader.out();
  }

  /// "job: class", for each incident.
  std::multiset<std::string> incidents(const std::string& flags = "") const {
    std::multiset<std::string> all;
    const nlohmann::json found = nlohmann::json::parse(history("--json " + flags));
    for (const nlohmann::json& each : found.at("incidents"))
      all.insert(each.at("job").get<std::string>() + ": " + each.at("class").get<std::string>());
    return all;
  }

  void start_sound_job(const std::string& settings) {
    for (int rank = 0; rank < 4; ++rank) start_rank(rank, "idles", settings + torchrun_variables(rank));
  }

  std::string page(const std::string& path) const {
    return exchange(metrics, "GET " + path + " HTTP/1.0\r\n\r\n");
  }

  ScratchFolder folder;
};

using Incidents = std::multiset<std::string>;

TEST_F(ClusterWatch, JobsThatStartTogetherKeepTheirOwnFaultsEvenUnderOneName) {
  start_with_out();
  const auto half_joined = introduce_job(7, 1);
  start_job("differs", "SLURM_JOB_ID=5 MASTER_PORT=1");
  ASSERT_TRUE(says("slurm-5: watching"));
  start_job("stalls", "SLURM_JOB_ID=5 MASTER_PORT=2");
  start_sound_job("TORCHELASTIC_RUN_ID=sound");
  EXPECT_TRUE(says(R"("class":"H1")") && says(R"("class":"H2")"));
  EXPECT_THAT(scrape(), HasSubstr(R"(faultline_diagnoses_total{class="H3",job="torchrun-sound"} 0)"));
  EXPECT_EQ(incidents(), Incidents({"slurm-5: H2", "slurm-5 (2): H1"}));
}

TEST_F(ClusterWatch, ASecondJobDoesNotHideTheFirstOnesCrash) {
  start_with_out();
  start_job("checkpoints", "MASTER_ADDR=first MASTER_PORT=9");
  ASSERT_TRUE(says("first:9: watching 4 ranks in 3"));
  ranks[2].signal(SIGKILL);
  start_sound_job("KUBERNETES_SERVICE_HOST=x MASTER_ADDR=llama-master-0.svc MASTER_PORT=9");
  EXPECT_TRUE(says(R"("class":"H3","ranks":[2])") && says("/llama: watching"));
  EXPECT_EQ(incidents(), Incidents({"first:9: H3"}));
  ranks.clear();
}

TEST_F(ClusterWatch, RemembersAHostThroughAKillAndGivesAStudyItsLog) {
  for (const std::string job : {"first", "second"}) {
    start_with_out();
    start_job("stalls", "FAULTLINE_HOST=n7 FAULTLINE_JOB=" + job);
    ASSERT_TRUE(says(R"("class":"H1")"));
    EXPECT_EQ(watch->out().find("n7 has been named before, in 1 incident of 1 job") != std::string::npos,
              job == "second");
    watch->signal(SIGKILL);
    watch->wait();
    end_job();
  }
  EXPECT_EQ(incidents("--host n7 --since 1h"), Incidents({"first: H1", "second: H1"}));
  EXPECT_EQ(incidents("--job second"), Incidents({"second: H1"}));
  EXPECT_EQ(incidents("--since 1ms").size() + incidents("--host n").size(), 0U);
  EXPECT_THAT(history(fmt::format("--csv '{}'", folder / "log.csv")), testing::ContainsRegex("n7 .*Z +2 +2 +0"));
  replace_file(folder / "study.yaml",
               "{cluster: {nodes: 1}, workload: {model: llama3-8b}, study: {horizon: 1h, trials: 2, failures: "
               "{trace: log.csv}, recovery: {detection_time: 1s}}}");
  Process study(fmt::format("'{}' study '{}'", PROGRAM, folder / "study.yaml"));
  EXPECT_EQ(study.wait(), 0) << study.err();
  EXPECT_THAT(study.out(), HasSubstr("study: 1 point"));
  EXPECT_THAT(study.err(), HasSubstr("read as stall: 'stall' (2)"));
}

TEST_F(ClusterWatch, AFaultThatOutlastsTheWatchIsOneIncident) {
  start_with_out();
  start_job("differs", "FAULTLINE_JOB=one");
  ASSERT_TRUE(says(R"("class":"H2")"));
  watch.reset();
  start_watch("", address.port, fmt::format("--out '{}'", folder / "out"));
  ASSERT_TRUE(says(R"("class":"H2")"));
  EXPECT_THAT(watch->out(), Not(HasSubstr("named before")));
  EXPECT_EQ(incidents(), Incidents({"one: H2"}));
}

TEST_F(ClusterWatch, NamesStayTextAndASlowHookDelaysNothing) {
  const std::string name = R"(=<i>"); DROP TABLE hosts; $(touch x),\)";
  start_with_out(fmt::format("--on-diagnosis 'cd {}; cat >>events; sleep 600'", folder.path().string()));
  start_job("stalls", fmt::format("FAULTLINE_HOST='{0}' FAULTLINE_JOB='{0}'", name));
  ASSERT_TRUE(says(R"("class":"H1")"));
  EXPECT_TRUE(eventually([&] { return read_file(folder / "events", Bytes{1 << 20}) == watch->out(); }));
  EXPECT_FALSE(std::filesystem::exists(folder / "x"));
  for (const char* path : {"/", "/job-1"})
    EXPECT_THAT(page(path), testing::AllOf(HasSubstr("=&#60;i&#62;"), Not(HasSubstr("=<i>"))));
  EXPECT_THAT(scrape(), HasSubstr(R"(job="=<i>\"); DROP TABLE hosts; $(touch x),\\")"));
  EXPECT_EQ(incidents(fmt::format("--host '{}' --csv '{}'", name, folder / "log.csv")),
            Incidents({name + ": H1"}));
  EXPECT_THAT(read_file(folder / "log.csv", Bytes{1 << 20}), HasSubstr(R"(Z,"'=<i>""); DROP)"));
  watch->signal(SIGTERM);
  EXPECT_EQ(watch->wait(), 0);
  EXPECT_THAT(watch->err(), HasSubstr("the hook was killed"));
}

TEST_F(ClusterWatch, EndsOnlyAHungJobThatHasAskedForIt) {
  start_with_out();
  start_job("stalls", "FAULTLINE_JOB=patient");
  start_job("stalls", "FAULTLINE_JOB=eager FAULTLINE_END_ON_HANG=1");
  ASSERT_TRUE(says("eager: the job ended"));
  for (; ranks.size() > 4; ranks.pop_back()) {
    EXPECT_EQ(ranks.back().wait(), 75);
    EXPECT_THAT(ranks.back().err(), HasSubstr("as the job hangs: H1 on rank 2"));
  }
  EXPECT_EQ(incidents("--job eager"), Incidents({"eager: H1"}));
}

TEST(LostProbes, ASilentRankLivesOnlyIfItsGroupGoesOn) {
  const Manifest manifest{.period = 1s, .communicators = {{"world", {0, 1}}}};
  for (const int stops_at : {3, 100}) {
    LostProbes probes(2, 0s);
    std::vector<Report> reports(2);
    for (int second = 1; second < 10; ++second) {
      const auto done = 20 * static_cast<std::uint64_t>(std::min(second, stops_at));
      reports[0].communicators = {{.completed = done, .collectives = done}};
      probes.note_report(0, second * 1s);
      if (second == 1) probes.note_report(1, 1s);
      probes.look(manifest, reports, second * 1s);
    }
    EXPECT_EQ(probes.ranks(), stops_at == 100 ? Ranks{1} : Ranks{});
    probes.note_report(1, 10s);
    EXPECT_EQ(probes.ranks(), Ranks{});
  }
}

TEST_F(ClusterWatch, IdleConnectionsDoNotStallAScrape) {
  start_watch();
  std::vector<std::shared_ptr<Socket>> idle(200);
  for (auto& each : idle) each = own_loop->connect(metrics);
  EXPECT_THAT(scrape(), HasSubstr(R"(faultline_incidents_total{class="H1"} 0)"));
  // The newest is still open, so the scrape has not waited for it to be closed.
  const std::string request = "GET / HTTP/1.0\r\n\r\n";
  idle.back()->write(std::as_bytes(std::span(request)), [](std::size_t) {});
  std::optional<std::size_t> answered;
  std::array<std::byte, 16> piece{};
  idle.back()->read_some(piece, [&](std::size_t count) { answered = count; });
  own_loop->run_until([&] { return answered.has_value(); });
  EXPECT_GT(answered, 0U);
}

}  // namespace
}  // namespace faultline::real
