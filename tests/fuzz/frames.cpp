// What a probe sends to `watch`, on through the analyzer; and what a rank sends to its run's journal.
#include "faultline/core/error.hpp"
#include "faultline/detectors/detector.hpp"
#include "faultline/real/torch/journal.hpp"
#include "faultline/real/watch/assembler.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace faultline;
  constexpr int kMostRanks = 64;
  real::FrameReader reader;
  reader.feed({reinterpret_cast<const char*>(data), size});
  real::Assembler assembler;
  const real::Assembler::SessionId session = assembler.open();
  Manifest manifest;
  std::unique_ptr<Detector> detector;
  Report report;
  real::Journal journal(0s);
  std::array processes{journal.start(0, 0s), journal.start(1, 0s)};
  for (Duration now{}; const std::optional<real::Frame> frame = reader.next(); now += 5s) {
    using Kind = real::Frame::Kind;
    real::Journal::Process& process = processes[frame->text.size() % 2];
    if (frame->kind == Kind::kHello) journal.end(process, now), process = journal.start(process.rank, now);
    journal.take(process, *frame, now);
    if (frame->kind == Kind::kHello || frame->kind == Kind::kStepEnd || frame->kind == Kind::kFailure ||
        frame->kind >= Kind::kJoined)
      continue;
    if (frame->kind == Kind::kIdentity) real::JobName::from_frame(*frame);
    if (assembler.take(session, *frame, report)) detector->receive(report, now);
    if (assembler.world_size() > kMostRanks) break;
    if (assembler.is_stale()) {
      manifest = assembler.manifest();
      assembler.adopt_own(manifest);
      detector = detector_kinds().front().make(manifest, detector_kinds().front().defaults);
    }
    if (detector) detector->tick(now);
  }
  return 0;
} catch (const faultline::InputError&) {
  return 0;
}
