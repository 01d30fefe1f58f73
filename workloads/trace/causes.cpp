// Splits the ranks' work into what is lasting and what is not. A pause is a rare, long piece of work. Apart from
// pauses, a slow worker is behind its like in nearly every step or far behind in many, a heavy stage is so as a
// whole, and what is left changes from step to step, as it does with the lengths of sequences.
#include "faultline/workloads/trace/causes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "faultline/core/statistics.hpp"
#include "faultline/workloads/trace/replay.hpp"

namespace faultline::trace {
namespace {

constexpr double kLeastSaving = 0.01;
constexpr double kSlowWorker = 1.1;
constexpr double kSlowMajority = 1.25;
constexpr double kSlowLink = 1.5;
// Fewer steps do not tell what lasts.
constexpr std::size_t kFewestSteps = 3;

double sum_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

std::vector<double> totals_of(const TracedRank& rank) {
  std::vector<double> totals(rank.work.size());
  std::ranges::transform(rank.work, totals.begin(), sum_of);
  return totals;
}

std::vector<double> piece_of(const TracedRank& rank, std::size_t piece) {
  std::vector<double> by_step(rank.work.size());
  std::ranges::transform(rank.work, by_step.begin(), [&](const std::vector<double>& step) { return step[piece]; });
  return by_step;
}

void scale(TracedRank& rank, double factor) {
  for (std::vector<double>& step : rank.work) {
    for (double& piece : step) piece *= factor;
  }
}

/// What three quarters of the ratios exceed.
double lasting(std::vector<double> ratios) {
  std::erase_if(ratios, [](double ratio) { return !std::isfinite(ratio); });
  std::ranges::sort(ratios);
  return ratios.size() < kFewestSteps ? 1 : ratios[(ratios.size() - 1) / 4];
}

class CauseSearch {
 public:
  explicit CauseSearch(const Trace& trace) : trace_(trace), found_{mean_of(trace.steps), mean_of(replay(trace))} {
    for (Rank rank = 0; rank < std::ssize(trace.ranks); ++rank) {
      likes_[trace.ranks[rank].like].push_back(rank);
      found_.work.push_back(totals_of(trace.ranks[rank]));
    }
  }

  Causes run() {
    const Trace steady = remove_pauses();
    const Trace sound = remove_slow_workers(steady);
    even_out_stages(sound);
    even_out_steps(steady, sound);
    remove_slow_links();
    std::ranges::sort(found_.causes, {}, &Cause::step_without);
    return std::move(found_);
  }

 private:
  void price(Cause::Kind kind, const Trace& without, Ranks ranks, std::string evidence) {
    const double step = mean_of(replay(without));
    if (step < (1 - kLeastSaving) * found_.replayed_step)
      found_.causes.push_back({kind, std::move(ranks), step, std::move(evidence)});
  }

  Trace remove_pauses() {
    Trace steady = trace_;
    const double least = 0.03 * found_.measured_step;
    int pauses = 0;
    for (TracedRank& rank : steady.ranks) {
      for (std::size_t piece = 0; piece <= rank.events.size() && rank.work.size() >= kFewestSteps; ++piece) {
        const double usual = median_of(piece_of(rank, piece));
        for (std::vector<double>& step : rank.work) {
          if (step[piece] < 3 * usual + least) continue;
          step[piece] = usual;
          ++pauses;
        }
      }
    }
    price(Cause::Kind::kPauses, steady, {},
          fmt::format("Ranks pause {} times in {} steps, as for garbage collection or input, and the others wait; "
                      "let all collect garbage in the same step.",
                      pauses, trace_.steps.size()));
    return steady;
  }

  /// By step: the work of the usual rank among these, which of two is the quicker.
  static std::vector<double> usual_of(const Trace& trace, const Ranks& ranks) {
    std::vector<double> usual;
    for (std::size_t step = 0; step < trace.steps.size(); ++step) {
      std::vector<double> all;
      for (const Rank rank : ranks) all.push_back(sum_of(trace.ranks[rank].work[step]));
      usual.push_back(quantile(all, 0.5));
    }
    return usual;
  }

