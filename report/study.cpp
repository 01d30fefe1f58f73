#include "faultline/report/study.hpp"

#include <fmt/ranges.h>

#include "faultline/report/decision.hpp"
#include "faultline/report/printable.hpp"
#include "faultline/runner/merge/merge.hpp"

namespace faultline {
namespace {

std::string percent(const Json& share) { return fmt::format("{:.2f}", 100 * share.get<double>()); }

struct Column {
  std::string title;
  std::function<std::string(const Json& row)> cell;
};

std::vector<Cells> cells_of(const std::vector<Json>& rows, const std::vector<Column>& figures) {
  std::vector<Cells> lines(rows.size() + 1);
  for (const auto& param : rows.front().at("params").items()) {
    lines[0].push_back(printable(param.key().substr(param.key().rfind('.') + 1)));
    for (std::size_t i = 0; i < rows.size(); ++i)
      lines[i + 1].push_back(printable(short_text(rows[i].at("params").at(param.key()))));
  }
  for (const Column& column : figures) {
    lines[0].push_back(column.title);
    for (std::size_t i = 0; i < rows.size(); ++i) lines[i + 1].push_back(column.cell(rows[i]));
  }
  return lines;
}

std::vector<Column> main_columns(const std::vector<Json>& rows) {
  std::vector<Column> columns{
      {"goodput, %", [](const Json& row) { return percent(row.at("goodput").at("mean")); }},
      {"its 95% interval", [](const Json& row) {
         const Json& interval = row.at("goodput").at("ci95");
         return percent(interval.at(0)) + " to " + percent(interval.at(1));
       }}};
  const auto add = [&](const char* title, const char* path, double scale, int digits) {
    const Json::json_pointer place(path);
    const auto has = [place](const Json& row) { return row.contains(place) && !row.at(place).is_null(); };
    if (std::ranges::none_of(rows, has)) return;
    columns.push_back({title, [=](const Json& row) {
                         return has(row) ? fmt::format("{:.{}f}", row.at(place).get<double>() * scale, digits)
                                         : "-";
                       }});
  };
  add("days", "/days/mean", 1, 1);
  add("p10", "/days/p10", 1, 1);
  add("p90", "/days/p90", 1, 1);
  add("interruptions", "/interruptions", 1, 1);
  if (std::ranges::any_of(rows, [](const Json& row) { return row.value("wrong_drains", 0.0) > 0; }))
    add("wrong drains", "/wrong_drains", 1, 1);
  if (std::ranges::any_of(rows, [](const Json& row) { return !row.value("fits", true); }))
    columns.push_back({"fits", [](const Json& row) { return row.value("fits", true) ? "yes" : "no"; }});
  add("step, s", "/rehearsed/step_s", 1, 3);
  add("resharding, %", "/rehearsed/resharding_overhead", 100, 2);
  add("tokens, 10^9", "/tokens", 1e-9, 1);
  add("cost", "/cost/total", 1, 0);
  add("a useful GPU-hour", "/cost/per_useful_gpu_hour", 1, 3);
  return columns;
}

std::vector<Column> loss_columns(const std::vector<Json>& rows) {
  std::vector<Column> columns;
  for (const auto& loss : rows.front().at("lost_gpu_hours").items()) {
    const auto hours = [cause = loss.key()](const Json& row) {
      return row.at("lost_gpu_hours").at(cause).get<double>();
    };
    if (std::ranges::any_of(rows, [&](const Json& row) { return hours(row) > 0; }))
      columns.push_back(
          {printable(loss.key()), [hours](const Json& row) { return fmt::format("{:.0f}", hours(row)); }});
  }
  return columns;
}

std::string csv_cell_of(const Json& value) {
  if (!value.is_string() && !value.is_structured()) return value.is_null() ? "" : value.dump();
  return csv_cell(plain_text(value));
}

}  // namespace

std::string plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>()
                           : value.dump(kOneLine, ' ', false, Json::error_handler_t::replace);
}

std::vector<Cells> main_table(const std::vector<Json>& rows) { return cells_of(rows, main_columns(rows)); }

