#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "faultline/core/comm/communicator.hpp"
#include "faultline/core/comm/schedule_index.hpp"
#include "property.hpp"

namespace faultline {
namespace {

using Buffer = std::vector<std::uint32_t>;

/// Runs a schedule on real buffers by its own rule: a message moves once both ends are in its round. Which of the
/// possible messages moves next is left to chance, so a schedule that needs a lucky order fails.
class Execution {
 public:
  Execution(const Schedule& schedule, std::vector<Buffer>& buffers)
      : schedule_(schedule), schedule_index_(schedule), buffers_(buffers), sent_(schedule.connections().size()) {}

  /// False on a deadlock.
  bool run(std::mt19937& random) {
    for (int member = 0; member < schedule_.members(); ++member) {
      const LocalCopy copy = schedule_.local_copy(member);
      deliver({copy.source, copy.destination}, member, member);
    }
    std::vector<int> unfinished(sent_.size());
    std::iota(unfinished.begin(), unfinished.end(), 0);
    for (bool moved = true; moved;) {
      moved = false;
      std::ranges::shuffle(unfinished, random);
      for (const int i : unfinished) moved = try_message(i) || moved;
      std::erase_if(unfinished, [&](int i) { return sent_[i] == schedule_.messages_per_connection(); });
    }
    return unfinished.empty();
  }

  std::uint64_t elements_moved() const { return elements_moved_; }

 private:
  int next_round(int i) const {
    return sent_[i] == schedule_.messages_per_connection() ? kNoRound
                                                           : schedule_.connections()[i].first_round + sent_[i];
  }

  bool try_message(int i) {
    const Connection& connection = schedule_.connections()[i];
    for (const int member : {connection.from, connection.to}) {
      for (const int other : schedule_index_.connections(member, connection.channel)) {
        if (next_round(other) < next_round(i)) return false;
      }
    }
    const Message message = schedule_.message(connection, sent_[i]++);
    deliver(message, connection.from, connection.to);
    elements_moved_ += message.source.count;
    return true;
  }

  void deliver(const Message& message, int from, int to) {
    for (std::uint64_t k = 0; k < message.source.count; ++k) {
      std::uint32_t& target = buffers_[to].at(message.destination + k);
      target = buffers_[from].at(message.source.offset + k) + (message.reduce ? target : 0);
    }
  }

  const Schedule& schedule_;
  ScheduleIndex schedule_index_;
  std::vector<Buffer>& buffers_;
  std::vector<int> sent_;
  std::uint64_t elements_moved_ = 0;
};

/// A communicator of all ranks, with its cluster.
struct World {
  Cluster cluster;
  CommunicatorSettings settings;

