#pragma once

#include <map>

#include "faultline/core/telemetry/manifest.hpp"
#include "faultline/core/telemetry/report.hpp"

namespace faultline::real {

/// Tells a rank whose probe cannot reach us from one that has died. A collective needs all members, so if a
/// silent rank's group goes on completing them, that rank lives.
class LostProbes {
 public:
  explicit LostProbes(int ranks = 0, Duration now = {}) : heard_at_(ranks, now) {}

  void note_report(Rank rank, Duration now);

  /// Takes each rank's latest report. Returns those that have just been found to live.
  Ranks look(const Manifest& manifest, const std::vector<Report>& reports, Duration now);

  /// Those that have, until they are heard again.
  const Ranks& ranks() const { return lost_; }

 private:
  struct Count {
    Rank peer = 0;
    int communicator = 0;
    std::uint64_t collectives = 0;
    std::uint64_t completed = 0;
  };

  /// Of a silent rank's peers, from when it could have reported no more.
  struct Counts {
    int communicators = 0;  ///< of the manifest that have been looked at, as it may gain more
    std::vector<Count> all;
  };

  void add_counts(Rank silent, const Manifest& manifest, const std::vector<Report>& reports);

  std::vector<Duration> heard_at_;
  std::map<Rank, Counts> counts_;
  Ranks lost_;
};

}  // namespace faultline::real