std::string describe_best(const std::vector<Json>& rows) {
  const BestPoint best = best_point(rows);
  if (!rows[best.row].value("fits", true)) return "No point fits in GPU memory";
  Cells settings;
  for (const auto& param : rows[best.row].at("params").items())
    settings.push_back(printable(param.key() + '=' + plain_text(param.value())));
  return fmt::format("Best, with the most training{}: {}", best.is_by_cost ? " for the money" : "",
                     fmt::join(settings, ", "));
}

std::string to_text(const StudyResult& result, const Colorizer& colorize) {
  const std::vector<Json>& rows = result.rows;
  std::string text =
      fmt::format("{}: {} point{}, simulated", printable(result.name), rows.size(), rows.size() == 1 ? "" : "s");
  if (result.shard) text += fmt::format(", shard {}/{}", result.shard->index, result.shard->count);
  text += result.is_complete() ? "\n" : ", INCOMPLETE\n";
  if (rows.empty()) return text;
  const std::size_t params = rows.front().at("params").size();
  text += '\n' + aligned(main_table(rows), params);
  if (const std::vector<Column> losses = loss_columns(rows); !losses.empty())
    text += "\nLost GPU-hours\n" + aligned(cells_of(rows, losses), params);
  const Decision decision = decision_of(rows);
  if (!decision.assumptions.empty()) text += "\nAssumed\n";
  for (const std::string& assumption : decision.assumptions) text += fmt::format("  {}\n", printable(assumption));
  text +=
      fmt::format("\n{}\n", colorize(Severity::kPlain, rows.size() == 1 ? decision.verdict : describe_best(rows)));
  for (const std::string& line : decision.reasons) text += fmt::format("  {}\n", printable(line));
  if (!decision.sensitivities.empty()) text += "\nWhat would change the answer\n";
  for (const std::string& line : decision.sensitivities) text += fmt::format("  {}\n", printable(line));
  return text;
}

std::string to_json(const StudyResult& result) {
  Json json{{"version", kJsonVersion}, {"study", result.name}, {"complete", result.is_complete()},
            {"rows", result.rows},     {"best", Json()},       {"warnings", result.warnings}};
  if (std::ranges::any_of(result.rows, [](const Json& row) { return row.value("fits", true); })) {
    const BestPoint best = best_point(result.rows);
    const Json& row = result.rows[best.row];
    json["best"] = {{"point", row.at("point")},
                    {"params", row.at("params")},
                    {"goodput", row.at("goodput")},
                    {"by", best.is_by_cost ? "cost" : "training"}};
  }
  if (result.shard) json["shard"] = json_of(*result.shard);
  return dump(json);
}

std::string to_csv(const StudyResult& result) {
  std::string text;
  for (const Json& row : result.rows) {
    Json flat = row.at("params");
    const Json& goodput = row.at("goodput");
    flat.update({{"goodput", goodput.at("mean")},
                 {"goodput_low", goodput.at("ci95").at(0)},
                 {"goodput_high", goodput.at("ci95").at(1)}});
    for (const char* key :
         {"interruptions", "recoveries", "most_spares_in_use", "gpus", "steps", "tokens", "useful_gpu_hours"})
      flat[key] = row.at(key);
    for (const auto& loss : row.at("lost_gpu_hours").items()) flat["lost_gpu_hours_" + loss.key()] = loss.value();
    for (const std::string key : {"total", "spares", "lost", "per_useful_gpu_hour"})
      flat["cost_" + key] = row.at("cost").is_null() ? Json() : row.at("cost").at(key);
    for (const char* key : {"step_s", "resharding_overhead"}) flat[key] = row.at("rehearsed").at(key);
    for (const char* key : {"fits", "false_alarms", "wrong_drains"}) flat[key] = row.value(key, Json());
    for (const char* key : {"mean", "p10", "p90"}) {
      if (row.contains("days"))
        flat[std::string("days_") + key] = row.at("days").is_null() ? Json() : row.at("days").at(key);
    }
    Cells titles;
    Cells cells;
    for (const auto& entry : flat.items()) {
      titles.push_back(csv_cell_of(entry.key()));
      cells.push_back(csv_cell_of(entry.value()));
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(titles, ","));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace faultline
