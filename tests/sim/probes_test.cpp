// The engine's reports, held to those that the real probe's code gives for the same events.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "faultline/core/job/probe_profiles.hpp"
#include "sim/simulated.hpp"

namespace faultline {
namespace {

using engine::duration_of;
using engine::Row;

struct Event {
  Duration at;
  std::int64_t order;  ///< within an instant
  std::function<void(Probe&)> tell;
};

std::vector<Event> events_of(const Job& job, const engine::Engine& engine, Rank rank) {
  const int index = engine.cohorts().index_of[rank];
  const std::vector<int> ids = job.communicators_of(rank);
  std::vector<Event> events;
  for (const Row& row : engine.history(engine.cohorts().cohort_of[rank]).rows) {
    const auto add = [&](engine::Time time, std::int64_t order, const auto& tell) {
      const Duration at = duration_of(time);
      events.push_back({at, order, [=](Probe& probe) { tell(probe, at); }});
    };
    const auto place = static_cast<int>(std::ranges::find(ids, job.communicator_of(rank, row.slot)) - ids.begin());
    if (row.kind == Row::Kind::kCall) {
      Call call{row.signature()};
      for (const engine::Part& part : row.parts()) {
        const int offset = part.series->seating->offset;
        const Call peers = job.call_of(rank, {row.slot, {}, offset, -offset});
        if (part.seats().way == engine::Seating::Way::kSending) call.send_to = peers.send_to;
        if (part.seats().way == engine::Seating::Way::kReceiving) call.receive_from = peers.receive_from;
      }
      add(row.issued_at(index), row.number,
          [=](Probe& probe, Duration at) { probe.issue(place, call.signature, at); });
      add(row.entry[index], row.number, [=](Probe& probe, Duration at) { probe.enter(place, call, at); });
      add(row.exit[index], -1, [=](Probe& probe, Duration at) { probe.complete(place, at); });
    }
    if (row.kind == Row::Kind::kStepEnd) add(row.at[index], row.number, std::mem_fn(&Probe::end_step));
    if (row.until[index] > row.at[index]) {
      add(row.at[index], row.number, [=, kind = row.kind](Probe& probe, Duration at) {
        if (kind <= Row::Kind::kWait) return probe.begin_waiting(place, at);
        if (kind == Row::Kind::kHostWork) return probe.begin_host_work(at);
        probe.begin_phase(kind == Row::Kind::kFailure ? Phase::kFailed : Phase::kCheckpoint, at);
      });
    }
    add(row.until[index], row.number, std::mem_fn(&Probe::begin_compute));
  }
  std::ranges::stable_sort(events, {}, [](const Event& event) { return std::pair(event.at, event.order); });
  return events;
}

/// Lanes and ports come from the network, and the hash of all calls' pattern has the rank's own ids in it.
Report of_events_alone(Report report) {
  for (CommunicatorReport& communicator : report.communicators) communicator.lanes.clear();
  if (!report.patterns.empty()) report.patterns[0].known = report.patterns[0].known_before = 0;
  report.ports = {};
  return report;
}

struct AllReports final : TelemetrySink {
  void receive(const Report& report, Duration now) override { by_rank[report.rank].emplace_back(now, report); }
  void tick(Duration /*now*/) override {}

