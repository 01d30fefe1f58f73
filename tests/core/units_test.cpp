#include "faultline/core/units.hpp"

#include <gmock/gmock.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"
#include "faultline/core/ranks.hpp"

namespace faultline {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Units, ReadsTimesAsPeopleTypeThem) {
  for (const char* text : {"90min", "1h30m", "1.5 h", "5_400s", "1h 30 min", "5.4e3s", "90 Minutes"}) {
    EXPECT_EQ(parse_duration(text), 90min) << text;
  }
  EXPECT_EQ(parse_duration("0.05 s"), 50ms);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Units, TellsBitsFromBytesAndBinaryFromDecimal) {
  for (const char* text : {"400Gbps", "400 Gb/s", "50GB/s", "50GBps", "400gbps", "400Gbit/s", "0.4Tbps"}) {
    EXPECT_EQ(parse_bandwidth(text).bytes_per_second, 50e9) << text;
  }
  EXPECT_EQ(parse_bytes("4MiB").count, 4U << 20);
  EXPECT_EQ(parse_bytes("4 MB").count, 4'000'000U);
}

TEST(Units, RefusesWhatIsAmbiguousAndSaysWhy) {
  const auto refuses = [](auto parse, const char* text, const char* cause) {
    EXPECT_THAT([&] { parse(text); }, ThrowsMessage<InputError>(HasSubstr(cause))) << text;
  };
  refuses(parse_duration, "30", "no unit");
  refuses(parse_duration, "-3s", "negative");
  refuses(parse_duration, "nan s", "finite");
  refuses(parse_duration, "1,5s", "comma");
  refuses(parse_duration, "1e300s", "ten years");
  refuses(parse_bytes, "4M", "unknown unit");
  refuses(parse_bytes, "4Mb", "bits");
  refuses(parse_bandwidth, "400gb", "bits or bytes");
  refuses(parse_bandwidth, "400gb/s", "bits or bytes");
  refuses(parse_percentage, "0.01", "no unit");
  refuses(parse_number, "4 096", "space");
}

TEST(Units, PrintedValuesReadBackTheSame) {
  for (const Duration time : {Duration{1}, Duration{1500us}, Duration{90min}, Duration{48h}}) {
    EXPECT_EQ(parse_duration(to_string(time)), time);
  }
  for (const Bytes size : {Bytes{1}, Bytes{1025}, Bytes{3ULL << 31}})
    EXPECT_EQ(parse_bytes(to_string(size)), size);
  EXPECT_EQ(to_string(Bandwidth{50e9}), "400Gbps");
}

TEST(Names, SuggestsOnlyWhatIsNear) {
  constexpr auto kChoices = name_list("nodes", "gpus_per_node", "nic");
  EXPECT_EQ(suggest("ndoes", kChoices), "did you mean 'nodes'?");
  EXPECT_EQ(suggest("gpu_per_node", kChoices), "did you mean 'gpus_per_node'?");
  EXPECT_EQ(suggest("colour", kChoices), "use one of: nodes, gpus_per_node, nic");
}

TEST(Ranks, DescribesRunsAndCutsLongLists) {
  EXPECT_EQ(describe_ranks(Ranks{5}), "rank 5");
  EXPECT_EQ(describe_ranks(Ranks{0, 1, 2, 3, 8, 9}), "ranks 0-3, 8, 9");
  EXPECT_EQ(describe_ranks(Ranks{0, 8, 16, 24, 32, 40, 48}), "ranks 0, 8, 16, 24, 32, 40, ... (7 in all)");
}

}  // namespace
}  // namespace faultline
