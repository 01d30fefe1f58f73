#include "faultline/core/workload/job.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"

namespace faultline {

Job::Job(Cluster cluster, Workload workload, const CommunicatorSettings& settings, std::uint64_t seed)
    : cluster_(std::move(cluster)), workload_(std::move(workload)), noise_(workload_, seed) {
  const Layout& layout = workload_.layout;
  ensure(layout.ranks() == cluster_.ranks(), "the layout fills the cluster");
  if (workload_.training) {
    for (int stage = 0; stage < layout.pp; ++stage) {
      programs_.push_back(transformer_program(*workload_.training, layout, cluster_.gpu, stage));
    }
  } else {
    programs_.push_back(spelled_out_program(workload_.step, layout));
  }

  std::array<bool, kGroupKinds> used{};
  for (const Program& program : programs_) {
    if (program.empty()) throw InputError("the step takes no time; add a compute op, or a call in a larger group");
    for (const Instruction& instruction : program) {
      if (const auto call = call_in(instruction)) used[static_cast<std::size_t>(call->group)] = true;
    }
  }
  communicator_ids_.resize(ranks());
  for (auto& ids : communicator_ids_) ids.fill(kNoCommunicator);
  for (std::size_t group = 0; group < kGroupKinds; ++group) {
    if (used[group]) make_communicators(static_cast<Group>(group), settings);
  }
}

void Job::make_communicators(Group group, const CommunicatorSettings& settings) {
  for (Rank rank = 0; rank < ranks(); ++rank) {
    if (communicator_of(rank, group) != kNoCommunicator) continue;
    const int id = static_cast<int>(communicators_.size());
    communicators_.emplace_back(cluster_, workload_.layout.group_of(rank, group), settings);
    groups_.push_back(group);
    for (const Rank member : communicators_.back().ranks()) {
      communicator_ids_[member][static_cast<std::size_t>(group)] = id;
    }
  }
}

Call Job::call_of(Rank rank, const Exchange& exchange) const {
  const Communicator& communicator = communicators_[communicator_of(rank, exchange.group)];
  const int member = communicator.member_of(rank);
  const int size = communicator.size();
  const auto peer = [&](int offset) {
    return offset == 0 ? kNoRank : communicator.ranks()[(member + offset + size) % size];
  };
  return {exchange.signature, peer(exchange.send_offset), peer(exchange.receive_offset)};
}

Manifest Job::manifest(Duration report_period) const {
  Manifest manifest{
      .period = report_period,
      .oversubscription = cluster_.fabric.oversubscription,
      .port_speeds = {cluster_.nic.bandwidth.bytes_per_second, cluster_.gpu.nvlink_bandwidth.bytes_per_second}};
  for (int node = 0; node < cluster_.nodes; ++node) manifest.hosts.push_back(fmt::format("node{}", node));
  for (Rank rank = 0; rank < ranks(); ++rank) {
    manifest.ranks.push_back({.host = cluster_.node_of(rank),
                              .gpu = rank % cluster_.gpus_per_node,
                              .nic = cluster_.nic_of(rank),
                              .leaf = cluster_.leaf_of(rank),
                              .role = role_of(rank)});
  }
  for (std::size_t id = 0; id < communicators_.size(); ++id) {
    const Ranks& members = communicators_[id].ranks();
    const auto in_first_replica = [&](Rank rank) {
      return workload_.layout.replica_of(rank) == workload_.layout.replica_of(members.front());
    };
    manifest.communicators.push_back(
        {std::string(name_of(groups_[id])), members, std::ranges::all_of(members, in_first_replica)});
  }
  return manifest;
}

}  // namespace faultline
