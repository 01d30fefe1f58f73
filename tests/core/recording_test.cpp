#include "faultline/core/telemetry/recording.hpp"

#include <gmock/gmock.h>

#include "faultline/core/telemetry/delivery.hpp"
#include "faultline/core/telemetry/probe.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

/// A tick is noted as an absent report.
struct Transcript final : TelemetrySink {
  void receive(const Report& report, Duration now) override { events.emplace_back(now, report); }
  void tick(Duration now) override { events.emplace_back(now, std::nullopt); }

  std::vector<std::pair<Duration, std::optional<Report>>> events;
};

Manifest two_ranks() {
  return {1s, 2, true, {5e10, 0}, {"a \"host\""}, {{}, {.gpu = 1, .nic = 1}}, {{"tp", {0, 1}, true}}, {3e11}};
}

void send_ten_seconds(TelemetrySink& sink) {
  std::array probes{Probe(0), Probe(1, 3s)};
  for (Probe& probe : probes) probe.add_communicator(0);
  for (int second = 1; second <= 10; ++second) {
    for (Probe& probe : probes) {
      probe.begin_compute((second - 1) * 1s);
      for (int call = 0; call < second; ++call) {
        const Call gather{{Op::kAllGather, DataType::kBfloat16, {64}}};
        const Duration at = (second - 1) * 1s + call * 11ms;
        probe.issue(0, gather.signature, at);
        probe.enter(0, gather, at);
        probe.complete(0, at + 1ms);
      }
      probe.lane(0, probe.lane_index(0, second % 3, 1, Transport::kNvlink)).wire += 7us;
      probe.set_port(Transport::kNic, {second % 2 == 0, 3, 9});
      probe.end_step(second * 1s);
      sink.receive(probe.report(second * 1s), second * 1s);
      probe.begin_period();
    }
    sink.tick(second * 1s);
  }
}

class Recorded : public testing::Test {
 protected:
  void SetUp() override {
    Recorder recorder(folder.path(), two_ranks());
    send_ten_seconds(recorder);
    recorder.finish();
    send_ten_seconds(sent);
  }

  ScratchFolder folder;
  Transcript sent;
};

TEST_F(Recorded, ReplaysWhatWasSent) {
  const Recording recording(folder.path());
  Transcript replayed;
  EXPECT_EQ(recording.replay(replayed).damage, "");
  EXPECT_EQ(recording.manifest(), two_ranks());
  EXPECT_EQ(replayed.events, sent.events);
}

TEST_F(Recorded, IsReadUpToACutOrADamagedByte) {
  const std::string whole = read_file(folder / "reports.bin", Bytes{1 << 20});
  for (std::size_t at = 8; at < whole.size(); at += 7) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(~damaged[at]);
    for (const std::string& content : {whole.substr(0, at), damaged}) {
      replace_file(folder / "reports.bin", content);
      Transcript replayed;
      EXPECT_NE(Recording(folder.path()).replay(replayed).damage, "") << at;
      ASSERT_LE(replayed.events.size(), sent.events.size());
      EXPECT_TRUE(std::equal(replayed.events.begin(), replayed.events.end(), sent.events.begin()));
      EXPECT_TRUE(at < whole.size() / 2 || !replayed.events.empty());
    }
  }
}

TEST_F(Recorded, RefusesANewerVersion) {
  replace_file(folder / "manifest.json", R"({"format": "faultline-telemetry", "version": 2})");
  EXPECT_THAT([&] { return Recording(folder.path()); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("version 2")));
}

TEST(Codec, KeepsWhatTheProbeCanSeeAndKnowsItOfEarlierGlooJobs) {
  const auto stored = [](const Manifest& manifest) {
    return manifest_from_json(manifest_to_json(manifest)).sight;
  };
  Manifest manifest = two_ranks();
  EXPECT_EQ(stored(manifest), Sight{});
  manifest.runs_on_cpus = true;
  EXPECT_EQ(stored(manifest), kSightOnGloo);
  manifest.sight = {.load_noise = 0.1};
  EXPECT_EQ(stored(manifest), manifest.sight);
  manifest.sight.wire_resolution = -1;
  EXPECT_THROW(stored(manifest), InputError);
}

TEST(Codec, RefusesAReportThatDoesNotFitTheManifest) {
  Words words;
  Report decoded;
  for (const Report& report : {Report{.rank = 2}, Report{.blocked_on = 1}, Report{.communicators = {{.id = 5}}}}) {
    encode(report, words);
    EXPECT_THROW(decode(words, two_ranks(), decoded), InputError);
  }
}

TEST(Codec, KeepsSymptomsAndLeavesNoneOfTheReportBefore) {
  Words words;
  Report decoded;
  for (const Report& report : {Report{.symptoms = {55, 0x20, 2, 79, 3s}}, Report{}}) {
    encode(report, words);
    decode(words, two_ranks(), decoded);
    EXPECT_EQ(decoded, report);
  }
}

TEST(Delivery, LosesAndDelaysReports) {
  Transcript arrived;
  Delivery delivery({.loss = 0.25, .delay = 1500ms}, 1, arrived);
  for (Rank rank = 0; rank < 2000; ++rank) delivery.receive({.rank = rank}, 1s);
  delivery.tick(2s);
  EXPECT_EQ(arrived.events.size(), 1U);
  delivery.tick(3s);
  EXPECT_NEAR(static_cast<double>(arrived.events.size()), 1500, 80);
  EXPECT_EQ(arrived.events[1].first, 2500ms);
}

}  // namespace
}  // namespace faultline
