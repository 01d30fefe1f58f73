#include <fmt/core.h>

#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostPools = 64;
constexpr const char* kPresets = "the preset's";

ValueType<Duration> latency() { return type::time(10ns); }
ValueType<double> efficiency() { return type::percentage(1, 0.01); }

ValueType<Gpu> gpu_preset_type() {
  static const std::vector<Gpu> kGpus = gpu_presets();
  return {[](const Field& field) { return field.parsed(gpu_preset); },
          [](const Gpu& gpu) { return Json(gpu.preset); },
          [] {
            Form form{Form::Kind::kChoice};
            for (const Gpu& gpu : kGpus) form.choices.push_back(gpu.preset);
            return form;
          }};
}

void declare_gpu(Keys& keys, Gpu& gpu) {
  keys.add("preset", gpu, gpu_preset_type(), "The GPU whose figures the other keys change").required();
  const auto add = [&](std::string_view name, auto& figure, const auto& of_type, std::string_view help) {
    keys.add(name, figure, of_type, help).by_default(kPresets);
  };
  add("vendor", gpu.vendor, type::choice<Vendor>(), "GPUs of one vendor share a collective library");
  add("tflops", gpu.tflops, type::number(0.001, 1e6), "The dense BF16 peak");
  add("efficiency", gpu.efficiency, efficiency(),
      "The share of that peak which a typical transformer layer reaches");
  add("fp8_speedup", gpu.fp8_speedup, type::number(0, 100), "The FP8 peak over BF16's; 0 if there is none");
  add("fp4_speedup", gpu.fp4_speedup, type::number(0, 100), "The same for FP4");
  add("memory", gpu.memory, type::size({1}), "Its capacity");
  add("memory_bandwidth", gpu.memory_bandwidth, type::rate(), "Of that memory");
  add("pcie_bandwidth", gpu.pcie_bandwidth, type::rate(), "Usable, in each direction");
  add("nvlink_bandwidth", gpu.nvlink_bandwidth, type::rate(),
      "What a ring gets of the NVLink port, in each direction");
  add("nvlink_latency", gpu.nvlink_latency, latency(), "Of one hop");
  add("launch_latency", gpu.launch_latency, latency(), "Of an op's start");
  add("relay_efficiency", gpu.relay_efficiency, efficiency(),
      "Of the NVLink port, in an op that crosses the network");
  add("nvls_efficiency", gpu.nvls_efficiency, type::percentage(1),
      "Of the NVLink port, when the switch reduces. 0% turns NVLS off");
  add("ll_bandwidth", gpu.ll_bandwidth, type::rate(),
      "The most that NCCL's LL protocol moves in an NVLink domain");
}

std::array<Key*, 2> declare_pool(Keys& keys, Pool& pool) {
  return {&keys.add("nodes", pool.nodes, type::count(1, kMostRanks),
                    "How many machines. Rank r has GPU r, counted node by node")
               .required(),
          &keys.add("gpu", pool.gpu, type::referred_to("gpu", gpu_type()),
                    "A preset, or a map with the figures to change")
               .by_default("`h100`")};
}

void check_pools(const Field& field, const std::vector<Pool>& pools) {
  if (pools.empty()) field.fail("list at least one pool, such as {nodes: 2, gpu: h100}");
  if (pools.size() > kMostPools) field.fail(fmt::format("use at most {} pools", kMostPools));
  for (std::size_t i = 2; i < pools.size(); ++i) {
    if (pools[i].gpu.vendor == pools.front().gpu.vendor && pools[i - 1].gpu.vendor != pools[i].gpu.vendor)
      field.entries()[i].fail("list the pools of one vendor next to each other");
  }
}

void check_domains(const Field& field, const Cluster& cluster) {
  if (cluster.nvlink_domain % cluster.gpus_per_node != 0 && cluster.gpus_per_node % cluster.nvlink_domain != 0) {
    field.fail(fmt::format("a domain of {} GPUs is neither whole nodes of {} nor an even part of one",
                           cluster.nvlink_domain, cluster.gpus_per_node));
  }
  for (std::size_t i = 0; i + 1 < cluster.pools.size(); ++i) {
    if (cluster.pools[i].nodes * cluster.gpus_per_node % cluster.nvlink_domain != 0)
      field.fail(fmt::format("a domain would span pools {} and {}; give each pool whole domains", i, i + 1));
  }
}

