// A user's program, written against the 19 headers of the first release. It must never need a change.
// With a recording's folder it replays that through the built-in detector, and without one it is a detector
// itself.
#include <iostream>

#include <faultline/core/cluster.hpp>
#include <faultline/core/comm/signature.hpp>
#include <faultline/core/diagnosis.hpp>
#include <faultline/core/error.hpp>
#include <faultline/core/files.hpp>
#include <faultline/core/gpu.hpp>
#include <faultline/core/names.hpp>
#include <faultline/core/prefetch.hpp>
#include <faultline/core/random.hpp>
#include <faultline/core/ranks.hpp>
#include <faultline/core/telemetry/codec.hpp>
#include <faultline/core/telemetry/manifest.hpp>
#include <faultline/core/telemetry/recording.hpp>
#include <faultline/core/telemetry/report.hpp>
#include <faultline/core/telemetry/sample.hpp>
#include <faultline/core/units.hpp>
#include <faultline/detectors/casebook.hpp>
#include <faultline/detectors/detector.hpp>
#include <faultline/detectors/program.hpp>

namespace {

using namespace faultline;

class LongestWait final : public Detector {
 public:
  explicit LongestWait(const Manifest& manifest)
      : calls_(manifest.rank_count()), moved_at_(manifest.rank_count()) {}

  void receive(const Report& report, Duration now) override {
    if (report.calls > calls_[report.rank] || report.blocked_on != Report::kNotBlocked)
      moved_at_[report.rank] = now;
    calls_[report.rank] = report.calls;
  }

  void tick(Duration now) override {
    std::vector<Diagnosis> beliefs;
    for (Rank rank = 0; rank < std::ssize(calls_); ++rank) {
      if (now - moved_at_[rank] >= parse_duration("10s"))
        beliefs.push_back({FaultClass::kH1, {rank}, Component::kHost, Action::kDrain, "No call for 10 s."});
    }
    casebook_.update(beliefs, now);
  }

  const std::vector<Diagnosis>& diagnoses() const override { return casebook_.diagnoses(); }

 private:
  std::vector<std::uint64_t> calls_;
  std::vector<Duration> moved_at_;
  Casebook casebook_;
};

void replay(const char* folder) {
  const Recording recording(folder);
  const auto [end, damage, reports] = recording.replay(*std::make_unique<LongestWait>(recording.manifest()));
  ensure(damage.empty() && reports > 0, "the recording is whole");

  const DetectorKind& kind = find_by_name(detector_kinds(), "faultline", "detector");
  DetectorSettings settings = kind.defaults;
  settings.hang_after = 10s;
  const std::unique_ptr<Detector> detector = kind.make(recording.manifest(), settings);
  recording.replay(*detector);
  for (const Diagnosis& diagnosis : detector->diagnoses())
    std::cout << name_of(diagnosis.fault_class) << " on " << describe_ranks(diagnosis.ranks) << '\n';
  std::cout << to_string(Signature{Op::kAllReduce, DataType::kFloat32, Bytes{4096}}) << " until " << to_string(end)
            << '\n';
}

}  // namespace

int main(int count, char** words) try {
  if (count == 1)
    return serve_detector([](const Manifest& manifest) { return std::make_unique<LongestWait>(manifest); });
  replay(words[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
