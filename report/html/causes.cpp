#include "faultline/report/html/causes.hpp"

#include <algorithm>

#include "faultline/report/wording.hpp"
#include "faultline/workloads/trace/replay.hpp"

namespace faultline::html {
namespace {

constexpr std::size_t kMostWorkRows = 128;
constexpr std::size_t kMostWorkColumns = 100;

Markup work_map(const std::vector<std::vector<double>>& work) {
  std::vector<double> means(work.size());
  std::ranges::transform(work, means.begin(), trace::mean_of);
  const double usual = std::max(trace::median_of(means), 1e-9);
  const std::size_t together = (work.size() + kMostWorkRows - 1) / kMostWorkRows;
  Json rows = Json::array();
  for (std::size_t first = 0; first < work.size(); first += together) {
    std::vector<int> percentages(std::min(work[first].size(), kMostWorkColumns));
    for (std::size_t rank = first; rank < std::min(first + together, work.size()); ++rank) {
      for (std::size_t step = 0; step < percentages.size(); ++step)
        percentages[step] =
            std::max(percentages[step], static_cast<int>(std::min(100 * work[rank][step] / usual, 1e6)));
    }
    rows.push_back({{"rank", first}, {"work", percentages}});
  }
  return chart(
      "work", {{"rows", rows}},
      "Each rank's work in each traced step, without its waits. The usual rank's is pale, and one and a half "
      "times that is dark "
      "red. A red row is a slow worker or a heavy stage; scattered cells are uneven sequences or pauses.");
}

}  // namespace

Markup causes_of(const trace::Causes& found) {
  Json bars = Json::array();
  std::vector<std::string> lines;
  for (const trace::Cause& cause : found.causes) {
    std::string label(name_of(cause.kind));
    std::ranges::replace(label, '_', ' ');
    bars.push_back({{"label", label}, {"value", 100 * (1 - cause.step_without / found.replayed_step)}});
    lines.push_back(headline(cause, found) + ". " + cause.evidence);
  }
  Markup costs = fill("<p>{}.</p>\n", headline(found));
  if (!bars.empty())
    costs += chart("bars", {{"title", "% of the step"}, {"bars", bars}},
                   "What the step would save without each cause alone. The savings do not add up.");
  costs += bullets(lines);
  Markup all = section("What each cause costs", costs);
  return all += section("Work by rank and step", work_map(found.work));
}

}  // namespace faultline::html
