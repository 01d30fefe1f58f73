#include "faultline/runner/analysis/program_detector.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/detectors/casebook.hpp"
#include "faultline/detectors/program.hpp"
#include "faultline/runner/analysis/json_lines.hpp"
#include "faultline/support/piped_program.hpp"

namespace faultline {
namespace {

/// Waits for the program's answer to each tick, so that a slow program gets the same result as a fast one.
class ProgramDetector final : public Detector {
 public:
  ProgramDetector(const DetectorChoice& choice, const Manifest& manifest, OnDetectorFailure on_failure)
      : name_(fmt::format("the detector '{}'", choice.name)),
        ranks_(manifest.rank_count()),
        is_packed_(choice.encoding == Encoding::kPacked),
        on_failure_(std::move(on_failure)),
        program_(std::in_place, name_, choice.command, choice.folder) {
    talk([&] { program_->write(manifest_line(manifest)); });
  }

  void receive(const Report& report, Duration now) override {
    talk([&] { program_->write(is_packed_ ? packed_report_line(report, now) : report_line(report, now)); });
  }

  void tick(Duration now) override {
    talk([&] { believe(program_->ask(is_packed_ ? packed_tick_line(now) : tick_line(now)), now); });
  }

  const std::vector<Diagnosis>& diagnoses() const override { return casebook_.diagnoses(); }

 private:
  template <class Exchange>
  void talk(const Exchange& exchange) try {
    if (program_) exchange();
  } catch (const PipedProgram::Interrupted& interrupted) {
    program_.reset();
    if (on_failure_) on_failure_(interrupted.what());
  } catch (const InputError& error) {
    if (!on_failure_) throw;
    program_.reset();
    on_failure_(error.what());
  }

  void believe(const std::string& answer, Duration now) try {
    casebook_.update(read_beliefs(answer, ranks_), now);
  } catch (const InputError& error) {
    constexpr std::size_t kShown = 200;
    throw InputError(fmt::format("{} answered the tick at {} with '{}': {}", name_, approximately(now),
                                 answer.substr(0, kShown), error.what()));
  }

  std::string name_;
  int ranks_;
  bool is_packed_;
  OnDetectorFailure on_failure_;
  std::optional<PipedProgram> program_;  ///< absent once it has failed
  Casebook casebook_;
};

}  // namespace

std::unique_ptr<Detector> make_detector(const DetectorChoice& choice, const Manifest& manifest,
                                        OnDetectorFailure on_failure) {
  if (choice.kind != nullptr) return choice.kind->make(manifest, choice.settings);
  return std::make_unique<ProgramDetector>(choice, manifest, std::move(on_failure));
}

}  // namespace faultline