/// The model knows only the GPUs that the job uses, so a domain with spares in it is simply a smaller one.
void declare_domains(Keys& keys, Cluster& cluster) {
  int& whole = keys.local(cluster.nvlink_domain + cluster.spare_gpus_per_domain);
  keys.add("nvlink_domain", whole, type::count(1, kMostRanks),
           "How many GPUs reach each other over NVLink; 72 for NVL72")
      .by_default("one node", [&] { whole = cluster.gpus_per_node; })
      .then([&](const Field& field) {
        cluster.nvlink_domain = whole;
        check_domains(field, cluster);
      });
  keys.add("used_per_domain", cluster.nvlink_domain, type::count(1, kMostRanks),
           "How many of those the job uses, so that its groups line up with the racks. The rest are spares, and "
           "are "
           "not among the nodes")
      .by_default("all")
      .written_if([&] { return cluster.spare_gpus_per_domain > 0; })
      .then([&](const Field& field) {
        cluster.spare_gpus_per_domain = whole - cluster.nvlink_domain;
        if (cluster.spare_gpus_per_domain < 0)
          field.fail(fmt::format("a domain has {} GPUs; use at most that, or set nvlink_domain", whole));
        if (cluster.spare_gpus_per_domain % cluster.gpus_per_node != 0)
          field.fail(fmt::format("use whole nodes of {} GPUs", cluster.gpus_per_node));
        check_domains(field, cluster);
      });
}

/// Other jobs fill the rest of each leaf switch. So all traffic between nodes crosses the spine, and a node gets
/// only its own share of the uplinks: that is a fabric with one node on each leaf.
void declare_placement(Keys& keys, Cluster& cluster) {
  const auto placement = type::converted<bool>(
      type::index_among({"packed", "scattered"}, "placement"), [](std::size_t index) { return index == 1; },
      [](bool is_scattered) -> std::size_t { return is_scattered ? 1 : 0; });
  keys.add("placement", cluster.is_scattered, placement,
           "With scattered, the job's nodes lie anywhere in a larger cluster, whose other jobs load the spine")
      .then([&](const Field&) {
        if (cluster.is_scattered) cluster.fabric.nodes_per_leaf = 1;
      });
}

void declare_nic(Keys& keys, Cluster& cluster) {
  Nic& nic = cluster.nic;
  keys.add("per_node", nic.per_node, type::count(1, kMostRanks),
           "With fewer than GPUs, neighbouring GPUs share one. With more, a GPU's NICs add up as far as its PCIe "
           "link allows")
      .by_default("one for each GPU", [&] { nic.per_node = cluster.gpus_per_node; });
  keys.add("bandwidth", nic.bandwidth, type::line_rate(), "The line rate");
  keys.add("latency", nic.latency, latency(), "Of a small message between two NICs of one leaf switch");
  keys.add("efficiency", nic.efficiency, efficiency(), "The share of the line rate that a ring reaches");
  keys.add("send_efficiency", nic.send_efficiency, efficiency(), "The same for sends and all-to-alls");
  keys.add("peer_bandwidth", nic.peer_bandwidth, type::rate(),
           "The most that one send gets, as NCCL gives it only two channels");
  keys.add_map("step_time", [&](Keys& times) {
    for (const Protocol protocol : kProtocols)
      times.add(name_of(protocol), nic.step_time[static_cast<std::size_t>(protocol)], type::time(),
                "The least time between a ring's steps with this protocol");
  });
  keys.add("send_time", nic.send_time, type::time(), "The least time between an all-to-all's sends");
  keys.add("handshake", nic.handshake, type::time(), "Added to a ring's step whose message has 16 KiB or more");
  keys.add("ll128", nic.allows_ll128, type::flag(), "Whether NCCL allows LL128 across the network");
  keys.add("tuner_overhead", nic.tuner_overhead, type::time(),
           "NCCL_NET_OVERHEAD, which steers its choice of algorithm");
  keys.finally([&](const Field&) {
    if (nic.per_node <= cluster.gpus_per_node) return;
    const double single = nic.bandwidth.bytes_per_second;
    const double pcie = cluster.pools.front().gpu.pcie_bandwidth.bytes_per_second;
    nic.bandwidth = {std::min(single * nic.per_node / cluster.gpus_per_node, std::max(single, pcie))};
    nic.per_node = cluster.gpus_per_node;
  });
}

void declare_fabric(Keys& keys, Fabric& fabric) {
  keys.add("kind", fabric.kind, type::choice<FabricKind>(),
           "With rails, NIC i of each node is on a leaf switch of rail i. In a fat tree, all of a node's NICs are "
           "on one leaf");
  keys.add("nodes_per_leaf", fabric.nodes_per_leaf, type::count(1, kMostRanks),
           "How many nodes a leaf switch serves");
  keys.add("oversubscription", fabric.oversubscription, type::ratio(1, 1000),
           "A leaf's bandwidth towards its nodes over that towards the spine");
  keys.add("spine_latency", fabric.spine_latency, type::time(), "Added when a message changes leaf");
  keys.add("routing", fabric.routing, type::choice<Routing>(),
           "With ecmp, flows can collide on a link to the spine");
}

