#include "faultline/config/dates.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <span>

#include <fmt/core.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

constexpr double kSecondsInADay = 86400;
// Years of two digits come first, as strptime would also take them for the first century.
constexpr std::array kPlainDates{"%Y-%m-%d",  "%Y/%m/%d", "%Y.%m.%d",    "%d.%m.%y", "%d.%m.%Y",
                                 "%d/%b/%y",  "%d/%b/%Y", "%d-%b-%y",    "%d-%b-%Y", "%d %b %Y",
                                 "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y"};
constexpr std::array kDayFirst{"%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"};
constexpr std::array kMonthFirst{"%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"};

/// What may follow a date: a time of day, a fraction of a second and a zone. Returns seconds.
std::optional<double> time_of_day(const char* text) {
  text += std::strspn(text, " ,Tt");
  if (*text == '\0') return 0;
  for (const char* format : {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"}) {
    std::tm time{};
    const char* rest = strptime(text, format, &time);
    if (rest == nullptr) continue;
    rest += *rest == '.' || *rest == ',' ? 1 + std::strspn(rest + 1, "0123456789") : 0;
    rest += std::strspn(rest, " ");
    std::tm zone{};
    const std::string_view name = rest;
    if (!name.empty() && name != "UTC" && name != "GMT" && name != "z" && strptime(rest, "%z", &zone) == nullptr)
      return std::nullopt;
    return 3600.0 * time.tm_hour + 60.0 * time.tm_min + time.tm_sec - static_cast<double>(zone.tm_gmtoff);
  }
  return std::nullopt;
}

std::optional<double> date_in(const std::string& text, std::span<const char* const> formats) {
  for (const char* format : formats) {
    std::tm date{};
    const char* rest = strptime(text.c_str(), format, &date);
    if (rest == nullptr || date.tm_year < 70 || std::isdigit(static_cast<unsigned char>(*rest)) != 0) continue;
    const int day = date.tm_mday;
    const auto midnight = static_cast<double>(timegm(&date));
    // timegm moves the 30th of February into March.
    if (const std::optional<double> seconds = time_of_day(rest); seconds && date.tm_mday == day)
      return (midnight + *seconds) / kSecondsInADay;
  }
  return std::nullopt;
}

}  // namespace

DateReader::DateReader(const std::vector<std::string>& texts) {
  const std::string* ambiguous = nullptr;
  bool is_month_first = false;
  for (const std::string& text : texts) {
    const std::optional<double> by_day = date_in(text, kDayFirst);
    const std::optional<double> by_month = date_in(text, kMonthFirst);
    is_day_first_ = is_day_first_ || (by_day && !by_month);
    is_month_first = is_month_first || (by_month && !by_day);
    if (by_day && by_month && by_day != by_month) ambiguous = &text;
  }
  if (ambiguous != nullptr && is_day_first_ == is_month_first)
    throw InputError(
        fmt::format("in '{}' either the day or the month may come first; write dates as 2025-03-31", *ambiguous));
}

std::optional<double> DateReader::days_of(const std::string& text) const {
  if (const std::optional<double> days = date_in(text, kPlainDates)) return days;
  for (const bool is_day_first : {is_day_first_, !is_day_first_}) {
    if (const std::optional<double> days = date_in(text, is_day_first ? kDayFirst : kMonthFirst)) return days;
  }
  if (std::tm time{}; (text.size() == 8 || text.size() == 14) && text.starts_with("20")) {
    const char* rest = strptime(text.c_str(), text.size() == 8 ? "%Y%m%d" : "%Y%m%d%H%M%S", &time);
    if (rest != nullptr && *rest == '\0') return static_cast<double>(timegm(&time)) / kSecondsInADay;
  }
  std::string digits = text;
  std::ranges::replace(digits, ',', '.');
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (end == digits.c_str() || *end != '\0' || !std::isfinite(number) || number < 0) return std::nullopt;
  return number < 1e8 ? number : number / kSecondsInADay / (number < 1e11 ? 1 : 1000);
}

}  // namespace faultline
