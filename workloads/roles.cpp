#include "faultline/workloads/roles.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>

namespace faultline {
namespace {

/// At least one unit each, and the others so that the last to finish does so soonest. Ties go to the earlier part.
/// The last part begins with `head_start` units of other work.
std::vector<int> apportion(int units, const std::vector<double>& speeds, double head_start = 0) {
  const double total = std::accumulate(speeds.begin(), speeds.end(), 0.0);
  const auto parts = static_cast<int>(speeds.size());
  std::vector<int> shares;
  using Offer = std::pair<double, int>;  // when a part would finish with one more
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  int left = units;
  const auto other_work = [&](int part) { return part + 1 == parts ? head_start : 0; };
  for (int part = 0; part < parts; ++part) {
    shares.push_back(std::max(static_cast<int>((units - parts) * speeds[part] / total - other_work(part)), 1));
    left -= shares.back();
    offers.emplace((shares.back() + 1 + other_work(part)) / speeds[part], part);
  }
  for (; left > 0; --left) {
    const int part = offers.top().second;
    offers.pop();
    offers.emplace((++shares[part] + 1 + other_work(part)) / speeds[part], part);
  }
  return shares;
}

struct Shares {
  std::vector<int> layers;         ///< by stage
  std::vector<int> micro_batches;  ///< by replica
};

Shares shares_of(const Workload& workload, const Training& training, const Cluster& cluster) {
  const Layout& layout = workload.layout;
  // Of one replica's part of one stage, which goes at the pace of its slowest GPU.
  std::vector<std::vector<double>> speeds(layout.pp, std::vector(layout.dp, HUGE_VAL));
  for (Rank rank = 0; rank < layout.ranks(); ++rank) {
    double& speed = speeds[layout.stage_of(rank)][layout.replica_of(rank)];
    speed = std::min(speed, cluster.gpu_of(rank).tflops * cluster.gpu_of(rank).efficiency);
  }
  const bool by_speed = can_share_batch_by_speed(workload);
  std::vector<double> stage_speeds;
  stage_speeds.reserve(speeds.size());
  for (const std::vector<double>& stage : speeds)
    stage_speeds.push_back(by_speed ? std::accumulate(stage.begin(), stage.end(), 0.0) : std::ranges::min(stage));
  const Model& model = training.model;
  const double output_flops = 2 * model.embedding_parameters();
  const double output_in_layers =
      output_flops * model.layers / (model.forward_flops(training.sequence_length) - output_flops);
  const bool is_by_cost = training.framework.balances_stages && training.virtual_stages == 1;
  Shares shares{.layers = apportion(model.layers, stage_speeds, is_by_cost ? output_in_layers : 0)};

  std::vector<double> replica_speeds(layout.dp, by_speed ? HUGE_VAL : 1);
  for (int stage = 0; by_speed && stage < layout.pp; ++stage) {
    for (int replica = 0; replica < layout.dp; ++replica)
      replica_speeds[replica] = std::min(replica_speeds[replica], speeds[stage][replica] / shares.layers[stage]);
  }
  shares.micro_batches = apportion(training.global_batch / training.micro_batch, replica_speeds);
  return shares;
}

}  // namespace

bool can_share_batch_by_speed(const Workload& workload) {
  return workload.training && workload.training->zero <= 1 && workload.layout.ep == 1 &&
         !workload.layout.is_hybrid();
}

Roles assign_roles(const Workload& workload, const Cluster& cluster, const Survivors& survivors) {
  const Layout& layout = workload.layout;
  const Shares shares = workload.training ? shares_of(workload, *workload.training, cluster) : Shares{};
  Roles assigned;
  std::map<std::tuple<int, int, int, int, double>, int> numbers;
  for (Rank rank = 0; rank < layout.ranks(); ++rank) {
    const int replica = layout.replica_of(rank);
    Role role{.pool = cluster.pool_of(rank),
              .first_rank = rank,
              .degree = survivors.degree(rank),
              .sync_degree = survivors.sync_degree(layout.stage_of(rank)),
              .compute_scale = layout.tp / (survivors.degree(rank) * survivors.speedup(rank))};
    if (workload.training) {
      role.stage = layout.stage_of(rank);
      role.layers = shares.layers[role.stage];
      role.micro_batches = shares.micro_batches[replica];
    }
    // A smaller batch is fewer micro-batches where that can be, and otherwise shorter ones.
    if (can_share_batch_by_speed(workload) && role.micro_batches > 1) {
      role.micro_batches = survivors.micro_batches_of(replica, role.micro_batches);
    } else {
      role.compute_scale *= survivors.pace_of(replica);
    }
    const int stage = survivors.losses().gpus.empty() ? role.stage : layout.stage_of(rank);
    const auto [entry, is_new] = numbers.try_emplace(
        {stage, role.pool, role.micro_batches, role.degree, role.compute_scale}, static_cast<int>(numbers.size()));
    if (is_new) assigned.roles.emplace_back(role).layers_by_stage = shares.layers;
    assigned.by_rank.push_back(entry->second);
  }
  return assigned;
}

}  // namespace faultline
