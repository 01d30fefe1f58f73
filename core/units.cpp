#include "faultline/core/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline {
namespace {

struct Unit {
  std::string_view spellings;  // lower case, separated by spaces
  double value;
};

constexpr std::array<Unit, 7> kTimeUnits{{{"d day days", 86400e9},
                                          {"h hr hrs hour hours", 3600e9},
                                          {"min m mins minute minutes", 60e9},
                                          {"s sec secs second seconds", 1e9},
                                          {"ms msec", 1e6},
                                          {"us µs μs usec", 1e3},
                                          {"ns nsec", 1}}};

constexpr std::array<Unit, 9> kSizeUnits{{{"tib", 0x1p40},
                                          {"gib", 0x1p30},
                                          {"mib", 0x1p20},
                                          {"kib", 0x1p10},
                                          {"tb", 1e12},
                                          {"gb", 1e9},
                                          {"mb", 1e6},
                                          {"kb", 1e3},
                                          {"b byte bytes", 1}}};

constexpr Duration kLongestTime = 24h * 3650;
constexpr double kLargestSize = 0x1p50;

std::optional<double> find_unit(std::span<const Unit> units, std::string_view spelling) {
  const std::string wanted = fmt::format(" {} ", lower_case(spelling));
  for (const Unit& unit : units) {
    if (fmt::format(" {} ", unit.spellings).find(wanted) != std::string::npos) return unit.value;
  }
  return std::nullopt;
}

bool starts_number(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0 || c == '.'; }

/// Reads "1 h 30min" or "4_096MiB" as numbers that are each followed by a unit.
class Terms {
 public:
  Terms(std::string_view text, std::string_view expected) : text_(text), expected_(expected) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      // Only spaces that touch a unit go, so that "1 000" is not silently read as one number.
      const bool between_digits =
          !rest_.empty() && starts_number(rest_.back()) && i + 1 < text.size() && starts_number(text[i + 1]);
      if (text[i] == '_' && between_digits &&
          std::min(text.find_first_not_of("0123456789", i + 1), text.size()) != i + 4)
        fail("has an underscore that does not set off three digits, as in 1_000");
      if (text[i] != '_' && (text[i] != ' ' || between_digits)) rest_ += text[i];
    }
    if (rest_.starts_with('+')) rest_.erase(0, 1);
  }

  double number() {
    if (rest_.starts_with('-')) fail("is negative");
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || !std::isfinite(value)) fail("is not a finite number");
    rest_.erase(0, end - rest_.data());
    if (rest_.starts_with(',') || rest_.starts_with(' ')) fail("has a comma or a space inside its number");
    return value;
  }

  std::string unit() {
    std::string unit(rest_.begin(), std::find_if(rest_.begin(), rest_.end(), starts_number));
    if (unit.empty()) fail("has no unit");
    rest_.erase(0, unit.size());
    return unit;
  }

  double unit(std::span<const Unit> units) {
    const std::string spelling = unit();
    if (spelling.size() > 1 && spelling.ends_with('b') && spelling != lower_case(spelling))
      fail("could mean bits or bytes");
    const std::optional<double> value = find_unit(units, spelling);
    if (!value) fail("has an unknown unit");
    return *value;
  }

  bool is_plain_zero() const { return rest_ == "0" || rest_ == "0.0"; }
  bool done() const { return rest_.empty(); }

  void finish() const {
    if (!done()) fail("has text left over");
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("'{}' {}; write {}", text_, cause, expected_));
  }

 private:
  std::string_view text_;
  std::string_view expected_;
  std::string rest_;
};

