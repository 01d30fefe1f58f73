#include <fmt/core.h>

#include "faultline/core/workload/program.hpp"
#include "faultline/core/workload/roles.hpp"
#include "faultline/experiment/scenario/sections.hpp"

namespace faultline {
namespace {

constexpr auto kTrainingKeys = name_list("sequence_length", "global_batch", "micro_batch", "virtual_stages",
                                         "tp_overlap", "gradient_dtype", "zero", "recompute");
constexpr int kMostOps = 1'000'000;
constexpr int kLargestDimension = 1 << 24;

// An all-to-all has a connection for each pair.
constexpr int kLargestAllToAll = 4096;

Layout read_layout(const Field& field, const Cluster& cluster) {
  field.allow_keys(name_list("tp", "cp", "ep", "dp", "pp"));
  const auto degree = [&](std::string_view key) { return field[key].integer(1, kMostRanks, 1); };
  Layout layout{
      .tp = degree("tp"), .cp = degree("cp"), .ep = degree("ep"), .dp = degree("dp"), .pp = degree("pp")};
  const double replica = static_cast<double>(layout.tp) * layout.cp * layout.pp;
  if (!field["dp"]) layout.dp = std::max(static_cast<int>(cluster.ranks() / replica), 1);
  if (replica * layout.dp != cluster.ranks()) {
    const bool dp_can_mend = replica <= cluster.ranks() && cluster.ranks() % static_cast<int>(replica) == 0;
    field.fail(fmt::format(
        "tp {} x cp {} x dp {} x pp {} is {:.0f} ranks, but the cluster has {} GPUs ({} nodes x {}); {}",
        layout.tp, layout.cp, layout.dp, layout.pp, replica * layout.dp, cluster.ranks(), cluster.nodes(),
        cluster.gpus_per_node,
        dp_can_mend ? fmt::format("set dp to {:.0f}, or change the cluster", cluster.ranks() / replica)
                    : "change either so that they are equal"));
  }
  if (layout.dp % layout.ep != 0)
    field["ep"].fail(fmt::format("ep {} does not divide dp {}; use a divisor", layout.ep, layout.dp));
  if (layout.ep > kLargestAllToAll) field["ep"].fail(fmt::format("use at most {}", kLargestAllToAll));
  return layout;
}

Model read_model(const Field& field) {
  if (!field.is_map()) return field.parsed(model_preset);
  field.allow_keys(name_list("layers", "hidden", "heads", "kv_heads", "ffn", "vocabulary", "experts",
                             "experts_per_token", "gated"));
  Model model{.layers = field["layers"].integer(1, 10'000), .hidden = field["hidden"].integer(1, 1 << 20)};
  model.heads = field["heads"].integer(1, model.hidden, std::max(model.hidden / 128, 1));
  model.kv_heads = field["kv_heads"].integer(1, model.heads, model.heads);
  model.ffn = field["ffn"].integer(1, kLargestDimension, 4 * model.hidden);
  model.vocabulary = field["vocabulary"].integer(1, kLargestDimension, 128'000);
  model.experts = std::max(field["experts"].integer(0, kLargestAllToAll, 1), 1);
  model.experts_per_token = field["experts_per_token"].integer(1, model.experts, std::min(model.experts, 2));
  // A feed-forward width of exactly four times the hidden one marks the GPT family.
  model.gated = field["gated"] ? field["gated"].boolean() : model.ffn != 4 * model.hidden;
  return model;
}

Training read_training(const Field& field, const Layout& layout, const Cluster& cluster) {
  Training training{.model = read_model(field["model"])};
  training.sequence_length = field["sequence_length"].integer(1, kLargestDimension, training.sequence_length);
  training.micro_batch = field["micro_batch"].integer(1, 1024, 1);
  const int per_micro_batch = layout.dp * training.micro_batch;
  training.global_batch = field["global_batch"].integer(1, 1 << 30, per_micro_batch * layout.pp);
  training.zero = field["zero"].integer(0, 3, training.zero);
  const bool may_be_uneven = cluster.pools.size() > 1 && can_share_batch_by_speed({layout, training}) &&
                             training.global_batch >= per_micro_batch &&
                             training.global_batch % training.micro_batch == 0;
  if (training.global_batch % per_micro_batch != 0 && !may_be_uneven) {
    field["global_batch"].fail(
        fmt::format("{} sequences do not divide among dp {} x micro_batch {}; use a multiple of {}",
                    training.global_batch, layout.dp, training.micro_batch, per_micro_batch));
  }
  if (static_cast<double>(training.global_batch) / per_micro_batch * training.model.layers / layout.pp >
      kMostOps) {
    field["global_batch"].fail(
        "a step would have more than 1,000,000 layer passes on a rank; use a smaller batch");
  }
  training.virtual_stages = field["virtual_stages"].integer(1, kMostRanks, 1);
  if (const int most = (training.model.layers + layout.pp - 1) / layout.pp; training.virtual_stages > most) {
    field["virtual_stages"].fail(
        fmt::format("a stage has {} layers; use at most one virtual stage a layer", most));
  }
  if (const Field overlap = field["tp_overlap"]) training.tp_overlap = overlap.percentage(1);
  if (const Field type = field["gradient_dtype"]) training.gradient_type = type.choice<DataType>();

  if (const Field recompute = field["recompute"]) training.recompute = recompute.choice<Recompute>();

  const Field parallelism = field["parallelism"];
  if (layout.pp > training.model.layers) {
    parallelism["pp"].fail(
        fmt::format("{} stages for {} layers; use at most one stage a layer", layout.pp, training.model.layers));
  }
  if (training.model.experts % layout.ep != 0) {
    parallelism["ep"].fail(fmt::format("ep {} does not divide the model's number of experts, {}; use a divisor",
                                       layout.ep, training.model.experts));
  }
  return training;
}

StepEntry read_op(const Field& field, const Layout& layout) {
  field.allow_keys(name_list("op", "time", "size", "group", "dtype"));
  std::vector<std::string_view> names{"compute"};
  for (const std::string_view name : names_of(Op{})) names.push_back(name);
  const std::size_t index =
      field["op"].parsed([&](std::string_view name) { return index_of_name(name, names, "op"); });
  if (index == 0) {
    field.allow_keys(name_list("op", "time"));
    return {.time = field["time"].time(1us)};
  }

  StepEntry entry{.kind = StepEntry::Kind::kCall, .signature = {.op = static_cast<Op>(index - 1)}};
  if (const Field group = field["group"]) entry.group = group.choice<Group>();
  if (entry.signature.op == Op::kBarrier) {
    field.allow_keys(name_list("op", "group"));
    return entry;
  }
  field.allow_keys(name_list("op", "size", "group", "dtype"));
  const Bytes size = entry.signature.size = field["size"].size();
  if (size.count == 0) field["size"].fail("use at least 1B");
  const DataType fitting = size.count % width_of(DataType::kFloat32) == 0 ? DataType::kFloat32 : DataType::kUint8;
  entry.signature.type = field["dtype"] ? field["dtype"].choice<DataType>() : fitting;
  if (size.count % width_of(entry.signature.type) != 0)
    field["size"].fail("this is not a whole number of elements of that dtype");
  if (entry.signature.op == Op::kAllToAll && layout.size_of(entry.group) > kLargestAllToAll) {
    field.fail(fmt::format("an all_to_all among {} ranks is above the limit of {}; use a smaller group",
                           layout.size_of(entry.group), kLargestAllToAll));
  }
  return entry;
}

/// `ops` counts the step's ops once unrolled, of which this list runs `times` times.
std::vector<StepEntry> read_step(const Field& field, const Layout& layout, double times, double& ops) {
  std::vector<StepEntry> step;
  for (const Field& entry : field.entries()) {
    if (entry["repeat"] || entry["step"]) {
      entry.allow_keys(name_list("repeat", "step"));
      const int repeat = entry["repeat"].integer(1, kMostOps);
      step.push_back({.kind = StepEntry::Kind::kRepeat,
                      .repeat = repeat,
                      .body = read_step(entry["step"], layout, times * repeat, ops)});
    } else {
      step.push_back(read_op(entry, layout));
      ops += times;
    }
    if (ops > kMostOps) entry.fail("the step unrolls to more than 1,000,000 ops; repeat less");
  }
  if (step.empty()) field.fail("a step needs at least one op, such as {op: compute, time: 20ms}");
  return step;
}

bool is_none(const Field& field) {
  return !field || (!field.is_map() && !field.is_list() && same_name(field.text(), "none"));
}

void read_checkpoint(const Field& field, Workload& workload) {
  if (is_none(field)) return;
  field.allow_keys(name_list("every", "takes", "storage_bandwidth", "size", "asynchronous"));
  const Field bandwidth = field["storage_bandwidth"];
  Pause& pause = workload.checkpoint.emplace(
      Pause{field["every"].time(1ms), field["takes"] || !bandwidth ? field["takes"].time() : 0s});
  Storage storage{.is_asynchronous = field["asynchronous"] && field["asynchronous"].boolean()};
  if (field["size"] || (bandwidth && !workload.training)) {
    storage.size = field["size"].size();
  } else if (bandwidth) {
    storage.size = {static_cast<std::uint64_t>(
        std::min(kStateBytesPerParameter * workload.training->model.parameters(), 0x1p50))};
  }
  if (!bandwidth) return;
  storage.bandwidth = bandwidth.bandwidth();
  const Duration writing = storage.size / storage.bandwidth;
  if (writing > 24h * 365) bandwidth.fail("a checkpoint would take more than a year to write; use a higher rate");
  Duration& limited = storage.is_asynchronous ? pause.every : pause.takes;
  limited = std::max(limited, writing);
  workload.storage = storage;
}

std::optional<Pause> read_pause(const Field& field) {
  if (is_none(field)) return std::nullopt;
  field.allow_keys(name_list("every", "takes"));
  return Pause{field["every"].time(1ms), field["takes"].time()};
}

NoiseSettings read_noise(const Field& field) {
  field.allow_keys(name_list("jitter", "gpu_spread", "sequence_imbalance", "gc_pause", "network"));
  NoiseSettings noise{.gc_pause = read_pause(field["gc_pause"])};
  if (const Field network = field["network"]) noise.network = network.percentage(1);
  if (const Field jitter = field["jitter"]) noise.jitter = jitter.percentage(0.5);
  if (const Field spread = field["gpu_spread"]) noise.gpu_spread = spread.percentage(0.25);
  if (const Field imbalance = field["sequence_imbalance"]) noise.sequence_imbalance = imbalance.percentage(0.5);
  return noise;
}

}  // namespace

Workload read_workload(const Field& field, const Cluster& cluster) {
  std::vector<std::string_view> keys{"model", "step",           "parallelism", "checkpoint",
                                     "noise", "process_groups", "train_steps", "command"};
  keys.insert(keys.end(), kTrainingKeys.begin(), kTrainingKeys.end());
  field.allow_keys(keys);
  if (field["command"] && !field["model"] && !field["step"]) {
    for (const std::string_view key : keys) {
      if (field[key] && key != "command" && key != "parallelism")
        field[key].fail("this describes a model or a step, and has no effect on a command; remove it");
    }
    return {.layout = read_layout(field["parallelism"], cluster)};
  }
  if (static_cast<bool>(field["model"]) == static_cast<bool>(field["step"])) {
    field.fail("a workload needs either a model, such as llama3-8b, or a step, and not both; or else a command");
  }

  Workload workload{.layout = read_layout(field["parallelism"], cluster),

                    .noise = read_noise(field["noise"])};
  if (const Field groups = field["process_groups"]) workload.process_groups = groups.choice<ProcessGroups>();
  workload.train_steps = field["train_steps"].integer(0, 1 << 30, 0);
  if (field["model"]) workload.training = read_training(field, workload.layout, cluster);
  read_checkpoint(field["checkpoint"], workload);
  if (workload.training) return workload;
  for (const std::string_view key : kTrainingKeys) {
    if (field[key]) field[key].fail("this applies to a model, not to a spelled-out step; remove it");
  }
  double ops = 0;
  workload.step = read_step(field["step"], workload.layout, 1, ops);
  if (spelled_out_program(workload.step, workload.layout).empty()) {
    field["step"].fail(
        "the step takes no time, as its groups have one rank each; add a compute op or use a larger group");
  }
  return workload;
}

}  // namespace faultline
