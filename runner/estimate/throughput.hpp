#pragma once

#include "faultline/workloads/described_job.hpp"

namespace faultline {

/// What a model's job achieves at some step time.
struct Throughput {
  double tflops_per_gpu = 0;
  double mfu = 0;  ///< of the BF16 peak, whatever the precision
  double tokens_per_second = 0;
};

/// Absent for a spelled-out step.
std::optional<Throughput> throughput_of(const DescribedJob& job, Duration step);

}  // namespace faultline
