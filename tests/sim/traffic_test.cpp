#include "faultline/sim/traffic.hpp"

#include <deque>

#include <gtest/gtest.h>

namespace faultline::sim {
namespace {

/// One op wants all of `links` NICs for 100 ms. From 10 ms on, every 10 us, a send wants the next of them for 2
/// ms. Another round of sends begins just after the first send has ended.
class Crowd : public testing::TestWithParam<int> {};

TEST_P(Crowd, AWideOpAndEachSendGetHalfOfTheirLink) {
  const int links = GetParam();
  const Network network({.pools = {{links}}, .gpus_per_node = 1, .nvlink_domain = 1, .nic = {.per_node = 1}});
  TimerQueue timers;
  Traffic traffic(network, timers);
  const auto load_on = [&](Rank rank, Duration time) {
    const LinkId link = network.port_links(rank, Transport::kNic)[0];
    return Load{
        .link = link, .bytes = network.capacity(link).bytes_per_second * to_seconds(time), .connections = 1};
  };

  std::vector<Load> everywhere(links);
  std::vector<std::vector<Load>> sent(links);
  constexpr Duration kSecondRound = 4205us;
  std::vector<Duration> stays;
  std::deque<Transfer> sends;
  std::deque<Timer> starts;
  for (Rank rank = 0; rank < links; ++rank) {
    everywhere[rank] = load_on(rank, 100ms);
    sent[rank] = {load_on(rank, 2ms)};
    for (const Duration round : {Duration{}, kSecondRound}) {
      const Duration start = 10ms + round + rank * 10us;
      Transfer& send = sends.emplace_back(traffic, [&, start] { stays.push_back(timers.now() - start); });
      starts.emplace_back(timers, [&send, &loads = sent[rank]] { send.start(loads, 2ms, 1); }).set(start);
    }
  }
  Duration end{};
  Transfer wide(traffic, [&] { end = timers.now(); });
  wide.start(everywhere, 100ms, 1);
  while (timers.next() < 1s) timers.ring_next();

  EXPECT_EQ(stays.size(), 2U * links);
  for (const Duration stay : stays) EXPECT_NEAR(to_seconds(stay), 0.004, 1e-7);
  const Duration one_round = (links - 1) * 10us + 4ms;
  const Duration at_half_speed = one_round + std::min(one_round, kSecondRound);
  EXPECT_NEAR(to_seconds(end), to_seconds(100ms + at_half_speed / 2), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(Traffic, Crowd, testing::Values(20, 900));

}  // namespace
}  // namespace faultline::sim
