#include "faultline/faults/failures.hpp"

#include <algorithm>
#include <numeric>

#include "faultline/core/random.hpp"

namespace faultline {
namespace {

constexpr Duration kThousandDays = 24'000h;
constexpr Duration kWeek = 7 * 24h;

/// A log that is shorter would give a rate that means nothing.
Duration period_of(const FailureTrace& trace) { return std::max<Duration>(trace.length, 24h); }

const FaultKind* kind_named(std::string_view name) { return &find_by_name(fault_kinds(), name, "fault kind"); }

int blocks_in(const Cluster& cluster, int nodes) { return (cluster.nodes() + nodes - 1) / nodes; }

/// Each leaf of a rail fabric serves the same nodes as the leaves of the other rails.
double rate_of(const FailureModel& model, const BlockFailures& block, const Cluster& cluster) {
  return block.per_1000_days * blocks_in(cluster, block.nodes) * (&block == &model.switches ? cluster.rails() : 1);
}

class Draws {
 public:
  Draws(const FailureModel& model, const Cluster& cluster, Duration horizon, std::uint64_t seed, int trial)
      : model_(model),
        cluster_(cluster),
        horizon_(horizon),
        random_(hash_of(seed, trial), RandomSource::kFailures) {}

  std::vector<Failure> all() {
    if (model_.trace) {
      replay(*model_.trace);
    } else {
      arrive(kNodes, (1 - model_.repeats) * model_.per_1000_node_days * cluster_.nodes(),
             {.repair = model_.repair}, nullptr);
    }
    arrive(kRacks, rate_of(model_, model_.racks, cluster_), model_.racks, kind_named("crash"));
    arrive(kSwitches, rate_of(model_, model_.switches, cluster_), model_.switches, kind_named("link_drop"));
    std::ranges::stable_sort(failures_, {}, &Failure::at);
    return std::move(failures_);
  }

 private:
  enum Process { kNodes, kRacks, kSwitches, kTrace };
  enum Draw { kGap, kPlace, kGpu, kKind, kRepair, kLuck, kRepeats };

  template <class... Address>
  int below(int count, Address... address) const {
    return static_cast<int>(random_.uniform(address...) * count);
  }

  const FaultKind* kind_at(double draw) const {
    for (const auto& [kind, share] : model_.mix) {
      draw -= share;
      if (draw < 0) return kind;
    }
    return model_.mix.back().first;
  }

  void arrive(Process process, double per_1000_days, const BlockFailures& block, const FaultKind* kind) {
    const double repeats = process == kNodes ? model_.repeats : 0;
    // Failures from before the start repeat after it, so the rate is the same throughout.
    Duration at = -scaled(kWeek, 16 * repeats / (1 - repeats));
    for (int number = 0; per_1000_days > 0; ++number) {
      at += scaled(kThousandDays, random_.exponential(process, number, kGap) / per_1000_days);
      if (at >= horizon_) return;
      const int node = below(blocks_in(cluster_, block.nodes), process, number, kPlace) * block.nodes;
      const bool is_fixed = model_.repair_times == RepairTimes::kFixed;
      Failure failure{
          .at = at,
          .kind = kind != nullptr ? kind : kind_at(random_.uniform(process, number, kKind)),
          .rank = node * cluster_.gpus_per_node + below(cluster_.gpus_per_node, process, number, kGpu),
          .nodes = std::min(block.nodes, cluster_.nodes() - node),
          .repair = is_fixed ? block.repair : scaled(block.repair, random_.exponential(process, number, kRepair)),
          .luck = random_.uniform(process, number, kLuck)};
      for (int again = 0; failure.at < horizon_; ++again) {
        if (failure.at >= 0s) failures_.push_back(failure);
        if (random_.uniform(process, number, kRepeats, again) >= repeats) break;
        const Duration back = failure.repair < kWeek ? failure.repair : 0s;
        failure.at += back + scaled(kWeek - back, random_.uniform(process, number, kGap, again));
      }
    }
  }

  /// Each copy of the trace covers as many nodes as it watched, from a start and in an order of its own. It goes
  /// round and round, so that all of its failures are equally likely to be met.
  void replay(const FailureTrace& trace) {
    const int population = trace.population.value_or(std::max(trace.servers, cluster_.nodes()));
    std::vector<int> places(population);
    for (int copy = 0; copy < blocks_in(cluster_, population); ++copy) {
      std::iota(places.begin(), places.end(), copy * population);
      for (int server = 0; server < trace.servers; ++server)
        std::swap(places[server], places[server + below(population - server, kTrace, copy, kPlace, server)]);
      const Duration period = period_of(trace);
      const Duration start = scaled(period, random_.uniform(kTrace, copy, kGap));
      for (std::size_t number = 0; number < trace.failures.size(); ++number) {
        Failure failure = trace.failures[number];
        const int node = places[failure.rank];
        if (node >= cluster_.nodes()) continue;
        failure.rank = node * cluster_.gpus_per_node + below(cluster_.gpus_per_node, kTrace, copy, kGpu, number);
        failure.luck = random_.uniform(kTrace, copy, kLuck, number);
        for (failure.at = (failure.at + start) % period; failure.at < horizon_; failure.at += period)
          failures_.push_back(failure);
      }
    }
  }

  const FailureModel& model_;
  const Cluster& cluster_;
  Duration horizon_;
  RandomStream random_;
  std::vector<Failure> failures_;
};

}  // namespace

FailureModel::Mix llama3_mix() {
  constexpr double kAll = 419;
  constexpr double kSoftware = 54;
  constexpr double kInGpu = 148 + 72 + 19 + 17;  // the GPU, its HBM, its SRAM and its system processor
  constexpr double kInHost = 32 + 35;            // maintenance and other causes
  constexpr double kInNetwork = 35 + 7;          // switches and cables, and NICs
  return {{kind_named("stall"), kSoftware / kAll},
          {kind_named("gpu_hang"), kInGpu / kAll},
          {kind_named("crash"), kInHost / kAll},
          {kind_named("link_drop"), kInNetwork / kAll}};
}

std::vector<const FaultKind*> kinds_in(const FailureModel& model) {
  std::vector<const FaultKind*> kinds;
  if (model.trace) {
    for (const Failure& failure : model.trace->failures) kinds.push_back(failure.kind);
  } else if (model.per_1000_node_days > 0) {
    for (const auto& [kind, share] : model.mix) kinds.push_back(kind);
  }
  if (model.racks.per_1000_days > 0) kinds.push_back(kind_named("crash"));
  if (model.switches.per_1000_days > 0) kinds.push_back(kind_named("link_drop"));
  std::ranges::sort(kinds);
  kinds.erase(std::unique(kinds.begin(), kinds.end()), kinds.end());
  return kinds;
}

double expected_failures(const FailureModel& model, const Cluster& cluster, Duration horizon) {
  const double in_blocks = (rate_of(model, model.racks, cluster) + rate_of(model, model.switches, cluster)) *
                           ratio(horizon, kThousandDays);
  if (!model.trace) return in_blocks + model.per_1000_node_days * cluster.nodes() * ratio(horizon, kThousandDays);
  const FailureTrace& trace = *model.trace;
  return in_blocks + static_cast<double>(trace.failures.size()) * ratio(horizon, period_of(trace)) *
                         cluster.nodes() / trace.population.value_or(std::max(trace.servers, cluster.nodes()));
}

std::vector<Failure> draw_failures(const FailureModel& model, const Cluster& cluster, Duration horizon,
                                   std::uint64_t seed, int trial) {
  return Draws(model, cluster, horizon, seed, trial).all();
}

}  // namespace faultline
