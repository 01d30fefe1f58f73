#pragma once

#include <fmt/core.h>

#include "faultline/report/colorizer.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline::html {

/// A part of a page. Text becomes one only by being escaped.
struct Markup {
  std::string source;

  Markup& operator+=(const Markup& more) {
    source += more.source;
    return *this;
  }
};

Markup text(std::string_view plain);

inline const std::string& source_of(const Markup& markup) { return markup.source; }
inline std::string source_of(std::string_view plain) { return text(plain).source; }
template <class Number>
requires std::is_arithmetic_v<Number> Number source_of(Number number) { return number; }

/// The format is ours, and any text among the values is escaped.
template <class... Values>
Markup fill(const char* format, const Values&... values) {
  return {fmt::format(fmt::runtime(format), source_of(values)...)};
}

using Row = std::vector<Markup>;

Markup badge(Severity severity, std::string_view words);
Markup bullets(const std::vector<std::string>& lines);

/// Further rows are left out, with a note.
Markup table(const std::vector<std::string>& titles, const std::vector<Row>& rows, std::size_t most_rows = 300);

/// Nothing if the body is empty.
Markup section(std::string_view title, const Markup& body);

/// report/html/charts.js draws it, and says what each kind's data holds.
Markup chart(std::string_view kind, const Json& data, std::string_view caption);

struct Page {
  std::string title;
  std::string subtitle;
  Severity severity = Severity::kPlain;
  std::string verdict;
  Markup reasons;
  Markup body;
  std::vector<std::string> warnings;
  bool has_charts = true;
};

std::string render(const Page& page);

}  // namespace faultline::html
