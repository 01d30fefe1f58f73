#include "faultline/report/html/timeline.hpp"

#include <cmath>

#include "faultline/report/wording.hpp"

namespace faultline::html {
namespace {

constexpr std::size_t kMostStepsDrawn = 1000;
constexpr std::size_t kMostMarks = 40;
constexpr int kMostHeatRows = 128;
constexpr std::size_t kMostLinks = 16;

Json json_of(const std::vector<Mark>& marks) {
  Json list = Json::array();
  for (const Mark& mark : std::span(marks).first(std::min(marks.size(), kMostMarks))) {
    list.push_back({{"kind", mark.kind},
                    {"label", mark.label},
                    {"at", to_seconds(mark.at)},
                    {"until", to_seconds(mark.until.value_or(mark.at))}});
  }
  return list;
}

/// The ranks from `first` up to `end` as one row, which shows whoever stands out most. Figures are in percent.
Json heat_row(const HeatMap& heat, Rank first, Rank end) {
  constexpr int kSilent = -1;
  const auto percent = [](float share) {
    return std::isnan(share) ? Json() : Json(std::lround(100 * std::min(share, 1e6F)));
  };
  Json row{{"label", end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1)}};
  for (const std::vector<HeatMap::Cell>& column : heat.columns) {
    const std::span cells = std::span(column).subspan(first, end - first);
    HeatMap::Cell extreme = cells.front();
    float mean = 0;
    for (const HeatMap::Cell& cell : cells) mean += cell.waiting / static_cast<float>(cells.size());
    for (const HeatMap::Cell& cell : cells) {
      const bool is_further = std::abs(cell.waiting - mean) > std::abs(extreme.waiting - mean);
      extreme = {std::fmax(extreme.work, cell.work), std::fmax(extreme.wire, cell.wire),
                 is_further ? cell.waiting : extreme.waiting};
    }
    const bool is_silent = std::isnan(mean);
    const bool are_all_silent =
        std::ranges::all_of(cells, [](const HeatMap::Cell& cell) { return std::isnan(cell.waiting); });
    row["work"].push_back(are_all_silent ? Json(kSilent) : percent(extreme.work));
    row["wire"].push_back(are_all_silent ? Json(kSilent) : percent(extreme.wire));
    row["waiting"].push_back(is_silent ? Json(kSilent) : percent(extreme.waiting));
  }
  return row;
}

std::string_view telling_figure(const std::vector<Diagnosis>& diagnoses) {
  if (diagnoses.empty()) return "work";
  if (diagnoses.front().fault_class == FaultClass::kS2) return "wire";
  return is_slowness(diagnoses.front().fault_class) ? "work" : "waiting";
}

Markup chain_of_waits(const Diagnosis& diagnosis, const WaitChain& chain) {
  Markup links;
  std::size_t held_up = 0;
  for (std::size_t i = 0; i < chain.size(); ++i) {
    const WaitLink& link = chain[i];
    held_up += link.waiters.size();
    if (i >= kMostLinks) continue;
    links +=
        fill(R"(<li style="--distance: {}"><strong>{}</strong> {} for {} <span class="quiet">in {}</span></li>)",
             link.distance, describe_ranks(link.waiters), link.waiters.size() == 1 ? "waits" : "wait",
             describe_ranks(link.awaited), link.place);
  }
  if (chain.size() > kMostLinks)
    links += fill(R"(<li style="--distance: {}">and {} more links</li>)", chain[kMostLinks].distance,
                  chain.size() - kMostLinks);
  return fill(
      "<ol class=\"chain\"><li class=\"origin\"><strong>{}</strong></li>{}</ol>\n<p class=\"quiet\">{} Held up in "
      "all: {}.</p>\n",
      headline(diagnosis, false), links,
      is_slowness(diagnosis.fault_class)
          ? "Waits for a slow rank come and go: these are the groups through which its delay spreads."
          : "Where each rank stood at the diagnosis.",
      held_up);
}

}  // namespace