double bytes_per_second_of(const std::string& unit, const Terms& terms) {
  constexpr std::array<Unit, 8> kPrefixes{{{"k", 1e3},
                                           {"m", 1e6},
                                           {"g", 1e9},
                                           {"t", 1e12},
                                           {"ki", 0x1p10},
                                           {"mi", 0x1p20},
                                           {"gi", 0x1p30},
                                           {"ti", 0x1p40}}};
  const std::size_t b = unit.find_first_of("bB");
  if (b == std::string::npos) terms.fail("has an unknown unit");
  const std::string prefix = unit.substr(0, b);
  const std::string suffix = lower_case(unit.substr(b + 1));
  const std::optional<double> scale = prefix.empty() ? 1.0 : find_unit(kPrefixes, prefix);
  if (!scale) terms.fail("has an unknown unit");
  if (suffix == "it/s" || suffix == "its/s" || suffix == "it") return *scale / 8;
  if (suffix == "yte/s" || suffix == "ytes/s") return *scale;
  // Only the case of the B tells bits from bytes, and it tells nothing in "gb/s" or "GBPS".
  const bool caseless = (suffix == "/s" && !prefix.empty() && unit == lower_case(unit)) || unit.ends_with("BPS");
  if (caseless || suffix.empty()) terms.fail("could mean bits or bytes per second");
  if (suffix != "ps" && suffix != "/s") terms.fail("has an unknown unit");
  return unit[b] == 'B' ? *scale : *scale / 8;
}

}  // namespace

double parse_number(std::string_view text) {
  Terms terms(text, "a plain number such as 8 or 1.5");
  const double value = terms.number();
  terms.finish();
  return value;
}

Duration parse_duration(std::string_view text) {
  Terms terms(text, "a time such as 50ms, 30s, 10min or 1h30m");
  if (terms.is_plain_zero()) return 0s;
  Duration total{};
  do {
    const double number = terms.number();
    total += from_nanoseconds(number * terms.unit(kTimeUnits));
    if (total > kLongestTime) terms.fail("is longer than ten years");
  } while (!terms.done());
  return total;
}

Bytes parse_bytes(std::string_view text) {
  Terms terms(text, "a size such as 512B, 4MiB or 1GB");
  const double number = terms.number();
  const double bytes = number * terms.unit(kSizeUnits);
  terms.finish();
  if (bytes > kLargestSize) terms.fail("is larger than 1024TiB");
  return Bytes{static_cast<std::uint64_t>(std::llround(bytes))};
}

Bandwidth parse_bandwidth(std::string_view text) {
  Terms terms(text, "a rate such as 400Gbps (bits) or 50GB/s (bytes)");
  const double number = terms.number();
  const double rate = number * bytes_per_second_of(terms.unit(), terms);
  terms.finish();
  if (rate < 1e3 || rate > 1e16) terms.fail("is outside 1kB/s to 10000TB/s");
  return Bandwidth{rate};
}

double parse_percentage(std::string_view text) {
  Terms terms(text, "a percentage such as 1.5%");
  if (terms.is_plain_zero()) return 0;
  const double number = terms.number();
  if (terms.unit() != "%") terms.fail("has an unknown unit");
  terms.finish();
  return number / 100;
}

std::string to_string(Duration time) {
  if (time == 0s) return "0s";
  const auto* unit = std::find_if(kTimeUnits.begin(), kTimeUnits.end(), [&](const Unit& candidate) {
    return time % from_nanoseconds(candidate.value) == 0s;
  });
  return fmt::format("{}{}", time / from_nanoseconds(unit->value),
                     unit->spellings.substr(0, unit->spellings.find(' ')));
}

std::string to_string(Bytes size) {
  std::uint64_t count = size.count;
  std::size_t power = 0;
  constexpr std::array kNames{"B", "KiB", "MiB", "GiB", "TiB"};
  while (count != 0 && count % 1024 == 0 && power + 1 < kNames.size()) {
    count /= 1024;
    ++power;
  }
  return fmt::format("{}{}", count, kNames[power]);
}

std::string to_string(Bandwidth rate) { return fmt::format("{:.15g}Gbps", rate.bytes_per_second * 8 / 1e9); }

std::string percentage_to_string(double fraction) { return fmt::format("{:.15g}%", fraction * 100); }

std::string approximately(Duration time) {
  const double seconds = to_seconds(time);
  if (std::abs(seconds) >= 100 || time == 0s) return fmt::format("{:.0f} s", seconds);
  if (std::abs(seconds) >= 0.9995) return fmt::format("{:.3g} s", seconds);
  if (std::abs(seconds) >= 0.9995e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  return fmt::format("{:.3g} us", seconds * 1e6);
}

}  // namespace faultline
