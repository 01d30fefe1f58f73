#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace faultline {

using namespace std::chrono_literals;

/// A span of time, or an instant counted from the start of a clock. Whole numbers, so that sums are exact.
using Duration = std::chrono::nanoseconds;

/// Later than any run ends, yet safe to add to itself.
constexpr Duration kNever{std::int64_t{1} << 61};

constexpr double to_seconds(Duration time) { return static_cast<double>(time.count()) / 1e9; }

/// Rounds to the nearest nanosecond, and saturates at kNever.
constexpr Duration from_nanoseconds(double count) {
  if (!(count < static_cast<double>(kNever.count()))) return kNever;
  return Duration{static_cast<std::int64_t>(count < 0 ? count - 0.5 : count + 0.5)};
}

constexpr Duration from_seconds(double seconds) { return from_nanoseconds(seconds * 1e9); }

constexpr Duration scaled(Duration time, double factor) {
  return from_nanoseconds(static_cast<double>(time.count()) * factor);
}

constexpr double ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

struct Bytes {
  std::uint64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

struct Bandwidth {
  double bytes_per_second = 0;
  bool operator==(const Bandwidth&) const = default;
};

constexpr Duration operator/(Bytes size, Bandwidth rate) {
  return from_seconds(static_cast<double>(size.count) / rate.bytes_per_second);
}

// Each parser throws InputError with the cause and an example. None accepts a negative or non-finite value.
double parse_number(std::string_view text);
Duration parse_duration(std::string_view text);
Bytes parse_bytes(std::string_view text);
Bandwidth parse_bandwidth(std::string_view text);
/// "1.5%" gives 0.015.
double parse_percentage(std::string_view text);

// Text that parses back to the same value.
std::string to_string(Duration time);
std::string to_string(Bytes size);
std::string to_string(Bandwidth rate);
std::string percentage_to_string(double fraction);

/// Three significant digits, for people: "7.12 s", "330 ms".
std::string approximately(Duration time);

}  // namespace faultline
