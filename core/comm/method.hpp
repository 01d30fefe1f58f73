#pragma once

#include <optional>

#include "faultline/core/cluster.hpp"

namespace faultline {

/// Ring, tree and NVLS compete for all-reduce and barrier; ring, NVLS and PAT for all-gather and reduce-scatter.
/// Sends and all-to-alls are direct, and a group of two vendors is hierarchical.
enum class Algorithm { kRing, kTree, kNvls, kDirect, kHierarchical, kPat };
constexpr auto names_of(Algorithm) { return name_list("ring", "tree", "nvls", "direct", "hierarchical", "pat"); }

/// How one call is carried out.
struct Method {
  Algorithm algorithm = Algorithm::kRing;
  Protocol protocol = Protocol::kSimple;
  int channels = 1;
};

/// What is absent is chosen for each call. What is forced holds for the calls that it can serve.
struct CommunicatorSettings {
  static constexpr int kMostChannels = 32;

  std::optional<Algorithm> algorithm;
  std::optional<Protocol> protocol;
  std::optional<int> channels;
  Duration latency_per_member{};  ///< added to a collective that crosses the network
};

}  // namespace faultline
