#include <algorithm>
#include <string_view>

#include "faultline/core/error.hpp"
#include "faultline/workloads/trace/causes.hpp"

/// The input is the traces of some ranks with a marker between them, so that the replay is fuzzed with the reader.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  constexpr std::string_view kMarker = "<next file>";
  constexpr int kMostRanks = 64;  // more are only slow
  std::vector<faultline::trace::Profile> profiles;
  for (std::string_view left(data, size); !left.empty();) {
    std::string_view text = left.substr(0, left.find(kMarker));
    left.remove_prefix(std::min(text.size() + kMarker.size(), left.size()));
    profiles.push_back(faultline::trace::parse_profile([&](std::span<char> buffer) {
      const std::size_t count = text.copy(buffer.data(), buffer.size());
      text.remove_prefix(count);
      return count;
    }));
    if (profiles.back().world_size > kMostRanks) return 0;
  }
  if (!profiles.empty()) faultline::trace::find_causes(faultline::trace::trace_of(std::move(profiles)));
  return 0;
} catch (const faultline::InputError&) {
  return 0;
}
