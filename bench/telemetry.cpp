// What it costs to store, read and analyse a report, on a tape of a simulated job with a throttled rank.
#include <benchmark/benchmark.h>

#include "faultline/config/load.hpp"
#include "faultline/core/telemetry/recording.hpp"
#include "faultline/workloads/described_job.hpp"
#include "scratch_folder.hpp"
#include "stopwatch.hpp"

namespace faultline {
namespace {

class Tape final : public TelemetrySink {
 public:
  static const Tape& shared() {
    static const Tape tape(
        load_scenario(SCALE_JOB, {"duration=70s", "cluster.nodes=64", "workload.global_batch=256"}));
    return tape;
  }

  void receive(const Report& report, Duration) override { periods_.back().push_back(report); }
  void tick(Duration) override { periods_.emplace_back(); }

  const Manifest& manifest() const { return manifest_; }

  void play(TelemetrySink& sink) const {
    Duration now{};
    for (const std::vector<Report>& period : periods_) {
      now += manifest_.period;
      for (const Report& report : period) sink.receive(report, now);
      sink.tick(now);
    }
  }

  double reports() const { return static_cast<double>(periods_.size()) * manifest_.rank_count(); }

 private:
  explicit Tape(const Scenario& scenario) : periods_(1) {
    const DescribedJob described(scenario.cluster, scenario.workload, scenario.communicator, scenario.seed);
    const Job& job = described.job();
    manifest_ = job.manifest(scenario.telemetry.period);
    Timeline timeline(scenario.faults, scenario.cluster);
    sim::simulate(job, timeline, {.duration = scenario.duration}, *this);
    periods_.pop_back();
  }

  Manifest manifest_;
  std::vector<std::vector<Report>> periods_;
};

void record_tape(const ScratchFolder& folder) {
  Recorder recorder(folder.path(), Tape::shared().manifest());
  Tape::shared().play(recorder);
  recorder.finish();
}

void telemetry_record(benchmark::State& state) {
  const double reports = state.counters["reports"] = Tape::shared().reports();
  const ScratchFolder folder;
  for ([[maybe_unused]] auto iteration : state) record_tape(folder);
  state.counters["bytes"] = static_cast<double>(std::filesystem::file_size(folder / "reports.bin")) / reports;
}
BENCHMARK(telemetry_record);

void telemetry_replay(benchmark::State& state) {
  struct Nobody final : TelemetrySink {
    void receive(const Report&, Duration) override {}
    void tick(Duration) override {}
  } nobody;
  const ScratchFolder folder;
  record_tape(folder);
  for ([[maybe_unused]] auto iteration : state) Recording(folder.path()).replay(nobody);
  state.counters["reports"] = Tape::shared().reports();
}
BENCHMARK(telemetry_replay);

void detect(benchmark::State& state) {
  const DetectorKind& kind = detector_kinds()[state.range()];
  const Tape& tape = Tape::shared();
  for ([[maybe_unused]] auto iteration : state) tape.play(*kind.make(tape.manifest(), kind.defaults));
  state.SetLabel(std::string(kind.name));
  state.counters["reports"] = tape.reports();
}
BENCHMARK(detect)->DenseRange(0, static_cast<int>(detector_kinds().size()) - 1);

/// The analyzer's time for each second of telemetry from 131,072 ranks.
void intake(benchmark::State& state) {
  const Scenario scenario = load_scenario(
      SCALE_JOB, {"duration=45s", "faults.0.at=12s", "cluster.nodes=16384", "workload.framework=megatron",
                  "workload.model=llama3-405b", "workload.parallelism.pp=16", "workload.global_batch=16384"});
  for ([[maybe_unused]] auto iteration : state) {
    const Stopwatch stopwatch(scenario);
    if (!stopwatch.is_right()) state.SkipWithError("the origin was not found");
    state.SetIterationTime(ratio(stopwatch.total(), scenario.duration));
  }
}
BENCHMARK(intake)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace faultline