void add_marks(const std::vector<Diagnosis>& diagnoses, std::vector<Mark>& marks) {
  for (const Diagnosis& diagnosis : diagnoses)
    marks.push_back({"detection",
                     fmt::format("{} on {}", name_of(diagnosis.fault_class), describe_ranks(diagnosis.ranks)),
                     diagnosis.at});
}

Markup steps_done(const std::vector<real::JobCourse::Progress>& progress, const std::vector<Mark>& marks,
                  Duration end) {
  Json points = Json::array();
  for (std::size_t i = 0; i < progress.size(); i += progress.size() / kMostStepsDrawn + 1)
    points.push_back({to_seconds(progress[i].at), progress[i].steps});
  return chart("progress", {{"points", points}, {"marks", json_of(marks)}, {"end", to_seconds(end)}},
               "The steps that the job has done. Where it falls back, steps were lost. A detection is "
               "Faultline's, which the job is not told of.");
}

Markup step_times(const std::vector<Step>& steps, const std::vector<Mark>& marks, Duration end) {
  const std::size_t together = steps.size() / kMostStepsDrawn + 1;
  Json points = Json::array();
  for (std::size_t first = 0; first < steps.size(); first += together) {
    const Step longest = std::ranges::max(
        std::span(steps).subspan(first, std::min(together, steps.size() - first)), {}, &Step::time);
    points.push_back({to_seconds(longest.end), to_seconds(longest.time)});
  }
  std::string caption = together == 1 ? "Each step, at its end."
                                      : fmt::format("The longest of every {} steps, at its end.", together);
  caption += " A gap is a checkpoint, a hang or a recovery.";
  if (steps.empty()) {
    caption = "No step was completed, or the job marks none.";
  } else if (end - steps.back().end > 2 * steps.back().time) {
    caption += fmt::format(" None was completed after {}.", instant(steps.back().end));
  }
  return section(
      "Step time",
      chart("steps", {{"points", points}, {"marks", json_of(marks)}, {"end", to_seconds(end)}}, caption));
}

Markup heat_map(const RunTimeline& timeline, const std::vector<Diagnosis>& diagnoses,
                const std::vector<Mark>& marks) {
  const HeatMap& heat = timeline.heat;
  if (heat.columns.empty()) return {};
  const auto ranks = static_cast<int>(heat.columns.front().size());
  const int together = (ranks + kMostHeatRows - 1) / kMostHeatRows;
  Json data{{"span", to_seconds(heat.span)}, {"figure", telling_figure(diagnoses)}, {"marks", json_of(marks)}};
  for (Rank first = 0; first < ranks; first += together)
    data["all"].push_back(heat_row(heat, first, std::min(first + together, ranks)));
  std::string caption = "From telemetry alone. Peers are the ranks of one pipeline stage and kind of GPU.";
  if (together > 1)
    caption +=
        fmt::format(" A row of all ranks stands for {}, and shows whichever of them stands out most.", together);
  if (ranks > 2 * std::ssize(timeline.close_up)) {
    for (const Rank rank : timeline.close_up) {
      Json& row = data["close"].emplace_back(heat_row(heat, rank, rank + 1));
      row["named"] =
          std::ranges::any_of(diagnoses, [&](const Diagnosis& each) { return contains(each.ranks, rank); });
    }
  }
  return section("Ranks over time", chart("heat", data, caption));
}

Markup chains_of_waits(const RunTimeline& timeline, const std::vector<Diagnosis>& diagnoses) {
  Markup chains;
  for (std::size_t i = 0; i < std::min(timeline.chains.size(), diagnoses.size()); ++i) {
    if (!timeline.chains[i].empty()) chains += chain_of_waits(diagnoses[i], timeline.chains[i]);
  }
  return section("The chain of waits", chains);
}

}  // namespace faultline::html
