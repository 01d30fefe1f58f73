#include "faultline/report/decision.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace faultline {
namespace {

/// "12.3 million".
std::string amount(double number) {
  for (const auto& [size, name] :
       {std::pair(1e12, "trillion"), std::pair(1e9, "billion"), std::pair(1e6, "million")}) {
    if (number >= size) return fmt::format("{:.3g} {}", number / size, name);
  }
  return number >= 100 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string money(const Json& row, double number) {
  const std::string currency = row.value("currency", "");
  return amount(number) + (currency.empty() ? "" : ' ' + currency);
}

/// Empty for a row that an earlier release has stored.
std::string range_of_step(const Json& row) {
  const Json range = row.at("rehearsed").value("step_range_s", Json());
  return range.is_null() ? ""
                         : fmt::format(" Four of five such jobs take {:.3g} to {:.3g} s; calibrate narrows that.",
                                       range.at(0).get<double>(), range.at(1).get<double>());
}

std::string answer_in_days(const Json& days) {
  if (days.is_null()) return "It does not always finish, even in 32 times the days of a healthy job.";
  const auto at = [](const Json& json, const char* key) { return json.at(key).get<double>(); };
  return fmt::format(
      "In four cases of five that takes {:.3g} to {:.3g} days, or {:.3g} to {:.3g} if the step is exactly as "
      "simulated.",
      at(days, "p10"), at(days, "p90"), at(days.at("with_known_step"), "p10"),
      at(days.at("with_known_step"), "p90"));
}

/// Of a swept map, only what differs between the rows.
Json telling_part(const std::vector<Json>& rows, const std::string& key, Json value) {
  if (!value.is_object()) return value;
  if (value.contains("gpu") && value.at("gpu").is_string() && std::ranges::count_if(rows, [&](const Json& row) {
                                                                return row.at("params").at(key).is_object() &&
                                                                       row.at("params").at(key).value(
                                                                           "gpu", Json()) == value.at("gpu") &&
                                                                       row.at("params").at(key) != value;
                                                              }) == 0)
    return value.at("gpu");
  Json part = Json::object();
  for (const auto& entry : value.items()) {
    const auto differs = [&](const Json& row) {
      return !row.at("params").at(key).is_object() ||
             row.at("params").at(key).value(entry.key(), Json()) != entry.value();
    };
    if (std::ranges::any_of(rows, differs)) part[entry.key()] = entry.value();
  }
  return part;
}

std::string label_of_point(const std::vector<Json>& rows, const Json& row) {
  Cells parts;
  for (const auto& param : row.at("params").items()) {
    const std::string name = param.key().substr(param.key().rfind('.') + 1);
    const Json value = telling_part(rows, param.key(), param.value());
    if (value.is_null()) continue;
    const bool speaks_for_itself =
        param.value().is_structured() ||
        (value.is_string() && std::isalpha(static_cast<unsigned char>(value.get<std::string>()[0])) != 0);
    if (name == "price_per_gpu_hour" && !parts.empty()) {
      parts.back() += fmt::format(" at {} a GPU-hour", short_text(value));
      continue;
    }
    parts.push_back((speaks_for_itself ? "" : name + ' ') + short_text(value));
  }
  return parts.empty() ? "the job" : fmt::format("{}", fmt::join(parts, ", "));
}

Measure measure_for(const std::vector<Json>& rows, bool is_by_cost) {
  const bool has_tokens = std::ranges::none_of(rows, [](const Json& row) { return row.at("tokens").is_null(); });
  Measure measure{is_by_cost ? (has_tokens ? "cost of a million tokens" : "cost of a step")
                             : (has_tokens ? "billions of tokens a day" : "steps a day"),
                  is_by_cost};
  for (const Json& row : rows) {
    const double steps = row.at("steps");
    const Json interval = row.value("steps_ci95", Json::array({steps, steps}));
    const double units =
        has_tokens && steps > 0 ? row.at("tokens").get<double>() / steps / (is_by_cost ? 1e6 : 1e9) : 1;
    const auto figure = [&](double count) {
      return is_by_cost ? row.at("cost").at("total").get<double>() / std::max(count * units, 1e-9)
                        : count * units * 86400 / row.at("horizon_s").get<double>();
    };
    measure.figures.push_back(
        {figure(steps), figure(interval.at(is_by_cost ? 1 : 0)), figure(interval.at(is_by_cost ? 0 : 1))});
  }
  return measure;
}

void compare_with_second(const std::vector<Json>& rows, Decision& decision) {
  const Measure& measure = decision.measure;
  const auto behind = [&](std::size_t row) {
    const double ratio = measure.figures[row][0] / std::max(measure.figures[decision.row][0], 1e-300);
    return measure.is_cost ? ratio - 1 : 1 - ratio;
  };
  std::optional<std::size_t> second;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (row != decision.row && rows[row].value("fits", true) && (!second || behind(row) < behind(*second)))
      second = row;
  }
  if (!second) return;
  const Json& best = rows[decision.row];
  const Json& next = rows[*second];
  const std::string& name = decision.labels[*second];
  const double margin = behind(*second);
  decision.reasons.push_back(
      measure.is_cost
          ? fmt::format("The next best, {}, would cost {:.1f}% more for the same training, which is {}.", name,
                        100 * margin, money(best, margin * best.at("cost").at("total").get<double>()))
          : fmt::format("The next best, {}, trains {:.1f}% less.", name, 100 * margin));
  const auto [ours, theirs] = std::pair(measure.figures[decision.row], measure.figures[*second]);
  if (ours[1] <= theirs[2] && theirs[1] <= ours[2])
    decision.sensitivities.push_back(
        fmt::format("Chance: the two best points' intervals overlap, at {:.4g} to {:.4g} and {:.4g} to {:.4g} as "
                    "{}. More trials would narrow them.",
                    ours[1], ours[2], theirs[1], theirs[2], measure.title));
  const auto step_of = [](const Json& row) { return row.at("rehearsed").at("step_s").get<double>(); };
  if (step_of(best) != step_of(next))
    decision.sensitivities.push_back(fmt::format(
        "The step: {} wins if the best point's real step is {:.1f}% longer than the {:.3g} s simulated.{}", name,
        100 * margin, step_of(best), range_of_step(best)));
  const auto price_of = [](const Json& row) {
    return (row.at("cost").at("total").get<double>() - row.at("cost").at("spares").get<double>()) /
           row.at("gpu_hours").get<double>();
  };
  if (measure.is_cost && std::abs(price_of(best) / price_of(next) - 1) > 1e-6)
    decision.sensitivities.push_back(
        fmt::format("The price: {} wins if a GPU-hour of the best point costs more than {:.2f}, and not {:.2f}.",
                    name, price_of(best) * (1 + margin), price_of(best)));
}

/// What failures cost is not in step with their rate, as spares run out. So the study was repeated at other rates.
void compare_at_other_rates(const std::vector<Json>& rows, Decision& decision) {
  constexpr double kLeastMargin = 0.002;
  const std::size_t count = rows[decision.row].value("other_rates", Json::array()).size();
  if (rows.size() == 1 || std::ranges::any_of(rows, [&](const Json& row) {
        return row.value("other_rates", Json::array()).size() != count;
      }))
    return;
  Cells unchanged;
  for (std::size_t i = 0; i < count; ++i) {
    std::vector<Json> others = rows;
    for (Json& row : others) row.update(Json(row.at("other_rates").at(i)));
    const double factor = others.front().at("factor");
    const BestPoint best = best_point(others);
    const Measure measure = measure_for(others, best.is_by_cost);
    const auto [low, high] = std::minmax(measure.figures[best.row][0], measure.figures[decision.row][0]);
    if (high - low <= kLeastMargin * high) {
      unchanged.push_back(fmt::format("{}", factor));
      continue;
    }
    decision.sensitivities.push_back(
        fmt::format("The failure rate: at {} times the assumed one, {} wins by {:.1f}%.", factor,
                    decision.labels[best.row], 100 * (1 - low / high)));
  }
  if (!unchanged.empty())
    decision.sensitivities.push_back(
        fmt::format("The choice holds at {} times the assumed failure rate.", fmt::join(unchanged, " and ")));
}

}  // namespace

