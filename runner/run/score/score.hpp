#pragma once

#include <algorithm>

#include "faultline/faults/truth.hpp"

namespace faultline {

/// Why a diagnosis is wrong although it has a fault's class and ranks.
enum class Flaw { kEarly, kHedged, kWrongComponent, kClearedEarly, kClearedLate };
constexpr auto names_of(Flaw) {
  return name_list("early", "hedged", "wrong_component", "cleared_early", "cleared_late");
}

constexpr std::string_view meaning_of(Flaw flaw) {
  constexpr auto kMeanings = name_list(
      "raised before any fault began", "it adds ranks that are not at a faulty link's other end",
      "it blames another part", "cleared while the fault went on", "not cleared after the fault had ended");
  return kMeanings[static_cast<std::size_t>(flaw)];
}

struct Verdict {
  enum class Kind { kRight, kWrong, kVague };  ///< vague: a true alarm that names no class

  Kind kind = Kind::kWrong;
  std::optional<Duration> latency;  ///< from the first effect of the fault that it concerns
  std::vector<Flaw> flaws;
  bool is_early = false;  ///< first raised before any fault began, whatever it said then or later
  bool accuses_innocent = false;
  bool names_node = false;              ///< of a hang that it says it cannot narrow down to one GPU
  std::optional<Duration> first_alarm;  ///< as `latency`, for when it was first raised

  bool has(Flaw flaw) const { return std::ranges::count(flaws, flaw) > 0; }
};

constexpr auto names_of(Verdict::Kind) { return name_list("right", "wrong", "vague"); }

/// One detector against the truth.
struct Score {
  std::vector<Verdict> verdicts;  ///< by diagnosis
  std::vector<RightAnswer> missed;
  /// By right answer: the diagnoses that gave it, or a part of it, for the first time.
  std::vector<std::vector<std::size_t>> first_given_by;
};

/// What decides, besides the faults, whether a diagnosis was cleared at the right time.
struct RunFacts {
  Duration end = kNever;
  Duration step{};
  Duration report_period = 1s;
  std::vector<Duration> recoveries;  ///< each ends all open diagnoses
};

/// Matches class and rank, pair by pair. Telemetry cannot tell one fault on two ranks from two faults at one time,
/// so it does not matter how the pairs are grouped into diagnoses.
Score score(const std::vector<Diagnosis>& diagnoses, const std::vector<Injected>& injected,
            const RunFacts& run = {});

}  // namespace faultline
