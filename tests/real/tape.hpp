#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <string>

#include <fmt/ranges.h>

namespace faultline::tape {

/// One call that the probe got in a real job, from NCCL or from its own Python part. Each is a line of a tape.
struct Entry {
  std::string kind;
  std::int64_t id = 0;       ///< of the communicator or the event that it is about
  std::int64_t context = 0;  ///< the communicator of an event that starts
  std::int64_t parent = 0;
  std::array<std::int64_t, 6> numbers{};
  std::array<std::string, 2> words{"-", "-"};
  std::int64_t microseconds = 0;  ///< on the machine's clock, which all ranks share

  std::string line() const {
    return fmt::format("{} {} {} {} {} {} {}\n", microseconds, kind, id, context, parent, fmt::join(numbers, " "),
                       fmt::join(words, " "));
  }
};

inline std::istream& operator>>(std::istream& lines, Entry& entry) {
  lines >> entry.microseconds >> entry.kind >> entry.id >> entry.context >> entry.parent;
  for (std::int64_t& number : entry.numbers) lines >> number;
  return lines >> entry.words[0] >> entry.words[1];
}

}  // namespace faultline::tape
