#include "faultline/report/collectives.hpp"

#include <fmt/core.h>

#include "faultline/report/printable.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace {

using Runs = std::span<const Calibration::Run>;

std::size_t rows_in(Runs runs) {
  std::size_t rows = 0;
  for (const Calibration::Run& run : runs) rows += run.measured.rows.size();
  return rows;
}

std::string error_line(std::string_view op, std::string_view shape, Runs runs, std::string_view source) {
  const FitErrors before = errors_of(runs, &Calibration::Run::before);
  const FitErrors after = errors_of(runs, &Calibration::Run::after);
  return fmt::format("{:<15}{:>7}{:>6}{:>8.1f}%{:>7.1f}%{:>8.0f}%  {}\n", op, shape, rows_in(runs),
                     100 * before.median, 100 * after.median, 100 * after.worst, printable(source));
}

Json errors_json(Runs runs) {
  Json json;
  for (const auto& [name, model] :
       {std::pair("before", &Calibration::Run::before), std::pair("after", &Calibration::Run::after)}) {
    const FitErrors errors = errors_of(runs, model);
    json[name] = {{"median_error", errors.median}, {"worst_error", errors.worst}};
  }
  return json;
}

}  // namespace

std::string to_text(const CollectiveTable& table) {
  std::string text = fmt::format("# {} on {} ranks, simulated\n", name_of(table.op), table.ranks);
  text += fmt::format("#{:>13}{:>14}{:>10}{:>10}{:>14}{:>10}\n", "size", "time", "algbw", "busbw", "algorithm",
                      "protocol");
  text += fmt::format("#{:>13}{:>14}{:>10}{:>10}\n", "(B)", "(us)", "(GB/s)", "(GB/s)");
  for (const sim::CollectiveTime& row : table.rows) {
    text += fmt::format("{:>14}{:>14.2f}{:>10.2f}{:>10.2f}{:>14}{:>10}\n", row.size.count,
                        to_seconds(row.time) * 1e6, CollectiveTable::algorithm_bandwidth(row),
                        table.bus_bandwidth(row), name_of(row.method.algorithm), name_of(row.method.protocol));
  }
  return text;
}

std::string to_json(const CollectiveTable& table) {
  Json rows = Json::array();
  for (const sim::CollectiveTime& row : table.rows) {
    rows.push_back({{"bytes", row.size.count},
                    {"time_s", to_seconds(row.time)},
                    {"algbw_GBps", CollectiveTable::algorithm_bandwidth(row)},
                    {"busbw_GBps", table.bus_bandwidth(row)},
                    {"algorithm", name_of(row.method.algorithm)},
                    {"protocol", name_of(row.method.protocol)},
                    {"channels", row.method.channels}});
  }
  return dump({{"version", kJsonVersion}, {"op", name_of(table.op)}, {"ranks", table.ranks}, {"rows", rows}});
}

std::string to_text(const Calibration& calibration) {
  std::string text =
      "The error of the simulated times against the logs: the median before and after, and the worst after.\n\n";
  text += fmt::format("{:<15}{:>7}{:>6}{:>9}{:>8}{:>9}  {}\n", "op", "GPUs", "rows", "before", "after", "worst",
                      "log");
  for (const Calibration::Run& run : calibration.runs) {
    const sim::NcclRun& measured = run.measured;
    text += error_line(name_of(measured.op), fmt::format("{}x{}", measured.nodes, measured.gpus_per_node),
                       {&run, 1}, measured.source);
  }
  text += error_line("all", "", calibration.runs, "") + '\n';
  for (const sim::FittedValue& value : calibration.values)
    text += fmt::format("{:<22}{:>12} -> {}\n", value.key, value.before, value.after);
  return text;
}

std::string to_json(const Calibration& calibration) {
  Json json{{"version", kJsonVersion}, {"rows", rows_in(calibration.runs)}};
  json.update(errors_json(calibration.runs));
  json["fitted"] = Json::object();
  for (const sim::FittedValue& value : calibration.values)
    json["fitted"][value.key] = {{"before", value.before}, {"after", value.after}};
  for (const Calibration::Run& run : calibration.runs) {
    const sim::NcclRun& measured = run.measured;
    Json entry{{"source", measured.source},
               {"op", name_of(measured.op)},
               {"nodes", measured.nodes},
               {"gpus_per_node", measured.gpus_per_node},
               {"ranks", measured.nodes * measured.gpus_per_node}};
    entry.update(errors_json({&run, 1}));
    for (std::size_t i = 0; i < measured.rows.size(); ++i) {
      entry["rows"].push_back({{"bytes", measured.rows[i].size.count},
                               {"measured_s", to_seconds(measured.rows[i].time)},
                               {"before_s", to_seconds(run.before[i])},
                               {"after_s", to_seconds(run.after[i])}});
    }
    json["runs"].push_back(entry);
  }
  json["warnings"] = calibration.warnings;
  return dump(json);
}

}  // namespace faultline