  /// By step: the work of a healthy rank. Where most ranks are steadily behind, it is that of the quick few.
  static std::vector<double> healthy_of(const Trace& trace, Ranks ranks) {
    std::vector<double> usual = usual_of(trace, ranks);
    std::ranges::sort(ranks, {}, [&](Rank rank) { return sum_of(totals_of(trace.ranks[rank])); });
    ranks.resize((ranks.size() + 3) / 4);
    const std::vector<double> quick = usual_of(trace, ranks);
    std::vector<double> ratios = usual;
    std::ranges::transform(ratios, quick, ratios.begin(), std::divides());
    if (lasting(ratios) < kSlowMajority) return usual;
    const auto [least, most] = std::ranges::minmax(ratios);
    return std::isfinite(most) && least - 1 > 2 * (most - least) ? quick : usual;
  }

  /// The ratio to the healthy work that the usual rank exceeds in hardly any step.
  static double ceiling_of(const Trace& trace, const Ranks& ranks, const std::vector<double>& healthy) {
    std::vector<double> scatters;
    for (const Rank rank : ranks) {
      std::vector<double> errors = totals_of(trace.ranks[rank]);
      std::ranges::transform(errors, healthy, errors.begin(),
                             [](double own, double usual) { return usual > 0 ? std::abs(own / usual - 1) : 0; });
      scatters.push_back(mean_of(errors));
    }
    return kSlowWorker + 10 * median(scatters);
  }

  Trace remove_slow_workers(Trace steady) {
    Trace without = trace_;
    std::vector<Rank> slow;
    double worst = 1;
    for (const auto& [like, ranks] : likes_) {
      const std::vector<double> usual = healthy_of(steady, ranks);
      const double ceiling = ceiling_of(steady, ranks, usual);
      for (const Rank rank : ranks) {
        std::vector<double> ratios = totals_of(steady.ranks[rank]);
        const double factor = sum_of(ratios) / sum_of(usual);
        std::ranges::transform(ratios, usual, ratios.begin(), std::divides());
        const auto is_outlier = [&](double ratio) { return std::isfinite(ratio) && ratio > ceiling; };
        const std::size_t outliers = std::ranges::count_if(ratios, is_outlier);
        const bool is_lasting = lasting(ratios) >= kSlowWorker;
        const bool recurs = outliers >= std::max<std::size_t>(2, ratios.size() / 4);
        if ((!is_lasting && !recurs) || trace_.ranks[rank].source != rank) continue;
        slow.push_back(rank);
        for (std::size_t step = 0; step < ratios.size(); ++step) {
          const double by = is_lasting ? factor : (is_outlier(ratios[step]) ? ratios[step] : 1);
          worst = std::max(worst, by);
          for (Trace* trace : {&without, &steady}) {
            for (double& piece : trace->ranks[rank].work[step]) piece /= by;
          }
        }
      }
    }
    const Ranks ranks = sorted_set(std::move(slow));
    price(Cause::Kind::kSlowWorker, without, ranks,
          fmt::format("Again and again, the work of {} takes up to {:.2f} times as long as that of ranks with the "
                      "same calls; check the GPU and the host.",
                      describe_ranks(ranks), worst));
    return steady;
  }

  void even_out_stages(const Trace& sound) {
    std::map<int, double> loads;
    double all = 0;
    for (const auto& [like, ranks] : likes_) {
      for (const Rank rank : ranks)
        loads[like] += mean_of(totals_of(sound.ranks[rank])) / static_cast<double>(ranks.size());
      all += loads[like] / static_cast<double>(likes_.size());
    }
    Trace without = trace_;
    for (TracedRank& rank : without.ranks) scale(rank, loads[rank.like] > 0 ? all / loads[rank.like] : 1);
    const auto [heaviest, load] =
        *std::ranges::max_element(loads, {}, [](const auto& entry) { return entry.second; });
    if (load < 1.03 * all) return;
    price(Cause::Kind::kStageImbalance, without, likes_[heaviest],
          fmt::format("The {}stage, on {}, has {:.2f} times the work of the average stage; move layers off it.",
                      heaviest == likes_.rbegin()->first ? "last " : "", describe_ranks(likes_[heaviest]),
                      load / all));
  }

