#include <fmt/ranges.h>

#include "faultline/report/decision.hpp"
#include "faultline/report/html.hpp"
#include "faultline/report/html/page.hpp"
#include "faultline/report/study.hpp"

namespace faultline {
namespace html {
namespace {

constexpr std::size_t kMostCurves = 12;
constexpr std::size_t kMostBars = 60;

std::string value_at(const Json& row, const std::string& key) { return short_text(row.at("params").at(key)); }

bool is_number_at(const Json& row, const std::string& key) {
  return !row.at("params").at(key).is_structured() &&
         std::isdigit(static_cast<unsigned char>(value_at(row, key)[0])) != 0;
}

Cells keys_of(const Json& row) {
  Cells keys;
  for (const auto& param : row.at("params").items()) keys.push_back(param.key());
  return keys;
}

std::string label_of(const Json& row, const Cells& keys) {
  Cells parts;
  for (const std::string& key : keys)
    parts.push_back(fmt::format("{} {}", key.substr(key.rfind('.') + 1), value_at(row, key)));
  return parts.empty() ? "the job" : fmt::format("{}", fmt::join(parts, ", "));
}

/// In the order of the sweep.
Cells labels_of(const std::vector<Json>& rows, const std::function<std::string(const Json&)>& label) {
  Cells labels;
  for (const Json& row : rows) {
    if (std::string each = label(row); std::ranges::find(labels, each) == labels.end())
      labels.push_back(std::move(each));
  }
  return labels;
}

/// The key with the most values runs along the axis, and the other keys make a curve each.
Markup goodput_curves(const std::vector<Json>& rows) {
  const Cells keys = keys_of(rows.front());
  const auto combinations = [&](const Cells& those) {
    return labels_of(rows, [&](const Json& row) { return label_of(row, those); }).size();
  };
  const std::string axis = keys.empty() ? "" : std::ranges::max(keys, {}, [&](const std::string& key) {
    return std::pair(is_number_at(rows.front(), key), combinations({key}));
  });
  Cells others = keys;
  std::erase_if(others, [&](const std::string& key) { return combinations({axis, key}) == combinations({axis}); });

  const auto place_of = [&](const Json& row) { return keys.empty() ? "the job" : value_at(row, axis); };
  const Cells places = labels_of(rows, place_of);
  const Cells curves = labels_of(rows, [&](const Json& row) { return label_of(row, others); });
  Json series = Json::array();
  for (const std::string& curve : std::span(curves).first(std::min(curves.size(), kMostCurves))) {
    Json points = Json::array();
    for (const Json& row : rows) {
      if (label_of(row, others) != curve) continue;
      const Json& goodput = row.at("goodput");
      points.push_back({std::ranges::find(places, place_of(row)) - places.begin(),
                        100 * goodput.at("mean").get<double>(), 100 * goodput.at("ci95").at(0).get<double>(),
                        100 * goodput.at("ci95").at(1).get<double>()});
    }
    series.push_back({{"name", curve}, {"points", points}});
  }
  std::string caption = "The mean of the trials, with its 95% interval.";
  if (curves.size() > kMostCurves)
    caption += fmt::format(" These are the first {} of {} curves.", kMostCurves, curves.size());
  return chart("goodput", {{"x", axis}, {"places", places}, {"series", series}}, caption);
}

/// The best first, so that a long sweep shows the points that matter.
Markup deciding_bars(const std::vector<Json>& rows, const Decision& decision) {
  constexpr std::size_t kMostDecidingBars = 20;
  const Measure& measure = decision.measure;
  std::vector<std::size_t> order;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].value("fits", true) && rows[row].at("steps") > 0) order.push_back(row);
  }
  std::ranges::stable_sort(order, {},
                           [&](std::size_t row) { return (measure.is_cost ? 1 : -1) * measure.figures[row][0]; });
  Json bars = Json::array();
  for (const std::size_t row : std::span(order).first(std::min(order.size(), kMostDecidingBars))) {
    const auto [mean, low, high] = measure.figures[row];
    bars.push_back({{"label", decision.labels[row]},
                    {"value", mean},
                    {"low", low},
                    {"high", high},
                    {"best", row == decision.row}});
  }
  if (bars.empty()) return {};
  return chart(
      "bars", {{"title", measure.title}, {"bars", bars}},
      fmt::format("{} is better. A line is the 95% interval. Points that do not fit in memory are left out.",
                  measure.is_cost ? "Shorter" : "Longer"));
}

/// A curve needs an axis of numbers, such as 8 or 30min.
bool has_numeric_axis(const std::vector<Json>& rows) {
  return std::ranges::any_of(keys_of(rows.front()), [&](const std::string& key) {
    return labels_of(rows, [&](const Json& row) { return value_at(row, key); }).size() > 2 &&
           std::ranges::all_of(rows, [&](const Json& row) { return is_number_at(row, key); });
  });
}

Markup loss_bars(const std::vector<Json>& rows, const Cells& labels) {
  const std::span shown = std::span(rows).first(std::min(rows.size(), kMostBars));
  Json data{{"series", Json::array()}};
  data["places"] = Cells(labels.begin(), labels.begin() + std::ssize(shown));
  for (const auto& loss : rows.front().at("lost").items()) {
    std::vector<double> shares;
    for (const Json& row : shown) shares.push_back(100 * row.at("lost").at(loss.key()).get<double>());
    data["series"].push_back({{"name", loss.key()}, {"values", shares}});
  }
  return chart("losses", data,
               rows.size() > kMostBars
                   ? fmt::format("The first {} points. The rest of the horizon is goodput.", kMostBars)
                   : "The rest of the horizon is goodput.");
}

Markup points_table(const std::vector<Json>& rows) {
  const std::vector<Cells> lines = main_table(rows);
  std::vector<Row> cells(rows.size());
  const std::size_t best = best_point(rows).row;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const std::string& cell : lines[i + 1])
      cells[i].push_back(i == best ? fill("<strong>{}</strong>", cell) : text(cell));
  }
  return table(lines.front(), cells);
}

}  // namespace
}  // namespace html

std::string to_html(const StudyResult& result) {
  const std::vector<Json>& rows = result.rows;
  html::Page page{.title = result.name,
                  .subtitle = fmt::format("{} point{}, simulated", rows.size(), rows.size() == 1 ? "" : "s"),
                  .severity = result.is_complete() ? Severity::kPlain : Severity::kDoubtful,
                  .verdict = result.is_complete() ? "" : "INCOMPLETE. ",
                  .warnings = result.warnings};
  if (result.shard) page.subtitle += fmt::format(", shard {}/{}", result.shard->index, result.shard->count);
  if (rows.empty()) {
    page.verdict += "No point was finished";
    return html::render(page);
  }
  const Decision decision = decision_of(rows);
  page.verdict += decision.verdict;
  for (const std::string& reason : decision.reasons) page.reasons += html::fill("<p>{}</p>", reason);
  if (rows.size() > 1) page.body += html::section("What decides it", html::deciding_bars(rows, decision));
  page.body += html::section("What would change the answer", html::bullets(decision.sensitivities));
  page.body += html::section("What it assumes", html::bullets(decision.assumptions));
  if (html::has_numeric_axis(rows)) page.body += html::section("Goodput", html::goodput_curves(rows));
  page.body += html::section("Where the time went", html::loss_bars(rows, decision.labels));
  page.body += html::section("All points", html::points_table(rows));
  return html::render(page);
}

}  // namespace faultline