  Communicator communicator() const {
    Ranks ranks(cluster.ranks());
    std::iota(ranks.begin(), ranks.end(), 0);
    return {cluster, ranks, settings};
  }
  std::unique_ptr<Schedule> schedule(const Signature& signature) const {
    return signature.op == Op::kSendRecv ? communicator().schedule(signature, 0, cluster.ranks() - 1)
                                         : communicator().schedule(signature, true);
  }
  Method method(Op op, std::uint64_t bytes) const {
    return communicator().method({op, DataType::kFloat32, {bytes}});
  }
};

World world_of(int nodes, int gpus, int nics, const CommunicatorSettings& settings) {
  return {{.pools = {{nodes}}, .gpus_per_node = gpus, .nvlink_domain = gpus, .nic = {.per_node = nics}}, settings};
}

World mixed_world(int first_nodes, int second_nodes, int gpus) {
  World world = world_of(first_nodes, gpus, gpus, {});
  world.cluster.pools.push_back({second_nodes, gpu_preset("mi300x")});
  return world;
}

/// What element `k` of a member's buffer must be afterwards, from the op's definition. Absent where it is free.
std::optional<std::uint32_t> expected(Op op, const std::vector<Buffer>& inputs, int member, std::uint64_t k) {
  const std::uint64_t members = inputs.size();
  const std::uint64_t size = inputs[0].size();
  int owner = 0;
  if (op == Op::kAllGather || op == Op::kReduceScatter) {
    while (Slice{0, size}.part(owner, members).offset + Slice{0, size}.part(owner, members).count <= k) ++owner;
  }
  if (op == Op::kReduceScatter && owner != member) return std::nullopt;
  if (op == Op::kAllGather || op == Op::kBroadcast) return inputs[owner][k];
  if (op == Op::kAllToAll || op == Op::kSendRecv) {
    if (k < size / 2) return inputs[member][k];
    if (op == Op::kSendRecv) return member == 1 ? std::optional(inputs[0][k - size / 2]) : std::nullopt;
    const std::uint64_t part = size / 2 / members;
    return inputs[(k - size / 2) / part][member * part + k % part];
  }
  std::uint32_t sum = 0;
  for (const Buffer& input : inputs) sum += input[k];
  return sum;
}

void prove(const World& world, Op op, std::uint64_t elements) {
  SCOPED_TRACE(testing::Message() << name_of(op) << " of " << elements << " among " << world.cluster.ranks());
  std::mt19937 random(elements);
  const auto schedule = world.schedule({op, DataType::kFloat32, Bytes{4 * elements}});
  std::vector inputs(schedule->members(), Buffer(schedule->buffer_elements()));
  for (Buffer& input : inputs) std::ranges::generate(input, std::ref(random));
  ASSERT_GE(schedule->buffer_elements(), elements);

  std::vector<Buffer> outputs = inputs;
  Execution execution(*schedule, outputs);
  ASSERT_TRUE(execution.run(random));
  for (int member = 0; member < schedule->members(); ++member) {
    for (std::uint64_t k = 0; k < schedule->buffer_elements(); ++k) {
      const std::optional<std::uint32_t> right = expected(op, inputs, member, k);
      if (right && outputs[member][k] != *right) FAIL() << "member " << member << ", element " << k;
    }
  }
  // The simulator prices a connection by this figure alone.
  std::uint64_t declared = 0;
  for (const Connection& connection : schedule->connections()) declared += connection.elements;
  EXPECT_EQ(declared, execution.elements_moved());
}

class EveryOp : public testing::TestWithParam<std::pair<Op, Algorithm>> {};

TEST_P(EveryOp, GivesTheRightBuffersForOddSizesAndRankCounts) {
  const auto [op, algorithm] = GetParam();
  using Shape = std::array<int, 3>;
  for (const auto& [nodes, gpus, nics] : {Shape{1, 1, 1}, Shape{2, 1, 1}, Shape{3, 1, 1}, Shape{7, 1, 1},
                                          Shape{13, 1, 1}, Shape{1, 5, 5}, Shape{3, 3, 2}, Shape{4, 4, 4}}) {
    for (const int channels : {1, 2, 5}) {
      const World world = world_of(nodes, gpus, nics, {.algorithm = algorithm, .channels = channels});
      for (const std::uint64_t elements : {1, 7, 64, 211}) prove(world, op, op == Op::kBarrier ? 1 : elements);
    }
  }
  // Large enough to be cut into chunks.
  prove(world_of(3, 2, 2, {.algorithm = algorithm, .protocol = Protocol::kLl}), op, 200'003);
}

INSTANTIATE_TEST_SUITE_P(
    Schedule, EveryOp,
    testing::Values(std::pair(Op::kAllReduce, Algorithm::kRing), std::pair(Op::kAllReduce, Algorithm::kTree),
                    std::pair(Op::kAllReduce, Algorithm::kNvls), std::pair(Op::kAllGather, Algorithm::kRing),
                    std::pair(Op::kReduceScatter, Algorithm::kRing), std::pair(Op::kBroadcast, Algorithm::kRing),
                    std::pair(Op::kAllToAll, Algorithm::kDirect), std::pair(Op::kSendRecv, Algorithm::kDirect),
                    std::pair(Op::kAllGather, Algorithm::kNvls), std::pair(Op::kReduceScatter, Algorithm::kNvls),
                    std::pair(Op::kAllGather, Algorithm::kPat), std::pair(Op::kReduceScatter, Algorithm::kPat),
                    std::pair(Op::kBarrier, Algorithm::kTree)),
    [](const auto& test) {
      return std::string(name_of(test.param.first)).append("_").append(name_of(test.param.second));
    });

TEST(Schedule, AnyShapeMethodAndSizeGivesTheRightBuffers) {
  EXPECT_TRUE(always([] {
    const int gpus = any_between(1, 5);
    const CommunicatorSettings settings{
        any_one_of(std::array{Algorithm::kRing, Algorithm::kTree, Algorithm::kNvls, Algorithm::kPat}),
        any_one_of(kProtocols), any_between(1, 8)};
    World world = world_of(any_between(1, 5), gpus, any_between(1, gpus), settings);
    if (any_between(0, 3) == 3) world.cluster.pools.push_back({any_between(1, 3), gpu_preset("mi300x")});
    const auto op = static_cast<Op>(any_between<std::size_t>(0, names_of(Op{}).size() - 1));
    prove(world, op, op == Op::kBarrier ? 1 : any_between(1, 300));
    RC_ASSERT(!testing::Test::HasFailure());
  }));
}

TEST(Schedule, NoRankIsAnInnerNodeOfBothTrees) {
  for (int nodes = 2; nodes <= 33; ++nodes) {
    const auto schedule = world_of(nodes, 1, 1, {.algorithm = Algorithm::kTree, .channels = 2})
                              .schedule({Op::kAllReduce, DataType::kFloat32, {1 << 20}});
    std::array<std::multiset<int>, 2> parents;
    for (const Connection& connection : schedule->connections()) {
      if (schedule->message(connection, 0).reduce) parents[connection.channel].insert(connection.to);
    }
    for (const int parent : parents[0]) {
      EXPECT_LE(parents[0].count(parent), 2U);
      EXPECT_FALSE(parents[1].contains(parent)) << nodes << " nodes";
    }
  }
}

TEST(Schedule, RingsUseEveryNicOnceAndStayOnTheirRail) {
  const auto schedule =
      world_of(4, 8, 8, {Algorithm::kRing}).schedule({Op::kAllReduce, DataType::kFloat32, {1 << 30}});
  std::multiset<int> senders;
  for (const Connection& connection : schedule->connections()) {
    if (connection.from / 8 == connection.to / 8) continue;
    EXPECT_EQ(connection.from % 8, connection.to % 8);
    senders.insert(connection.from);
  }
  for (int rank = 0; rank < 32; ++rank) EXPECT_EQ(senders.count(rank), 1U);
}

TEST(Hierarchical, GivesTheRightBuffersForUnequalPools) {
  using Shape = std::array<int, 3>;
  for (const auto& [first, second, gpus] :
       {Shape{1, 1, 1}, Shape{1, 4, 1}, Shape{2, 1, 1}, Shape{5, 3, 1}, Shape{2, 1, 3}}) {
    for (const Op op : {Op::kAllReduce, Op::kAllGather, Op::kReduceScatter}) {
      const World world = mixed_world(first, second, gpus);
      ASSERT_EQ(world.method(op, 1024).algorithm, Algorithm::kHierarchical);
      for (const std::uint64_t elements : {1, 211, 150'001}) prove(world, op, elements);
    }
  }
}

TEST(Hierarchical, CopiesEachBlockAcrossOnceEachWayAndReducesWithinVendors) {
  constexpr std::uint64_t kElements = 1 << 24;
  const auto schedule = mixed_world(2, 1, 4).schedule({Op::kAllReduce, DataType::kFloat32, {4 * kElements}});
  std::uint64_t crossing = 0;
  for (const Connection& connection : schedule->connections()) {
    if ((connection.from < 8) == (connection.to < 8)) continue;
    crossing += connection.elements;
    EXPECT_FALSE(schedule->message(connection, 0).reduce);
  }
  EXPECT_EQ(crossing, 2 * kElements);
  EXPECT_LT(schedule->rounds(), 1.3 * schedule->messages_per_connection());
}

TEST(Tuner, ChoosesBySizeAndTopology) {
  const auto choice = [](const World& world, Op op, std::uint64_t bytes) {
    const Method method = world.method(op, bytes);
    return std::pair(method.algorithm, method.protocol);
  };
  const World many = world_of(64, 1, 1, {});
  EXPECT_EQ(choice(many, Op::kAllReduce, 1024), std::pair(Algorithm::kTree, Protocol::kLl));
  EXPECT_EQ(choice(many, Op::kAllReduce, 4 << 20), std::pair(Algorithm::kTree, Protocol::kLl128));
  EXPECT_EQ(choice(many, Op::kAllReduce, 1 << 30), std::pair(Algorithm::kRing, Protocol::kSimple));
  EXPECT_EQ(choice(many, Op::kAllGather, 4 << 20).first, Algorithm::kPat);
  EXPECT_EQ(choice(many, Op::kAllGather, 1 << 30).first, Algorithm::kRing);
  EXPECT_EQ(choice(world_of(8, 8, 8, {}), Op::kAllGather, 4 << 20).first, Algorithm::kRing);
  World node = world_of(1, 8, 8, {});
  EXPECT_EQ(choice(node, Op::kAllReduce, 1 << 30), std::pair(Algorithm::kNvls, Protocol::kSimple));
  EXPECT_EQ(choice(node, Op::kAllGather, 1 << 30), std::pair(Algorithm::kRing, Protocol::kSimple));
  node.settings.protocol = Protocol::kLl;
  EXPECT_EQ(choice(node, Op::kAllReduce, 1 << 30), std::pair(Algorithm::kRing, Protocol::kLl));
  node = {{.pools = {{1, gpu_preset("a100")}}}};
  EXPECT_EQ(choice(node, Op::kAllReduce, 1 << 30), std::pair(Algorithm::kRing, Protocol::kSimple));
}

}  // namespace
}  // namespace faultline
