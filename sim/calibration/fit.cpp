// Fits a cluster's latencies and bandwidths to measured collectives, by least squares on the logarithms of times.
// Outliers count less, and each figure is pulled towards its old value, so that one which the logs hardly show
// stays where it was. Choices that cannot change gradually, such as LL128 on or off, are each tried in turn.
#include "faultline/sim/calibration/fit.hpp"

#include <cmath>
#include <variant>

#include "faultline/sim/calibration/least_squares.hpp"
#include "faultline/sim/collective.hpp"

namespace faultline::sim {
namespace {

// Errors beyond this, as a logarithm, count less and less: logs have outliers, and NCCL has its own ideas.
constexpr double kOutlierScale = 0.15;

// What it costs to move a figure by a factor of e, in the same measure. It holds what the logs hardly show.
constexpr double kPrior = 0.05;

// Most rows of a log are tiny and all tell the same. They count less than those that training depends on.
constexpr std::uint64_t kSmallRow = 1 << 20;
constexpr double kSmallRowWeight = 0.5;

constexpr double kWidestFactor = 300;

// Another choice of protocols, or a handshake, must lower the loss by this much to be believed.
constexpr double kClearlyBetter = 0.85;
constexpr Duration kTrialHandshake = 10us;

/// A double is an efficiency.
struct Parameter {
  std::string_view key;
  std::variant<double*, Duration*, Bandwidth*> value;
};

auto parameters_of(Cluster& cluster) {
  Gpu& gpu = cluster.pools.front().gpu;
  Nic& nic = cluster.nic;
  return std::to_array<Parameter>({{"gpu.nvlink_bandwidth", &gpu.nvlink_bandwidth},
                                   {"gpu.nvlink_latency", &gpu.nvlink_latency},
                                   {"gpu.launch_latency", &gpu.launch_latency},
                                   {"gpu.relay_efficiency", &gpu.relay_efficiency},
                                   {"gpu.nvls_efficiency", &gpu.nvls_efficiency},
                                   {"nic.latency", &nic.latency},
                                   {"nic.efficiency", &nic.efficiency},
                                   {"nic.send_efficiency", &nic.send_efficiency},
                                   {"nic.step_time.ll", &nic.step_time.at(0)},
                                   {"nic.step_time.ll128", &nic.step_time.at(1)},
                                   {"nic.step_time.simple", &nic.step_time.at(2)},
                                   {"nic.send_time", &nic.send_time},
                                   {"nic.handshake", &nic.handshake},
                                   {"nic.peer_bandwidth", &nic.peer_bandwidth}});
}

void scale(double* efficiency, double factor) {
  if (*efficiency > 0) *efficiency = std::clamp(*efficiency * factor, 0.01, 1.0);
}
void scale(Duration* time, double factor) {
  if (*time > 0s) *time = std::max<Duration>(scaled(*time, factor), 10ns);
}
void scale(Bandwidth* rate, double factor) { rate->bytes_per_second *= factor; }

double to_three_digits(double value) {
  if (value <= 0) return 0;
  const double unit = std::pow(10, std::floor(std::log10(value)) - 2);
  return std::round(value / unit) * unit;
}

std::string text_of(const double* efficiency) {
  return percentage_to_string(std::round(*efficiency * 1000) / 1000);
}
std::string text_of(const Duration* time) {
  return to_string(from_nanoseconds(to_three_digits(static_cast<double>(time->count()))));
}
std::string text_of(const Bandwidth* rate) {
  return to_string(Bandwidth{to_three_digits(rate->bytes_per_second)});
}

/// The unknowns are the logarithms of factors on the cluster's own figures, which keeps those positive.
Cluster moved(Cluster cluster, const std::vector<double>& point) {
  const auto parameters = parameters_of(cluster);
  for (std::size_t i = 0; i < point.size(); ++i) {
    const double factor = std::clamp(std::exp(point[i]), 1 / kWidestFactor, kWidestFactor);
    if (point[i] != 0) std::visit([&](auto* value) { scale(value, factor); }, parameters[i].value);
  }
  return cluster;
}

/// Its square is Cauchy's loss.
double robust(double error, double outlier_scale) {
  return std::copysign(outlier_scale * std::sqrt(std::log1p(std::pow(error / outlier_scale, 2))), error);
}

class Fitter {
 public:
  struct Fit {
    Cluster cluster;
    double loss = 0;
  };

