#pragma once

#include <map>
#include <string>
#include <vector>

#include "faultline/core/diagnosis.hpp"
#include "faultline/detectors/analyzer/excess_tests.hpp"

namespace faultline::analyzer {

/// The last word on each suspect, for `--explain`. One that was ever kept stays so.
class SuspectLog {
 public:
  void note(Suspect suspect);

  /// For a subject that its test has not raised.
  void note_doubt(const Ranks& ranks, std::string test, const ExcessTests& tests, int subject, Duration now);

  /// In the order of time.
  std::vector<Suspect> all() const;

 private:
  std::map<std::pair<Ranks, std::string>, Suspect> suspects_;
};

}  // namespace faultline::analyzer