  /// Each piece of work gets its mean over the steps. Pauses stay, and so does a slow worker's factor.
  void even_out_steps(const Trace& steady, const Trace& sound) {
    Trace without = trace_;
    for (const auto& [like, ranks] : likes_) {
      double load = 0;
      for (const Rank rank : ranks)
        load += sum_of(totals_of(sound.ranks[rank])) / static_cast<double>(ranks.size());
      for (const Rank rank : ranks) {
        const double own = sum_of(totals_of(sound.ranks[rank]));
        for (std::size_t piece = 0; piece <= steady.ranks[rank].events.size() && own > 0; ++piece) {
          const std::vector<double> by_step = piece_of(steady.ranks[rank], piece);
          const double even = mean_of(by_step) * load / own;
          for (std::size_t step = 0; step < by_step.size(); ++step)
            without.ranks[rank].work[step][piece] += even - by_step[step];
        }
      }
    }
    price(Cause::Kind::kSequenceImbalance, without, {},
          "The same piece of work takes another time in each step and on each rank, as it does when sequences "
          "differ in "
          "length, and all wait for the longest; balance the batches by the squares of their lengths.");
  }

  /// A group is slow if its transfers take longer than those of like calls in other groups, in nearly every step.
  void remove_slow_links() {
    using Kind = std::pair<Signature, std::size_t>;  // and the group's size
    const auto kind_of = [&](const TracedOp& op) {
      return Kind(op.signature, trace_.groups[op.group].ranks.size());
    };
    std::map<Kind, std::map<int, std::vector<double>>> transfers;
    for (const TracedOp& op : trace_.ops)
      std::ranges::copy(op.transfers, std::back_inserter(transfers[kind_of(op)][op.group]));
    std::map<std::pair<Kind, int>, double> factors;
    for (const auto& [kind, by_group] : transfers) {
      std::vector<double> medians;
      for (const auto& [group, all] : by_group) medians.push_back(median_of(all));
      std::erase_if(medians, [](double each) { return !(each > 0); });
      if (medians.size() < 2) continue;
      const double usual = quantile(medians, 0.5);
      for (const auto& [group, all] : by_group) {
        if (all.size() >= kFewestSteps && lasting(all) > kSlowLink * usual)
          factors[{kind, group}] = median_of(all) / usual;
      }
    }
    Trace without = trace_;
    std::vector<double> lost(trace_.ranks.size());
    for (TracedOp& op : without.ops) {
      const auto slow = factors.find({kind_of(op), op.group});
      if (slow == factors.end() || !(slow->second > 1)) continue;
      for (const Rank rank : trace_.groups[op.group].ranks)
        lost[rank] += std::fmax(median_of(op.transfers) * (1 - 1 / slow->second), 0);
      for (double& transfer : op.transfers) transfer /= slow->second;
    }
    Ranks ranks;
    const double most = std::ranges::max(lost);
    for (Rank rank = 0; rank < std::ssize(lost); ++rank) {
      if (lost[rank] > 0.99 * most) ranks.push_back(rank);
    }
    price(Cause::Kind::kSlowLink, without, ranks,
          fmt::format("Calls of {} take longer to move their data than like calls in other groups; check the "
                      "links between them.",
                      describe_ranks(ranks)));
  }

  const Trace& trace_;
  Causes found_;
  std::map<int, Ranks> likes_;
};

}  // namespace

Causes find_causes(const Trace& trace) { return CauseSearch(trace).run(); }

}  // namespace faultline::trace