void declare_host(Keys& keys, Host& host) {
  keys.add("socket_bandwidth", host.socket_bandwidth, type::rate(),
           "Of one rank's TCP stream, when data is staged through hosts");
  keys.add("reduce_bandwidth", host.reduce_bandwidth, type::rate(), "Of one core that sums such data");
  keys.add("latency", host.latency, latency(), "Added to an op that is staged");
}

}  // namespace

ValueType<Gpu> gpu_type() {
  const ValueType<Gpu> preset = gpu_preset_type();
  const ValueType<Gpu> figures = type::map_of<Gpu>(declare_gpu);
  return {[=](const Field& field) { return (field.is_map() ? figures : preset).read(field); }, figures.write,
          [=] {
            return type::any_of({preset.form(), figures.form()});
          }};
}

void declare_cluster(Keys& keys, Cluster& cluster) {
  bool& has_pools = keys.local(cluster.pools.size() > 1);
  keys.first([&](const Field& field) {
    if (!field) field.fail("a scenario needs a cluster, such as {nodes: 4, gpus_per_node: 8, gpu: h100}");
    has_pools = static_cast<bool>(field["pools"]);
  });
  Pool& only_pool = keys.local(cluster.pools.front());
  for (Key* key : declare_pool(keys, only_pool))
    key->only_if([&] { return !has_pools; }, "pools stand in place of nodes and gpu; move this into a pool");
  keys.add("pools", cluster.pools, type::list_of(type::map_of<Pool>(declare_pool)),
           "In place of nodes and gpu, for several kinds of GPU. List those of one vendor next to each other")
      .written_if([&] { return has_pools; })
      .then([&](const Field& field) {
        if (!field) cluster.pools = {only_pool};
        check_pools(field, cluster.pools);
      });
  keys.add("gpus_per_node", cluster.gpus_per_node, type::count(1, 1024), "One rank runs on each");
  declare_domains(keys, cluster);
  keys.add_map("nic", [&](Keys& inner) { declare_nic(inner, cluster); });
  keys.add_map("fabric", [&](Keys& inner) { declare_fabric(inner, cluster.fabric); });
  declare_placement(keys, cluster);
  keys.add("cross_vendor", cluster.cross_vendor, type::choice<CrossVendor>(),
           "How GPUs of two vendors reach each other");
  keys.add_map("host", [&](Keys& inner) { declare_host(inner, cluster.host); });
  keys.add("power_headroom", cluster.power_headroom, type::percentage(1),
           "How far above TDP a rack can feed a GPU, for the policy ntp_power_boost")
      .by_default("`30%` for b200 and gb200, else `0%`",
                  [&] { cluster.power_headroom = cluster.pools.front().gpu.power_headroom; });
  keys.finally([&](const Field& field) {
    if (const std::int64_t gpus = std::int64_t{cluster.nodes()} * cluster.gpus_per_node; gpus > kMostRanks)
      field[has_pools ? "pools" : "nodes"].fail(
          fmt::format("the cluster has {} GPUs, and the limit is {}", gpus, kMostRanks));
  });
}

Cluster read_cluster(const Field& field) {
  Cluster cluster;
  Keys keys;
  declare_cluster(keys, cluster);
  keys.read(field);
  return cluster;
}

void declare_communicator(Keys& keys, CommunicatorSettings& settings, const Cluster& cluster) {
  static constexpr std::array<std::optional<Algorithm>, 5> kChoices{
      Algorithm::kRing, Algorithm::kTree, Algorithm::kNvls, Algorithm::kPat, std::nullopt};
  const auto algorithm = type::converted<std::optional<Algorithm>>(
      type::index_among({"ring", "tree", "nvls", "pat", "auto"}, "algorithm"),
      [](std::size_t index) { return kChoices[index]; },
      [](std::optional<Algorithm> forced) {
        return static_cast<std::size_t>(std::ranges::find(kChoices, forced) - kChoices.begin());
      });
  keys.add("algorithm", settings.algorithm, algorithm, "It holds for the calls that it can serve")
      .then([&](const Field& field) {
        const auto has_nvls = [](const Pool& pool) { return pool.gpu.nvls_efficiency > 0; };
        if (settings.algorithm == Algorithm::kNvls && std::ranges::none_of(cluster.pools, has_nvls))
          field.fail(fmt::format("{} has no NVLink switch that reduces; use ring or tree",
                                 cluster.pools.front().gpu.preset));
      });
  keys.add("protocol", settings.protocol, type::or_word("auto", type::choice<Protocol>()),
           "How NCCL frames its data");
  keys.add("channels", settings.channels,
           type::or_word("auto", type::count(1, CommunicatorSettings::kMostChannels)),
           "Parallel rings or trees; auto uses every NIC of the group");
}

}  // namespace faultline