std::string short_text(const Json& value) {
  if (!value.is_structured()) return plain_text(value);
  Cells parts;
  for (const auto& entry : value.items())
    parts.push_back((value.is_object() && !entry.value().is_string() ? entry.key() + ' ' : "") +
                    short_text(entry.value()));
  return fmt::format("{}", fmt::join(parts, value.is_array() ? " + " : " "));
}

Decision decision_of(const std::vector<Json>& rows) {
  const BestPoint point = best_point(rows);
  Decision decision{point.row, measure_for(rows, point.is_by_cost)};
  for (const Json& row : rows) decision.labels.push_back(label_of_point(rows, row));
  const Json& best = rows[point.row];
  const double goodput = 100 * best.at("goodput").at("mean").get<double>();
  if (!best.value("fits", true)) {
    decision.verdict = "No point fits in GPU memory";
    return decision;
  }
  decision.verdict =
      rows.size() > 1 ? "Choose " + decision.labels[point.row] : fmt::format("Goodput is {:.2f}%", goodput);
  if (rows.size() == 1 && best.contains("days"))
    decision.verdict = best.at("days").is_null()
                           ? "It may never finish"
                           : fmt::format("It takes {:.3g} days", best.at("days").at("mean").get<double>());
  if (best.contains("job")) decision.reasons.push_back(best.at("job"));
  const bool has_tokens = !best.at("tokens").is_null();
  decision.reasons.push_back(fmt::format(
      "In {:.3g} days on {} GPUs it trains {} {}{}, at a goodput of {:.2f}%.",
      best.at("horizon_s").get<double>() / 86400, best.at("gpus").get<int>(),
      amount(best.at(has_tokens ? "tokens" : "steps")), has_tokens ? "tokens" : "steps",
      best.at("cost").is_null() ? "" : " for a cost of " + money(best, best.at("cost").at("total")), goodput));
  if (best.contains("days")) decision.reasons.push_back(answer_in_days(best.at("days")));
  compare_with_second(rows, decision);
  compare_at_other_rates(rows, decision);
  decision.assumptions = best.value("assumptions", Cells{});
  decision.assumptions.push_back(fmt::format("A step takes {:.3g} s in the simulator.{}",
                                             best.at("rehearsed").at("step_s").get<double>(),
                                             range_of_step(best)));
  return decision;
}

}  // namespace faultline
