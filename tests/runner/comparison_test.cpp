// The bookkeeping and the statistics that compare detectors.
#include <numeric>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "faultline/config/load.hpp"
#include "faultline/detectors/casebook.hpp"
#include "faultline/runner/run/run.hpp"
#include "faultline/support/intervals.hpp"

namespace faultline {
namespace {

TEST(SkippedCall, IsBlamedOnTheSkipperWithOrWithoutAHealthyStepBeforeIt) {
  for (const char* layout : {"{tp: 2, cp: 2}", "{tp: 2, pp: 4}"}) {
    for (const char* at : {"100ms", "3s", "3.1s", "3.3s"}) {
      const std::string yaml = fmt::format(
          "{{duration: 12s, telemetry: {{profile: full}}, cluster: {{nodes: 2}}, workload: {{model: llama3-8b, "
          "parallelism: {}, global_batch: "
          "8}}, "
          "faults: [{{kind: mismatch, what: skip, rank: 1, at: {}}}], expect: [{{class: H2, ranks: [1]}}]}}",
          layout, at);
      EXPECT_EQ(run_scenario(parse_scenario(yaml, "test.yaml")).failures, std::vector<std::string>{}) << yaml;
    }
  }
}

TEST(Casebook, RefinesInPlaceAndClearsWhatIsGone) {
  Casebook book;
  book.update({{.ranks = {5}}}, 1s);
  book.update({{FaultClass::kS1, {5}}, {FaultClass::kH1, {7}}}, 2s);
  book.update({{FaultClass::kS3, {5, 6}}}, 3s);
  EXPECT_EQ(book.diagnoses(),
            (std::vector<Diagnosis>{
                {.fault_class = FaultClass::kS3, .ranks = {5, 6}, .first_at = 1s, .at = 3s},
                {.fault_class = FaultClass::kH1, .ranks = {7}, .first_at = 2s, .at = 2s, .cleared_at = 3s}}));
}

TEST(Intervals, MatchTabulatedValues) {
  EXPECT_NEAR(proportion(81, 263).low, 0.2553, 1e-4);
  EXPECT_NEAR(proportion(81, 263).high, 0.3662, 1e-4);
  EXPECT_NEAR(rate(0, 100).high, 0.0369, 3e-4);
  EXPECT_NEAR(rate(10, 1).low, 4.80, 0.02);
  EXPECT_NEAR(rate(10, 1).high, 18.39, 0.02);
  std::vector<double> values(100);
  std::iota(values.begin(), values.end(), 1);
  const Estimate median = percentile(values, 0.5);
  EXPECT_EQ(std::tuple(median.low, median.value, median.high), std::tuple(40, 50, 61));
}

}  // namespace
}  // namespace faultline
