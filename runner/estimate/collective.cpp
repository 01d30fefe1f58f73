#include "faultline/runner/estimate/collective.hpp"

#include <fmt/core.h>

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestSize{std::uint64_t{1} << 44};

Bytes parse_size(std::string_view text) {
  const Bytes size = parse_bytes(text);
  if (size.count == 0 || size > kLargestSize)
    throw InputError(fmt::format("use sizes from 1B to {}", to_string(kLargestSize)));
  return size;
}

}  // namespace

std::vector<Bytes> parse_sizes(std::string_view text) try {
  std::vector<Bytes> sizes;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string_view entry = text.substr(start, end - start);
    const std::size_t dots = entry.find("..");
    const Bytes first = parse_size(entry.substr(0, dots));
    const Bytes last = dots == std::string_view::npos ? first : parse_size(entry.substr(dots + 2));
    if (last < first) throw InputError("a range goes from the smaller size to the larger");
    for (Bytes size = first; size <= last; size.count *= 2) sizes.push_back(size);
  }
  return sizes;
} catch (const InputError& error) {
  throw InputError(fmt::format("--sizes {}: {}", text, error.what()));
}

CollectiveTable time_collectives(const Platform& platform, Op op, const std::vector<Bytes>& sizes) {
  CollectiveTable table{op, platform.cluster.ranks()};
  for (const Bytes size : op == Op::kBarrier ? std::vector{kBarrier.size} : sizes)
    table.rows.push_back(
        sim::time_collective(platform.cluster, platform.communicator, sim::signature_of(op, size)));
  return table;
}

}  // namespace faultline
