#pragma once

#include "faultline/sim/calibration/fit.hpp"

namespace faultline {

struct Calibration {
  /// A run of nccl-tests, and the model's time for each of its rows.
  struct Run {
    sim::NcclRun measured;
    std::vector<Duration> before;
    std::vector<Duration> after;
  };

  std::vector<Run> runs;
  std::vector<sim::FittedValue> values;
  std::vector<std::string> warnings;
  std::string scenario;  ///< the file's text with the fit in it
};

/// Each of `logs` is a path, or "path@NODESxGPUS". Throws InputError.
Calibration calibrate(const std::string& path, const std::vector<std::string>& overrides,
                      const std::vector<std::string>& logs);

/// Of the model's times against the measured ones, as fractions.
struct FitErrors {
  double median = 0;
  double worst = 0;
};

FitErrors errors_of(std::span<const Calibration::Run> runs, std::vector<Duration> Calibration::Run::*model);

}  // namespace faultline
