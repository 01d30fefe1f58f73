// Lists the layouts that are worth an estimate. Recomputation only costs time, so each layout gets the least that
// lets it fit, and of its virtual stages the fewest and the most.
#include "faultline/runner/plan/layouts.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "faultline/config/field.hpp"
#include "faultline/config/load.hpp"
#include "faultline/core/error.hpp"
#include "faultline/core/files.hpp"
#include "faultline/workloads/described_job.hpp"

namespace faultline {
namespace {

constexpr int kMostStages = 64;
constexpr int kMostContextRanks = 16;
// Beyond these, sequences are too short to be worth splitting.
constexpr int kFewestTokensOnARank = 4096;

std::vector<int> divisors_of(int number, int most) {
  std::vector<int> divisors;
  for (int divisor = 1; divisor <= std::min(number, most); ++divisor) {
    if (number % divisor == 0) divisors.push_back(divisor);
  }
  return divisors;
}

class LayoutSearch {
 public:
  LayoutSearch(const Field& given, LayoutSpace& space)
      : given_(given),
        layout_given_(given["parallelism"]),
        space_(space),
        cluster_(space.scenario.cluster),
        workload_(space.scenario.workload),
        training_(workload_.training.value()) {
    training_.global_batch = given["global_batch"].integer(1, 1 << 30);
  }

  void run() {
    const int ranks = cluster_.ranks();
    Layout& layout = workload_.layout;
    for (const int tp :
         or_given(layout_given_["tp"], divisors_of(training_.model.heads, std::min(cluster_.nvlink_domain, 16)))) {
      const int most_cp = std::clamp(training_.sequence_length / kFewestTokensOnARank, 1, kMostContextRanks);
      for (const int cp : or_given(layout_given_["cp"], divisors_of(training_.sequence_length, most_cp))) {
        for (const int pp :
             or_given(layout_given_["pp"], divisors_of(ranks, std::min(training_.model.layers, kMostStages)))) {
          if (ranks % (std::int64_t{tp} * cp * pp) != 0 || pp > training_.model.layers) continue;
          layout = {.tp = tp, .cp = cp, .dp = ranks / (tp * cp * pp), .pp = pp};
          if (or_given(layout_given_["dp"], {layout.dp}).front() == layout.dp) add_experts();
        }
      }
    }
  }

  double least_share = HUGE_VAL;

 private:
  static std::vector<int> or_given(const Field& field, std::vector<int> choices, int least = 1) {
    return field ? std::vector{field.integer(least, 1 << 20)} : std::move(choices);
  }

  void add_experts() {
    Layout& layout = workload_.layout;
    for (const int ep :
         or_given(layout_given_["ep"], divisors_of(training_.model.experts, training_.model.experts))) {
      layout.ep = ep;
      layout.is_ep_folded =
          ep > 1 && (layout_given_["ep_folded"] ? layout_given_["ep_folded"].boolean() : layout.dp % ep != 0);
      if (training_.model.experts % ep == 0 &&
          layout.dp * (layout.is_ep_folded ? layout.tp * layout.cp : 1) % ep == 0)
        add_sharding();
    }
  }

  /// FSDP gathers the weights for each micro-batch, of which a pipeline has many, so it is tried only without one.
  void add_sharding() {
    Layout& layout = workload_.layout;
    const bool has_shard = static_cast<bool>(layout_given_["shard"]);
    for (const int zero :
         or_given(given_["zero"],
                  has_shard ? std::vector{3} : (layout.pp == 1 ? std::vector{1, 3} : std::vector{1}), 0)) {
      training_.zero = zero;
      std::vector<int> shards{0};
      for (const int shard : {8, 32, 128}) {
        if (zero == 3 && shard < layout.dp) shards.push_back(shard);
      }
      for (const int shard : or_given(layout_given_["shard"], shards)) {
        layout.shard = shard;
        if (shard == 0 || (zero > 0 && layout.dp % shard == 0)) add_batches();
      }
    }
  }

  void add_batches() {
    const Layout& layout = workload_.layout;
    if (training_.global_batch % layout.dp != 0) return;
    for (const int micro_batch :
         or_given(given_["micro_batch"], divisors_of(training_.global_batch / layout.dp, 8))) {
      if (training_.global_batch / layout.dp % micro_batch != 0) continue;
      training_.micro_batch = micro_batch;
      const int layers = training_.model.layers / layout.pp;
      const bool may_interleave =
          layout.pp > 1 && training_.global_batch / layout.dp / micro_batch % layout.pp == 0;
      std::vector<int> chunks{1};
      if (may_interleave && layers > 1) chunks.push_back(std::min(layers, layers >= 16 ? 8 : 4));
      for (const int virtual_stages : or_given(given_["virtual_stages"], chunks)) {
        training_.virtual_stages = virtual_stages;
        if (virtual_stages <= (training_.model.layers + layout.pp - 1) / layout.pp) add_if_it_fits();
      }
    }
  }

  void add_if_it_fits() {
    const Roles roles = assign_roles(workload_, cluster_, Survivors(workload_, {}));
    const Recompute given = space_.scenario.workload.training.value().recompute;
    for (const Recompute recompute : {Recompute::kNone, Recompute::kSelective, Recompute::kFull}) {
      if (given_["recompute"] && recompute != given) continue;
      training_.recompute = recompute;
      const double share = std::ranges::max(memory_of(workload_, cluster_, roles), {}, &RoleMemory::share).share();
      least_share = std::min(least_share, share);
      if (share <= 1) return space_.candidates.push_back(workload_);
    }
    ++space_.too_large;
  }

  Field given_;
  Field layout_given_;
  LayoutSpace& space_;
  const Cluster& cluster_;
  Workload workload_;
  Training& training_;
};

}  // namespace

LayoutSpace layouts_for(const std::string& path, const std::vector<std::string>& overrides) {
  const std::string text = scenario_text(path);
  LayoutSpace space{parse_document(text, path, overrides), std::filesystem::path(path).parent_path()};
  const Field given = Field(space.document)["workload"];
  if (!given["model"] || !given["global_batch"])
    throw InputError(
        path + ": plan searches layouts for a model and a batch; give the workload a model and a global_batch");
  given["parallelism"].allow_keys(name_list("tp", "cp", "ep", "ep_folded", "dp", "shard", "pp"));
  // The file as it stands need not make a layout.
  std::vector<std::string> plain = overrides;
  for (const char* key : {"parallelism", "global_batch", "micro_batch", "virtual_stages"})
    plain.push_back(fmt::format("workload.{}=", key));
  space.scenario = parse_scenario(text, path, plain);

  LayoutSearch search(given, space);
  search.run();
  if (space.candidates.empty() && space.too_large == 0)
    throw InputError(path +
                     ": no layout divides this cluster, model and batch as the file fixes them; fix fewer "
                     "settings, or change global_batch");
  if (space.candidates.empty())
    throw InputError(
        fmt::format("{}: none of {} layouts fits in GPU memory, and the smallest needs {:.1f} times what a GPU "
                    "has; add GPUs, or fix fewer settings",
                    path, space.too_large, search.least_share));
  return space;
}

}  // namespace faultline
