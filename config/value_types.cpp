#include "faultline/config/value_types.hpp"

#include <sstream>

#include <fmt/core.h>

namespace faultline {
namespace type {
namespace {

std::function<Form()> scalar(const char* name, const std::string& limits = {}) {
  return [=] { return Form{Form::Kind::kScalar, name, limits}; };
}

template <class T>
Json as_json(const T& value) {
  return value;
}

template <class T>
Json as_text(const T& value) {
  return to_string(value);
}

/// Such as "0-3, 8".
void add_ranks(const Field& field, int count, std::vector<Rank>& ranks) {
  const auto rank_in = [&](const std::string& digits) {
    const double rank = field.parsed([&](std::string_view) { return parse_number(digits); });
    if (rank != std::floor(rank)) field.fail(fmt::format("'{}' is not a whole number", digits));
    if (rank >= count)
      field.fail(
          fmt::format("rank {} is outside the job, which has {} ranks; use 0 to {}", rank, count, count - 1));
    return static_cast<Rank>(rank);
  };
  std::istringstream pieces(field.text() + ',');
  for (std::string piece; std::getline(pieces, piece, ',');) {
    // A minus that begins the text is a negative number.
    const std::size_t dash = piece.find('-', piece.find_first_not_of(" -"));
    const Rank first = rank_in(piece.substr(0, dash));
    const Rank last = dash == std::string::npos ? first : rank_in(piece.substr(dash + 1));
    if (last < first)
      field.fail(fmt::format("the range {}-{} is backwards; put the smaller rank first", first, last));
    for (Rank rank = first; rank <= last; ++rank) ranks.push_back(rank);
    if (std::ssize(ranks) > 2 * std::ptrdiff_t{count}) ranks = sorted_set(std::move(ranks));
  }
}

}  // namespace

ValueType<int> count(int least, int most) {
  constexpr int kBeyondAnyUse = 1 << 20;
  return {[=](const Field& field) { return field.integer(least, most); }, as_json<int>,
          scalar("count", most < kBeyondAnyUse ? fmt::format("{} to {}", least, most) : "")};
}

ValueType<std::uint64_t> seed() { return {&Field::unsigned_integer, as_json<std::uint64_t>, scalar("count")}; }

ValueType<double> number(double least, double most) {
  return {[=](const Field& field) { return field.number(least, most); }, as_json<double>,
          scalar("number", most < 1e6 ? fmt::format("{} to {}", least, most) : "")};
}

ValueType<double> ratio(double least, double most) {
  const auto read = [=](const Field& field) {
    const double value = field.parsed([](std::string_view text) {
      const std::size_t colon = text.find(':');
      return parse_number(text.substr(0, colon)) /
             (colon == std::string_view::npos ? 1 : parse_number(text.substr(colon + 1)));
    });
    if (std::isnan(value) || value < least || value > most)
      field.fail(fmt::format("{} is out of range; use {} to {}, with the larger side first, as in 2:1",
                             field.text(), least, most));
    return value;
  };
  return {read, as_json<double>, scalar("ratio", fmt::format("{} to {}", least, most))};
}

ValueType<double> percentage(double most, double least) {
  const auto read = [=](const Field& field) {
    const double value = field.percentage(most);
    if (value < least) field.fail("use at least " + percentage_to_string(least));
    return value;
  };
  return {read, percentage_to_string,
          scalar("percentage", percentage_to_string(least) + " to " + percentage_to_string(most))};
}

ValueType<Duration> time(Duration least, Duration most) {
  const auto read = [=](const Field& field) {
    const Duration value = field.time(least);
    if (value > most) field.fail("use at most " + to_string(most));
    return value;
  };
  std::string limits = least >= 1ms ? "from " + to_string(least) : "";
  if (most < kNever) limits += " to " + to_string(most);
  return {read, as_text<Duration>, scalar("time", limits)};
}

ValueType<Bytes> size(Bytes least) {
  const auto read = [=](const Field& field) {
    if (field.size() < least) field.fail("use at least " + to_string(least));
    return field.size();
  };
  return {read, as_text<Bytes>, scalar("size")};
}

ValueType<Bandwidth> rate() { return {&Field::bandwidth, as_text<Bandwidth>, scalar("rate")}; }

ValueType<Bandwidth> line_rate() {
  const auto read = [](const Field& field) {
    return field.parsed([](std::string_view text) {
      const std::string lower = lower_case(text);
      const std::size_t unit = std::min(lower.find_first_not_of("0123456789._ "), lower.size());
      const std::string name = lower.substr(unit);
      const bool is_short = name == "g" || name == "t" || name == "gbe";
      return parse_bandwidth(is_short ? lower.substr(0, unit + 1) + "bit/s" : std::string(text));
    });
  };
  return {read, as_text<Bandwidth>, scalar("line_rate")};
}

ValueType<bool> flag() { return {&Field::boolean, as_json<bool>, scalar("truth")}; }

ValueType<std::string> text() { return {&Field::text, as_json<std::string>, scalar("text")}; }

ValueType<std::vector<std::string>> command() {
  const ValueType<std::vector<std::string>> words = list_of(text());
  const auto read = [words](const Field& field) -> std::vector<std::string> {
    if (!field.is_list()) return {"sh", "-c", field.text()};
    if (field.entries().empty()) field.fail("name a program, as in [python3, script.py]");
    return words.read(field);
  };
  return {read, [](const std::vector<std::string>& given) { return given.empty() ? Json() : Json(given); },
          [words] {
            return any_of({text().form(), words.form()});
          }};
}

ValueType<Ranks> ranks(const Cluster& cluster) {
  const auto read = [&cluster](const Field& field) {
    std::vector<Rank> all;
    for (const Field& entry : field.is_list() ? field.entries() : std::vector{field})
      add_ranks(entry, cluster.ranks(), all);
    return sorted_set(std::move(all));
  };
  return {read, as_json<Ranks>, scalar("ranks")};
}

ValueType<std::size_t> index_among(std::vector<std::string_view> names, std::string_view what) {
  const auto shared = std::make_shared<const std::vector<std::string_view>>(std::move(names));
  return {[=](const Field& field) {
            return field.parsed([&](std::string_view name) { return index_of_name(name, *shared, what); });
          },
          [=](std::size_t index) { return index < shared->size() ? Json((*shared)[index]) : Json(); },
          [=] { return choice_of(*shared); }};
}

Form choice_of(std::span<const std::string_view> names) {
  return {.kind = Form::Kind::kChoice, .choices = {names.begin(), names.end()}};
}

Form any_of(std::vector<Form> forms) { return {.kind = Form::Kind::kEither, .parts = std::move(forms)}; }

}  // namespace type

namespace {

ValueType<double> type_of(const Setting& setting) {
  using Unit = Setting::Unit;
  const double least = setting.why_above_least.empty() ? setting.least : 0;
  const auto as_number = [](auto value) { return static_cast<double>(value); };
  if (setting.unit == Unit::kNumber) return type::number(least, setting.most);
  if (setting.unit == Unit::kPercentage) return type::percentage(setting.most, least);
  if (setting.unit == Unit::kTime)
    return type::converted<double>(type::time(from_seconds(least), from_seconds(setting.most)), to_seconds,
                                   from_seconds);
  if (setting.unit == Unit::kFlag)
    return type::converted<double>(type::flag(), as_number, [](double value) { return value != 0; });
  return type::converted<double>(type::index_among({setting.choices.begin(), setting.choices.end()}, "value"),
                                 as_number, [](double value) { return static_cast<std::size_t>(value); });
}

}  // namespace

Key& add_setting(Keys& keys, const Setting& setting, SettingValues& values, const Cluster& cluster) {
  double& value = keys.local(values.number(setting));
  Key& key = keys.add(setting.name, value, type_of(setting), setting.help);
  if (setting.fallback_in != nullptr) {
    key.by_default("from the cluster", [&] { value = setting.fallback_in(cluster); });
  } else if (!setting.fallback) {
    key.required();
  }
  return key.then([&](const Field& field) {
    if (!setting.why_above_least.empty() && value <= setting.least) field.fail(setting.why_above_least);
    values.set(setting.name, value);
  });
}

}  // namespace faultline
