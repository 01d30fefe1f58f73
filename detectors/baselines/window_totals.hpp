#pragma once

#include <cmath>
#include <map>

#include "faultline/core/diagnosis.hpp"
#include "faultline/core/statistics.hpp"
#include "faultline/detectors/view/job_view.hpp"
#include "faultline/detectors/view/sent.hpp"

namespace faultline {

/// The ranks' counters at one moment. The difference of two is what the baselines compare.
class WindowTotals {
 public:
  /// A cell of the sender by receiver matrix, over the median of like cells.
  struct Cell {
    Rank from = 0;
    Rank to = 0;
    double ratio = 1;
  };

  WindowTotals() = default;

  explicit WindowTotals(const JobView& view) {
    for (Rank rank = 0; rank < view.ranks(); ++rank) {
      const Report& report = view.report(rank);
      work_.emplace_back(report.gpu_time.value_or(report.own_time), report.calls);
      for (const CommunicatorReport& op : report.communicators) {
        for (const auto& [channel, peer, transport, counters] : op.lanes) {
          if (peer != kNoRank) sent_[{op.id, rank, peer, transport}].add(counters);
        }
      }
    }
  }

  /// Like cells are of one kind of group, one transport and about one message size.
  std::vector<Cell> delays_since(const WindowTotals& earlier, const Manifest& manifest) const {
    std::map<std::tuple<std::string, Transport, int>, std::vector<Cell>> kinds;
    for (const auto& [key, total] : sent_) {
      const auto known = earlier.sent_.find(key);
      const Sent sent = known == earlier.sent_.end() ? total : total.since(known->second);
      if (sent.bytes == 0 || sent.wire == 0s) continue;
      const auto [id, from, to, transport] = key;
      kinds[{manifest.communicators[id].label, transport, std::ilogb(sent.message_size())}].push_back(
          {from, to, sent.cost()});
    }
    std::vector<Cell> cells;
    for (const auto& [kind, like] : kinds) {
      std::vector<double> costs;
      for (const Cell& cell : like) costs.push_back(cell.ratio);
      const double median = quantile(costs, 0.5);
      for (const Cell& cell : like) cells.push_back({cell.from, cell.to, cell.ratio / median});
    }
    return cells;
  }

  /// The ranks whose compute for each call took `ratio` times the median of their role.
  Ranks slow_computers_since(const WindowTotals& earlier, const JobView& view, double ratio) const {
    const auto pace = [&](Rank rank) {
      const auto [time, calls] =
          earlier.work_.empty() ? std::pair<Duration, std::uint64_t>{} : earlier.work_[rank];
      return work_[rank].second > calls
                 ? to_seconds(work_[rank].first - time) / static_cast<double>(work_[rank].second - calls)
                 : 0;
    };
    std::vector<Rank> slow;
    for (const Ranks& peers : view.roles()) {
      std::vector<double> paces;
      for (const Rank rank : peers) paces.push_back(pace(rank));
      const double median = paces.empty() ? 0 : quantile(paces, 0.5);
      std::ranges::copy_if(peers, std::back_inserter(slow),
                           [&](Rank rank) { return median > 0 && pace(rank) > ratio * median; });
    }
    return sorted_set(std::move(slow));
  }

 private:
  std::vector<std::pair<Duration, std::uint64_t>> work_;  ///< by rank: its compute and its calls
  std::map<std::tuple<int, Rank, Rank, Transport>, Sent> sent_;
};

/// A slow row and a slow column mark a rank; a lone slow cell marks both of its ends.
inline std::vector<Diagnosis> read_delay_matrix(const std::vector<WindowTotals::Cell>& cells, double slow_ratio) {
  std::map<Rank, std::array<int, 2>> slow_cells;  // in its row, and in its column
  for (const WindowTotals::Cell& cell : cells) {
    if (cell.ratio < slow_ratio) continue;
    ++slow_cells[cell.from][0];
    ++slow_cells[cell.to][1];
  }
  const auto weight = [](const auto& entry) { return entry.second[0] + entry.second[1]; };
  if (slow_cells.empty()) return {};
  const int most = weight(*std::ranges::max_element(slow_cells, {}, weight));
  Diagnosis diagnosis{.fault_class = FaultClass::kS2,
                      .action = Action::kCheckFabric,
                      .evidence = "The most slow cells of the delay matrix are in these rows and columns."};
  for (const auto& entry : slow_cells) {
    if (weight(entry) == most) diagnosis.ranks.push_back(entry.first);
  }
  return {diagnosis};
}

}  // namespace faultline
