#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faultline/core/units.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {

struct SoftwareCalibration {
  struct Run {
    std::string changes;  ///< as they were typed
    Duration measured{};
    Duration before{};
    Duration after{};
  };

  /// In bytes that PyTorch's allocator has reserved.
  struct Peak {
    double measured = 0;
    double before = 0;
    double after = 0;
  };

  std::vector<Run> runs;
  std::optional<Peak> peak;
  Json fitted = Json::object();  ///< by whole keys, as `--set` takes them
  std::vector<std::string> warnings;
  std::string scenario;  ///< the file's text with the fit in it
};

/// Fits the framework's figures to measurements of the file's job. Each step is TIME, or TIME@KEY=VALUE,... for a
/// run that differed from the file. Throws InputError.
SoftwareCalibration calibrate_software(const std::string& path, const std::vector<std::string>& overrides,
                                       const std::vector<std::string>& steps, std::optional<Bytes> peak);

}  // namespace faultline
