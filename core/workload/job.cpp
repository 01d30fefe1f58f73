#include "faultline/core/workload/job.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/workload/memory.hpp"
#include "faultline/core/workload/resharding.hpp"

namespace faultline {

Job::Job(Cluster cluster, Workload workload, const CommunicatorSettings& settings, std::uint64_t seed,
         Losses losses)
    : cluster_(std::move(cluster)),
      workload_(std::move(workload)),
      settings_(settings),
      seed_(seed),
      remains_(workload_, std::move(losses)),
      members_(
          those_of(workload_.layout.group_of(0, Group::kWorld), [&](Rank rank) { return remains_.has(rank); })),
      noise_(workload_, seed) {
  ensure(ranks() == cluster_.ranks(), "the layout fills the cluster");
  roles_ = assign_roles(workload_, cluster_, remains_);
  for (const Role& role : roles_.roles) {
    Program& program = programs_.emplace_back(write_program(role));
    if (!remains_.losses().gpus.empty()) program = with_nonuniform_tp(program, role, workload_.layout.tp);
    if (workload_.process_groups == ProcessGroups::kLegacy) program = with_legacy_groups(program);
  }

  std::array<bool, kGroupKinds> used{};
  for (const Program& program : programs_) {
    if (program.empty()) throw InputError("the step takes no time; add a compute op, or a call in a larger group");
    for (const Instruction& instruction : program) {
      if (const auto call = call_in(instruction)) used[static_cast<std::size_t>(call->group)] = true;
    }
  }
  for (const Group group : {Group::kWorld, Group::kTp, Group::kDp})
    used[static_cast<std::size_t>(group)] |= workload_.train_steps > 0;
  communicator_ids_.resize(ranks());
  for (auto& ids : communicator_ids_) ids.fill(kNoCommunicator);
  for (std::size_t group = 0; group < kGroupKinds; ++group) {
    if (used[group]) make_communicators(static_cast<Group>(group));
  }
}

Program Job::write_program(const Role& role) const {
  const Layout& layout = workload_.layout;
  if (!workload_.training) return spelled_out_program(workload_.step, layout);
  const Stage stage{*workload_.training, layout, role};
  const Communicator tensor_group(cluster_, layout.group_of(role.first_rank, Group::kTp), settings_);
  const Duration all_reduce = layout.tp > 1 ? from_seconds(tensor_group.cost(stage.activations()).seconds()) : 0s;
  return transformer_program(stage, cluster_.pools[role.pool].gpu, all_reduce);
}

std::vector<std::string> Job::warnings() const {
  if (!workload_.training) return {};
  std::vector<std::string> warnings;
  const auto need_of = [&](const Role& role) {
    return memory_need({*workload_.training, workload_.layout, role});
  };
  const auto memory_of = [&](const Role& role) {
    return static_cast<double>(cluster_.pools[role.pool].gpu.memory.count);
  };
  const Role fullest = std::ranges::max(roles_.roles, {},
                                        [&](const Role& role) { return need_of(role).total() / memory_of(role); });
  if (const MemoryNeed need = need_of(fullest); need.total() > memory_of(fullest)) {
    constexpr double kGibibyte = 1 << 30;
    warnings.push_back(fmt::format(
        "this layout cannot fit in GPU memory: rank {} needs at least {:.0f} GiB (weights {:.0f}, gradients "
        "{:.0f}, "
        "optimizer {:.0f}, activations {:.0f}) and has {:.0f}; raise tp, pp or zero, or set recompute: full",
        fullest.first_rank, need.total() / kGibibyte, need.weights / kGibibyte, need.gradients / kGibibyte,
        need.optimizer / kGibibyte, need.activations / kGibibyte, memory_of(fullest) / kGibibyte));
  }
  if (cluster_.pools.size() > 1 && workload_.layout.dp > 1 && !can_share_batch_by_speed(workload_)) {
    warnings.emplace_back(
        "with ep or zero 2 and 3, replicas meet in every micro-batch, so they get equal shares whatever their "
        "speed");
  }
  return warnings;
}

void Job::make_communicators(Group group) {
  for (Rank rank = 0; rank < ranks(); ++rank) {
    if (communicator_of(rank, group) != kNoCommunicator) continue;
    Ranks members = remains_.group_of(rank, group);
    if (members.size() < 2) continue;
    const int id = static_cast<int>(communicators_.size());
    communicators_.emplace_back(cluster_, std::move(members), settings_);
    groups_.push_back(group);
    for (const Rank member : communicators_.back().ranks()) {
      communicator_ids_[member][static_cast<std::size_t>(group)] = id;
    }
  }
}

Call Job::call_of(Rank rank, const Exchange& exchange) const {
  if (communicator_of(rank, exchange.group) == kNoCommunicator) return {exchange.signature};
  const Communicator& communicator = communicators_[communicator_of(rank, exchange.group)];
  const int member = communicator.member_of(rank);
  const int size = communicator.size();
  const auto peer = [&](int offset) {
    return offset == 0 ? kNoRank : communicator.ranks()[(member + offset + size) % size];
  };
  return {exchange.signature, peer(exchange.send_offset), peer(exchange.receive_offset)};
}

Manifest Job::manifest(Duration period) const {
  Manifest manifest{.period = period,
                    .oversubscription = cluster_.fabric.oversubscription,
                    .hashes_routes = cluster_.fabric.routing == Routing::kEcmp,
                    .port_speeds = {cluster_.nic.bandwidth.bytes_per_second,
                                    topology_of(cluster_, workload_.layout.group_of(0, Group::kWorld))
                                        .gpu.nvlink_bandwidth.bytes_per_second}};
  for (int node = 0; node < cluster_.nodes(); ++node) {
    manifest.hosts.push_back(fmt::format("node{}", node));
    if (cluster_.pools.size() > 1)
      manifest.nvlink_speeds.push_back(
          cluster_.gpu_of(node * cluster_.gpus_per_node).nvlink_bandwidth.bytes_per_second);
  }
  // Ranks with one program make different calls if they are in different kinds of group.
  std::map<std::pair<int, unsigned>, int> roles;
  for (Rank rank = 0; rank < ranks(); ++rank) {
    unsigned groups = remains_.has(rank) ? 1 : 0;
    for (const int id : communicator_ids_[rank]) groups = groups << 1 | (id == kNoCommunicator ? 0 : 1);
    manifest.ranks.push_back(
        {.host = cluster_.node_of(rank),
         .gpu = rank % cluster_.gpus_per_node,
         .nic = cluster_.nic_of(rank),
         .leaf = cluster_.leaf_of(rank),
         .role = roles.try_emplace({role_of(rank), groups}, static_cast<int>(roles.size())).first->second});
  }
  for (std::size_t id = 0; id < communicators_.size(); ++id) {
    const Ranks& members = communicators_[id].ranks();
    const auto in_first_replica = [&](Rank rank) {
      return workload_.layout.replica_of(rank) == workload_.layout.replica_of(members.front());
    };

    manifest.communicators.push_back(
        {label_of(groups_[id]), members, std::ranges::all_of(members, in_first_replica)});
  }
  return manifest;
}

}  // namespace faultline