  Fitter(const Cluster& cluster, const CommunicatorSettings& settings, const std::vector<NcclRun>& runs)
      : settings_(settings), runs_(runs) {
    // The closed form knows no spine. What a blocking one adds is worked out once, as a factor on each row.
    for (const NcclRun& run : runs) {
      const Cluster part = cluster_of_run(cluster, run);
      for (const NcclRun::Row& row : run.rows) {
        const Signature signature = signature_of(run.op, row.size);
        const bool may_block = part.fabric.can_block() && part.leaves() > 1;
        spine_factors_.push_back(may_block ? to_seconds(time_collective(part, settings, signature).time) /
                                                 CollectiveEstimator(part, settings, run.op).seconds(row.size)
                                           : 1);
      }
    }
  }

  Fit fit_from(Cluster start) const {
    std::vector<double> point(parameters_of(start).size());
    // From far away every row would look like an outlier, so the loss is narrowed in stages.
    for (const double outlier_scale : {8 * kOutlierScale, 3 * kOutlierScale, kOutlierScale})
      point = minimize([&](const std::vector<double>& at) { return residuals(start, at, outlier_scale); }, point);
    Fit fit{moved(start, point)};
    for (const double residual : residuals(start, point, kOutlierScale)) fit.loss += residual * residual;
    return fit;
  }

 private:
  std::vector<double> residuals(const Cluster& start, const std::vector<double>& point,
                                double outlier_scale) const {
    const Cluster candidate = moved(start, point);
    std::vector<double> errors;
    for (const NcclRun& run : runs_) {
      const CollectiveEstimator estimator(cluster_of_run(candidate, run), settings_, run.op);
      for (const NcclRun::Row& row : run.rows) {
        const double model = estimator.seconds(row.size) * spine_factors_[errors.size()];
        const double weight = row.size.count < kSmallRow ? kSmallRowWeight : 1;
        errors.push_back(weight * robust(std::log(model / to_seconds(row.time)), outlier_scale));
      }
    }
    for (const double unknown : point) errors.push_back(kPrior * unknown);
    return errors;
  }

  const CommunicatorSettings& settings_;
  const std::vector<NcclRun>& runs_;
  std::vector<double> spine_factors_;
};

/// The cluster with each combination of what cannot be fitted gradually, itself left out.
std::vector<Cluster> variants_of(const Cluster& cluster) {
  std::vector<Cluster> variants;
  for (unsigned changes = 1; changes < 8; ++changes) {
    Nic& nic = variants.emplace_back(cluster).nic;
    if ((changes & 1U) != 0) nic.allows_ll128 = !nic.allows_ll128;
    if ((changes & 2U) != 0) nic.tuner_overhead = nic.tuner_overhead == 1us ? 2us : 1us;
    if ((changes & 4U) != 0) nic.handshake = nic.handshake == 0s ? kTrialHandshake : 0s;
  }
  return variants;
}

std::vector<FittedValue> differences(Cluster before, Cluster after) {
  std::vector<FittedValue> values;
  const auto old_values = parameters_of(before);
  const auto new_values = parameters_of(after);
  const auto text = [](const Parameter& parameter) {
    return std::visit([](auto* value) { return text_of(value); }, parameter.value);
  };
  values.reserve(old_values.size() + 2);
  for (std::size_t i = 0; i < old_values.size(); ++i)
    values.push_back({std::string(old_values[i].key), text(old_values[i]), text(new_values[i])});
  values.push_back(
      {"nic.ll128", before.nic.allows_ll128 ? "true" : "false", after.nic.allows_ll128 ? "true" : "false"});
  values.push_back(
      {"nic.tuner_overhead", to_string(before.nic.tuner_overhead), to_string(after.nic.tuner_overhead)});
  std::erase_if(values, [](const FittedValue& value) { return value.before == value.after; });
  return values;
}

}  // namespace

Cluster cluster_of_run(const Cluster& cluster, const NcclRun& run) {
  Cluster part = cluster;
  part.pools.front().nodes = run.nodes;
  part.gpus_per_node = run.gpus_per_node;
  part.nic.per_node = std::min(cluster.nic.per_node, run.gpus_per_node);
  part.nvlink_domain = cluster.nvlink_domain >= cluster.gpus_per_node
                           ? cluster.nvlink_domain / cluster.gpus_per_node * run.gpus_per_node
                           : std::min(cluster.nvlink_domain, run.gpus_per_node);
  return part;
}

std::vector<FittedValue> fit_cluster(const Cluster& cluster, const CommunicatorSettings& settings,
                                     const std::vector<NcclRun>& runs) {
  const Fitter fitter(cluster, settings, runs);
  Fitter::Fit best = fitter.fit_from(cluster);
  best.loss *= kClearlyBetter;
  for (const Cluster& variant : variants_of(cluster)) {
    if (Fitter::Fit fit = fitter.fit_from(variant); fit.loss < best.loss) best = std::move(fit);
  }
  return differences(cluster, best.cluster);
}

}  // namespace faultline::sim
