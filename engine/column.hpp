#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "faultline/core/units.hpp"

namespace faultline::engine {

/// Whole nanoseconds. A double holds them exactly for a hundred days, and vectorises where an integer does not.
using Time = double;

/// The end of what never ends. It is finite, so that it can be added to and subtracted like any other time.
constexpr Time kEndless = static_cast<Time>(kNever.count());

constexpr Time time_of(Duration duration) { return static_cast<Time>(duration.count()); }
constexpr Duration duration_of(Time time) { return Duration{static_cast<std::int64_t>(std::min(time, kEndless))}; }

/// Rounds a time that is not negative. Unlike std::round it vectorises on every processor.
constexpr Time whole(double time) { return time + 0x1p52 - 0x1p52; }

// std::max and std::min return references, which keeps a loop from being vectorised.
constexpr double greater(double a, double b) { return a > b ? a : b; }
constexpr double lesser(double a, double b) { return a < b ? a : b; }

/// A value for each rank of a cohort. Rows that have the same values share one.
using Column = std::shared_ptr<double[]>;  // NOLINT(modernize-avoid-c-arrays): its length is the pool's

/// Memory for columns of one length. The last that was given back is taken first, while it is still in the cache.
class ColumnPool {
 public:
  explicit ColumnPool(int size) : size_(size) {}
  ColumnPool(const ColumnPool&) = delete;
  ColumnPool& operator=(const ColumnPool&) = delete;

  /// With any values in it.
  Column take() {
    if (free_.empty()) free_.push_back(blocks_.emplace_back(size_).data());
    double* values = free_.back();
    free_.pop_back();
    return {values, [this](double* unused) { free_.push_back(unused); }};
  }

  Column filled(double value) {
    Column column = take();
    std::fill_n(column.get(), size_, value);
    return column;
  }

  Column copy(const Column& other) {
    Column column = take();
    std::copy_n(other.get(), size_, column.get());
    return column;
  }

  /// The least value and the greatest.
  std::pair<double, double> range_of(const Column& column) const;

 private:
  int size_;
  std::vector<std::vector<double>> blocks_;
  std::vector<double*> free_;
};

}  // namespace faultline::engine
