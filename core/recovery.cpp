#include "faultline/core/recovery.hpp"

#include <cmath>

namespace faultline {

double PowerBoost::speedup(int degree, int full_degree) const {
  const int rack = std::max(rack_gpus, full_degree);
  const double budget = (rack_power * rack - (rack - full_degree)) / degree;
  const double power = std::max(std::min(gpu_power, budget), 1.0);
  return std::min(std::pow(power, exponent), static_cast<double>(full_degree) / degree);
}

}  // namespace faultline
