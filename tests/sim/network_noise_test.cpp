#include <numeric>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "sim/simulated.hpp"

namespace faultline {
namespace {

TEST(NetworkNoise, HasItsDeviationAHeavyTailAndBursts) {
  const Noise noise({.network = 0.2}, 1);
  std::vector<double> factors(400'000);
  for (std::size_t i = 0; i < factors.size(); ++i) factors[i] = noise.wire_factor(3, static_cast<std::int64_t>(i));
  const auto count = static_cast<double>(factors.size());
  const double mean = std::reduce(factors.begin(), factors.end()) / count;
  const auto covariance = [&](std::size_t lag) {
    double sum = 0;
    for (std::size_t i = lag; i < factors.size(); ++i) sum += (factors[i] - mean) * (factors[i - lag] - mean);
    return sum / count;
  };
  EXPECT_GE(std::ranges::min(factors), 1);
  EXPECT_NEAR(std::sqrt(covariance(0)), 0.2, 0.015);
  // A normal draw is five deviations out once in three million.
  EXPECT_GT(std::ranges::count_if(factors, [&](double factor) { return factor > mean + 1; }), 1000);
  EXPECT_GT(covariance(1) / covariance(0), 0.2);
  EXPECT_NEAR(covariance(10) / covariance(0), 0, 0.02);
}

TEST(NetworkNoise, SlowsTheWireAndTheJobAlikeInBothFidelities) {
  const auto job = [](int nodes, const char* noise) {
    return fmt::format(
        "{{duration: 20s, cluster: {{nodes: {}, gpus_per_node: {}}}, communicator: {{algorithm: ring}}, workload: "
        "{{noise: {{network: {}}}, "
        "step: [{{op: compute, time: 20ms}}, {{op: all_reduce, size: 1GiB}}]}}}}",
        nodes, 4 / nodes, noise);
  };
  const auto wire_for_a_byte = [](const Simulated& run) {
    return to_seconds(run.total(1).wire) / static_cast<double>(run.total(1).bytes_sent);
  };
  const Simulated quiet(job(4, "0%"), sim::Fidelity::kFlow);
  const Simulated flow(job(4, "20%"), sim::Fidelity::kFlow);
  const Simulated step(job(4, "20%"), sim::Fidelity::kStep);
  EXPECT_GT(flow.step_seconds(), 1.08 * quiet.step_seconds());
  EXPECT_GT(wire_for_a_byte(flow), 1.05 * wire_for_a_byte(quiet));
  EXPECT_NEAR(flow.step_seconds() / step.step_seconds(), 1, 0.05);
  EXPECT_NEAR(wire_for_a_byte(flow) / wire_for_a_byte(step), 1, 0.05);
  EXPECT_EQ(Simulated(job(1, "20%"), sim::Fidelity::kFlow).step_seconds(),
            Simulated(job(1, "0%"), sim::Fidelity::kFlow).step_seconds())
      << "NVLink has no such noise";
}

}  // namespace
}  // namespace faultline