  std::map<Rank, std::vector<std::pair<Duration, Report>>> by_rank;
};

void expect_the_real_probes_reports(const std::string& yaml) {
  const Scenario scenario = parse_scenario(yaml, "test.yaml");
  const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
  const Job& job = described.job();
  Timeline timeline(scenario.faults, scenario.cluster);
  Timeline same = timeline;
  engine::Engine engine(job, same, {.end = scenario.duration, .keeps_history = true});
  engine.run_until(engine::time_of(scenario.duration));
  AllReports reports;
  sim::simulate(job, timeline, {scenario.duration, sim::Fidelity::kFlow, scenario.telemetry, scenario.seed},
                reports);
  ASSERT_EQ(std::ssize(reports.by_rank), job.rank_count());
  for (const auto& [rank, own] : reports.by_rank) {
    Probe probe = make_probe(job, rank, scenario.telemetry, scenario.seed);
    for (const int id : job.communicators_of(rank)) probe.add_communicator(id);
    const std::vector<Event> events = events_of(job, engine, rank);
    auto event = events.begin();
    for (const auto& [now, report] : own) {
      for (; event != events.end() && event->at <= now; ++event) event->tell(probe);
      const Report real = of_events_alone(probe.report(now));
      ASSERT_TRUE(of_events_alone(report) == real)
          << "rank " << rank << " at " << to_string(now) << " of " << yaml;
      probe.begin_period();
    }
    EXPECT_GT(own.back().second.calls, 20U);
  }
}

class Profiles : public testing::TestWithParam<const char*> {};

TEST_P(Profiles, OfTransformersUnderSlowFaultsAndPauses) {
  for (const char* cluster :
       {"nodes: 4", "nodes: 8, gpus_per_node: 4, gpu: gb200, nvlink_domain: 16, nic: {per_node: 2}"}) {
    for (const char* layout : {"parallelism: {tp: 8, pp: 2}", "parallelism: {tp: 2, cp: 2, ep: 4}, zero: 3",
                               "parallelism: {tp: 4, pp: 4, ep: 2}, virtual_stages: 2, zero: 0"}) {
      expect_the_real_probes_reports(fmt::format(
          "{{duration: 14s, cluster: {{{}}}, telemetry: {{profile: {}, clock_skew: 1s}}, faults: ["
          "{{kind: throttle, rank: 3, at: 1.234s, for: 5s, factor: 1.7}}, "
          "{{kind: input_delay, rank: 5, at: 1.3s, for: 5s, delay: 40ms}}, "
          "{{kind: link_flap, rank: 9, link: nvlink, at: 8.1s, for: 1s, period: 700ms, down: 30ms}}, "
          "{{kind: stall, rank: 20, at: 9.77s, for: 1.5s}}, {{kind: link_degrade, rank: 12, at: 12s, factor: "
          "2}}], "
          "workload: {{model: {{layers: 8, hidden: 4096, experts: 4, vocabulary: 32000}}, global_batch: 16, "
          "checkpoint: {{every: 4s, takes: 300ms}}, noise: {{jitter: 2%, gpu_spread: 1%, sequence_imbalance: 5%, "
          "network: 20%, expert_imbalance: 10%, gc_pause: {{every: 20s, takes: 50ms}}}}, {}}}}}",
          cluster, GetParam(), layout));
    }
  }
}

TEST_P(Profiles, OfHungJobs) {
  for (const char* fault :
       {"crash", "exception", "gpu_hang", "kernel_hang", "link_drop", "mismatch, what: op", "mismatch, what: skip",
        "mismatch, what: extra", "mismatch, what: send_order", "mismatch, what: send_size"}) {
    expect_the_real_probes_reports(
        fmt::format("{{duration: 6s, cluster: {{nodes: 4, gpus_per_node: 4}}, telemetry: {{profile: {}}}, faults: "
                    "[{{rank: 5, at: 2.1s, kind: {}}}], "
                    "workload: {{model: {{layers: 8, hidden: 4096, vocabulary: 32000}}, global_batch: 16, "
                    "parallelism: {{tp: 2, pp: 2}}}}}}",
                    GetParam(), fault));
  }
}

TEST_P(Profiles, OfAJobWithMoreCallsInAPeriodThanTheHistoryHolds) {
  expect_the_real_probes_reports(
      fmt::format("{{duration: 2s, cluster: {{nodes: 2, gpus_per_node: 2}}, telemetry: {{profile: {}}}, workload: "
                  "{{step: [{{op: compute, time: 100us}}, "
                  "{{op: send_recv, size: 1KiB}}, {{op: broadcast, size: 1KiB}}, {{op: barrier}}]}}}}",
                  GetParam()));
}

INSTANTIATE_TEST_SUITE_P(EngineReports, Profiles, testing::Values("full", "torch", "nccl_plugin"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace faultline
