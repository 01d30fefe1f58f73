#include "faultline/detectors/analyzer/corruption.hpp"

#include <gtest/gtest.h>

namespace faultline::analyzer {
namespace {

/// The ranks of each finding, from one report of each rank.
std::vector<Ranks> named_for(const std::vector<Numerics>& numerics) {
  const Manifest manifest{.period = 1s, .hosts = {"host"}, .ranks = std::vector<RankInfo>(numerics.size())};
  JobView view(manifest);
  WrongResults results(view, 2s);
  for (Rank rank = 0; rank < std::ssize(numerics); ++rank) {
    const Report report{.rank = rank, .numerics = numerics[rank]};
    results.observe(report, 1s);
    view.update(report, 1s);
    EXPECT_TRUE(results.find(1s).empty());
  }
  std::vector<Ranks> named;
  for (const Finding& finding : results.find(3s)) named.push_back(finding.ranks);
  return named;
}

Numerics copy(std::uint64_t lineage, std::uint64_t hash, std::uint64_t calls = 5) {
  return {.lineage = lineage, .checksums = {{64, calls, hash}}};
}

using Named = std::vector<Ranks>;

TEST(WrongResults, NameOnlyTheFirstGradientThatIsNotFinite) {
  EXPECT_EQ(named_for({{61, 3}, {60, 9}, {60, 8}, {61, 3}}), Named({{2}}));
  EXPECT_EQ(named_for({{60, 8}, {60, 8}, {60, 8}}), Named(1));
  EXPECT_EQ(named_for({{20, 1}, {}, {60, 8}}), Named({{0}, {2}}));
}

TEST(WrongResults, NameAReplicaThatLeavesAMajority) {
  EXPECT_EQ(named_for({copy(1, 7), copy(1, 8), copy(1, 7), copy(2, 9)}), Named({{1}}));
  EXPECT_EQ(named_for({copy(1, 7), copy(1, 8)}), Named({Ranks{0, 1}}));
}

TEST(WrongResults, LeaveShardsLocalStepsAndUnevenInputsAlone) {
  EXPECT_EQ(named_for({copy(1, 7), copy(2, 8), copy(3, 9)}), Named());
  EXPECT_EQ(named_for({copy(1, 7), copy(1, 8), copy(1, 9)}), Named());
  EXPECT_EQ(named_for({copy(1, 7), copy(1, 7), copy(1, 9, 6)}), Named());
}

}  // namespace
}  // namespace faultline::analyzer
