#include "faultline/report/plan.hpp"

#include <fmt/ranges.h>

#include "faultline/report/html/page.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/report/study.hpp"
#include "faultline/runner/merge/merge.hpp"

namespace faultline {
namespace {

// The model's median error between the layouts of one job, as results/training.md has it.
constexpr double kErrorOfCalibratedStep = 0.05;

constexpr std::size_t kMostLayoutsShown = 15;

std::string label_of_layout(const Json& row) {
  const Json& layout = row.at("parallelism");
  Cells parts;
  for (const char* key : {"tp", "cp", "ep", "pp", "dp"}) {
    if (layout.at(key) != 1) parts.push_back(fmt::format("{} {}", key, layout.at(key).dump()));
  }
  if (layout.at("shard") != layout.at("dp")) parts.push_back("shard " + layout.at("shard").dump());
  return parts.empty() ? "one GPU" : fmt::format("{}", fmt::join(parts, ", "));
}

const char* measure_of(const Json& row) { return row.contains("goodput") ? "cost_per_million_tokens" : "step_s"; }

std::vector<Cells> layout_table(const std::vector<Json>& rows) {
  std::vector<Cells> lines{
      {"layout", "recompute", "zero", "micro-batch", "virtual stages", "GiB", "step, s", "MFU, %"}};
  if (rows.front().contains("goodput"))
    lines[0].insert(lines[0].end(), {"save every, min", "spares", "goodput, %", "cost of 10^6 tokens"});
  for (const Json& row : std::span(rows).first(std::min(rows.size(), kMostLayoutsShown))) {
    const auto figure = [&](const char* key, double scale, int digits) {
      return fmt::format("{:.{}f}", row.at(key).get<double>() * scale, digits);
    };
    Cells& line = lines.emplace_back(Cells{label_of_layout(row), printable(plain_text(row.at("recompute"))),
                                           figure("zero", 1, 0), figure("micro_batch", 1, 0),
                                           figure("virtual_stages", 1, 0), figure("memory_bytes", 0x1p-30, 0),
                                           figure("step_s", 1, 2), figure("mfu", 100, 1)});
    if (row.contains("goodput"))
      line.insert(line.end(), {figure("checkpoint_every_s", 1 / 60.0, 0), figure("spares", 1, 0),
                               figure("goodput", 100, 1), figure("cost_per_million_tokens", 1, 4)});
  }
  return lines;
}

std::string extent_of(const PlanResult& result) {
  return fmt::format("{} layouts that fit, simulated; {} more do not fit{}{}", result.rows.size(),
                     result.too_large,
                     result.shard ? fmt::format(", shard {}/{}", result.shard->index, result.shard->count) : "",
                     result.interrupted ? ", INCOMPLETE" : "");
}

/// What a reader needs who has not seen the file. A row that an earlier release has stored has less of it.
std::string answer_of(const Json& row) {
  std::string text = row.value("job", "");
  text += fmt::format("{}A step takes {:.2f} s", text.empty() ? "" : " ", row.at("step_s").get<double>());
  if (const Json range = row.value("step_range_s", Json()); !range.is_null())
    text += fmt::format(", and in four of five such jobs {:.2f} to {:.2f} s", range.at(0).get<double>(),
                        range.at(1).get<double>());
  if (!row.contains("goodput")) return text + '.';
  const std::string currency = row.value("currency", "");
  text += fmt::format(". A million tokens cost {:.4f}{}", row.at("cost_per_million_tokens").get<double>(),
                      currency.empty() ? "" : ' ' + currency);
  return text + (row.contains("price_per_gpu_hour")
                     ? fmt::format(", at {} a GPU-hour.", row.at("price_per_gpu_hour").get<double>())
                     : ".");
}

std::string margin_of(const std::vector<Json>& rows) {
  const char* measure = measure_of(rows.front());
  const double best = rows.front().at(measure);
  const auto close = std::ranges::count_if(
      rows, [&](const Json& row) { return row.at(measure).get<double>() <= (1 + kErrorOfCalibratedStep) * best; });
  return close > 1 ? fmt::format(
                         "{} more {} within {:.0f}% of it, which is the model's error between layouts; try the "
                         "first few on the cluster.",
                         close - 1, close == 2 ? "is" : "are", 100 * kErrorOfCalibratedStep)
                   : fmt::format("No other is within {:.0f}% of it, which is the model's error between layouts.",
                                 100 * kErrorOfCalibratedStep);
}

}  // namespace

std::string to_text(const PlanResult& result, const Colorizer& colorize) {
  std::string text = fmt::format("{}: {}\n", printable(result.name), extent_of(result));
  if (result.rows.empty()) return text;
  return fmt::format("{}\n{}\n{}\n{}\n{}\n", text, aligned(layout_table(result.rows), 2),
                     colorize(Severity::kPlain, "Best: " + label_of_layout(result.rows.front())),
                     printable(answer_of(result.rows.front())), margin_of(result.rows));
}

std::string to_json(const PlanResult& result) {
  Json json{{"version", kJsonVersion},    {"plan", result.name},           {"complete", !result.interrupted},
            {"rows", result.rows},        {"too_large", result.too_large}, {"warnings", result.warnings},
            {"scenario", result.scenario}};
  if (result.shard) json["shard"] = json_of(*result.shard);
  return dump(json);
}

std::string to_html(const PlanResult& result) {
  html::Page page{.title = result.name,
                  .subtitle = extent_of(result),
                  .verdict = "No layout was weighed",
                  .warnings = result.warnings};
  if (result.rows.empty()) return html::render(page);
  const Json& best = result.rows.front();
  page.verdict = "Choose " + label_of_layout(best);
  page.reasons = html::fill("<p>{}</p><p>{}</p>", answer_of(best), margin_of(result.rows));
  const std::vector<Cells> lines = layout_table(result.rows);
  Json bars = Json::array();
  std::vector<html::Row> cells(lines.size() - 1);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    bars.push_back({{"label", fmt::format("{}. {}", i + 1, lines[i + 1].front())},
                    {"value", result.rows[i].at(measure_of(best))},
                    {"best", i == 0}});
    std::ranges::transform(lines[i + 1], std::back_inserter(cells[i]), html::text);
  }
  page.body += html::section(
      "The best layouts",
      html::chart("bars",
                  {{"title", best.contains("goodput") ? "cost of a million tokens" : "step, s"}, {"bars", bars}},
                  "Shorter is better."));
  page.body += html::section("Their settings", html::table(lines.front(), cells));
  return html::render(page);
}

}  // namespace faultline
