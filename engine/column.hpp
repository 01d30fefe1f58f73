#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include "faultline/core/units.hpp"
#include "faultline/core/vectorised.hpp"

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

/// The value if `time` is after `from` and not after `until`, and otherwise 0.
constexpr double if_within(Time time, Time from, Time until, double value) {
  const double if_after = time > from ? value : 0;
  return time <= until ? if_after : 0;
}

/// A value for each rank of a cohort. Copies share the values.
class Column {
 public:
  Column() = default;

  double* get() const { return block_ ? block_->values.data() : nullptr; }
  double& operator[](std::size_t index) const { return block_->values[index]; }
  explicit operator bool() const { return block_ != nullptr; }
  bool operator==(const Column&) const = default;

 private:
  friend class ColumnPool;

  struct Block {
    std::vector<double> values;
    std::vector<Block*>* free = nullptr;
    int users = 0;

    friend void intrusive_ptr_add_ref(Block* block) { ++block->users; }
    friend void intrusive_ptr_release(Block* block) {
      if (--block->users == 0) block->free->push_back(block);
    }
  };

  boost::intrusive_ptr<Block> block_;
};

/// Memory for columns of one length. The last that was given back is taken first, while it is still in the cache.
class ColumnPool {
 public:
  explicit ColumnPool(int size) : size_(size) {}
  ColumnPool(const ColumnPool&) = delete;
  ColumnPool& operator=(const ColumnPool&) = delete;

  /// With any values in it.
  Column take() {
    if (free_.empty()) free_.push_back(&blocks_.emplace_back(Column::Block{std::vector<double>(size_), &free_}));
    Column column;
    column.block_ = free_.back();
    free_.pop_back();
    return column;
  }

  /// With `value_of(index)` for each rank, in a loop that the compiler vectorises.
  Column make(const auto& value_of) {
    Column column = take();
    double* values = column.get();
    const int size = size_;
#pragma omp simd
    for (int i = 0; i < size; ++i) values[i] = value_of(i);
    return column;
  }

  Column filled(double value) {
    return make([value](int) { return value; });
  }

  Column copy(const Column& other) {
    return make([values = other.get()](int i) { return values[i]; });
  }

  double least_of(const Column& column) const {
    const double* values = column.get();
    std::array<double, 4> least{values[0], values[0], values[0], values[0]};
    int i = 0;
    for (; i + 4 <= size_; i += 4)
      least = {lesser(least[0], values[i]), lesser(least[1], values[i + 1]), lesser(least[2], values[i + 2]),
               lesser(least[3], values[i + 3])};
    for (; i < size_; ++i) least[0] = lesser(least[0], values[i]);
    return std::ranges::min(least);
  }

 private:
  int size_;
  std::deque<Column::Block> blocks_;
  std::vector<Column::Block*> free_;
};

}  // namespace faultline::engine
