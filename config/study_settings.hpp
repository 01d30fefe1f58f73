#pragma once

#include "faultline/config/document.hpp"
#include "faultline/faults/failures.hpp"
#include "faultline/recovery/settings.hpp"

namespace faultline {

struct StudySettings {
  Duration horizon = 54 * 24h;
  std::optional<double> tokens;  ///< in place of the horizon: a trial lasts until so many are trained
  int trials = 200;
  FailureModel failures;
  RecoverySettings recovery;
  std::optional<double> price_per_gpu_hour;
  std::string currency;
  int rehearsal_ranks = 4096;  ///< a larger job's step is timed with fewer replicas
  int rehearsals = 3;          ///< of each kind of fault, with the detector
  Node sweep;
  std::optional<double> false_alarms;  ///< in 1,000 node-days
};

}  // namespace faultline
