#include <fmt/core.h>

#include "faultline/experiment/scenario/sections.hpp"

namespace faultline {
namespace {

Gpu read_gpu(const Field& field) {
  if (!field) return Cluster{}.gpu;
  if (!field.is_map()) return field.parsed(gpu_preset);
  field.allow_keys(name_list("preset", "tflops", "efficiency", "nvlink_bandwidth", "nvlink_latency"));
  Gpu gpu = field["preset"].parsed(gpu_preset);
  if (const Field tflops = field["tflops"]) gpu.tflops = tflops.number(0.001, 1e6);
  if (const Field efficiency = field["efficiency"]) {
    gpu.efficiency = efficiency.percentage(1);
    if (gpu.efficiency < 0.01) efficiency.fail("use at least 1%");
  }
  if (const Field bandwidth = field["nvlink_bandwidth"]) gpu.nvlink_bandwidth = bandwidth.bandwidth();
  if (const Field latency = field["nvlink_latency"]) gpu.nvlink_latency = latency.time(10ns);
  return gpu;
}

Nic read_nic(const Field& field, int gpus_per_node) {
  field.allow_keys(name_list("per_node", "bandwidth", "latency"));
  Nic nic{.per_node = field["per_node"].integer(1, kMostRanks, gpus_per_node)};
  if (nic.per_node > gpus_per_node) {
    field["per_node"].fail(
        fmt::format("{} NICs for {} GPUs, but a GPU uses one NIC; write per_node: {} and give the sum "
                    "of each GPU's NICs as the bandwidth",
                    nic.per_node, gpus_per_node, gpus_per_node));
  }
  if (const Field bandwidth = field["bandwidth"]) nic.bandwidth = bandwidth.bandwidth();
  if (const Field latency = field["latency"]) nic.latency = latency.time(10ns);
  return nic;
}

Fabric read_fabric(const Field& field) {
  field.allow_keys(name_list("kind", "nodes_per_leaf", "oversubscription", "spine_latency"));
  Fabric fabric;
  if (const Field kind = field["kind"]) fabric.kind = kind.choice<FabricKind>();
  fabric.nodes_per_leaf = field["nodes_per_leaf"].integer(1, kMostRanks, fabric.nodes_per_leaf);
  if (const Field oversubscription = field["oversubscription"])
    fabric.oversubscription = oversubscription.number(1, 1000);
  if (const Field latency = field["spine_latency"]) fabric.spine_latency = latency.time();
  return fabric;
}

}  // namespace

Cluster read_cluster(const Field& field) {
  if (!field) field.fail("a scenario needs a cluster, such as {nodes: 4, gpus_per_node: 8, gpu: h100}");
  field.allow_keys(name_list("nodes", "gpus_per_node", "gpu", "nvlink_domain", "nic", "fabric", "power_headroom",
                             "pools", "cross_vendor"));
  for (const char* key : {"pools", "cross_vendor"}) field[key].refuse_if_present("mixed-vendor clusters");

  Cluster cluster;
  cluster.nodes = field["nodes"].integer(1, kMostRanks);
  cluster.gpus_per_node = field["gpus_per_node"].integer(1, 1024, cluster.gpus_per_node);
  if (cluster.ranks() > kMostRanks) {
    field["nodes"].fail(fmt::format("the cluster has {} GPUs, and the limit is {}", cluster.ranks(), kMostRanks));
  }
  cluster.gpu = read_gpu(field["gpu"]);
  cluster.nvlink_domain = field["nvlink_domain"].integer(1, kMostRanks, cluster.gpus_per_node);
  if (cluster.nvlink_domain % cluster.gpus_per_node != 0 && cluster.gpus_per_node % cluster.nvlink_domain != 0) {
    field["nvlink_domain"].fail(
        fmt::format("a domain of {} GPUs is neither whole nodes of {} nor an even part of one",
                    cluster.nvlink_domain, cluster.gpus_per_node));
  }
  cluster.nic = read_nic(field["nic"], cluster.gpus_per_node);
  cluster.fabric = read_fabric(field["fabric"]);
  if (const Field headroom = field["power_headroom"]) cluster.power_headroom = headroom.percentage(1);
  return cluster;
}

Ranks read_ranks(const Field& field, const Cluster& cluster) {
  std::vector<Rank> ranks;
  for (const Field& entry : field.is_list() ? field.entries() : std::vector{field}) {
    if (entry.parsed(parse_number) >= cluster.ranks()) {
      entry.fail(fmt::format("rank {} is outside the job, which has {} ranks; use 0 to {}", entry.text(),
                             cluster.ranks(), cluster.ranks() - 1));
    }
    ranks.push_back(entry.integer(0, cluster.ranks() - 1));
  }
  return sorted_set(std::move(ranks));
}

}  // namespace faultline
