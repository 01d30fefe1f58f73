#include "faultline/workloads/layout.hpp"

namespace faultline {
namespace {

struct Axis {
  int stride = 1;
  int length = 1;
};

/// Every group spans one or two axes of the grid of ranks.
struct Axes {
  Axis inner;
  Axis outer;
};

Axes axes_of(const Layout& layout, Group group) {
  const auto [tp, cp, ep, dp, pp, shard, is_ep_folded] = layout;
  const int sharers = shard > 0 ? shard : dp;
  const Axes experts = is_ep_folded ? Axes{{1, ep}} : Axes{{tp * cp, ep}};
  const Axes same_experts = is_ep_folded ? Axes{{ep, tp * cp * dp / ep}} : Axes{{tp, cp}, {tp * cp * ep, dp / ep}};
  const std::array<Axes, kProcessGroups> axes{{{{1, layout.ranks()}},
                                               {{1, tp}},
                                               {{tp, cp}},
                                               experts,
                                               {{tp * cp, dp}},
                                               {{tp * cp * dp, pp}},
                                               {{tp, cp * dp}},
                                               same_experts,
                                               {{tp, cp * sharers}},
                                               {{tp * cp * sharers, dp / sharers}}}};
  return axes[static_cast<std::size_t>(group)];
}

}  // namespace

int Layout::size_of(Group group) const {
  const auto [inner, outer] = axes_of(*this, group);
  return inner.length * outer.length;
}

Ranks Layout::group_of(Rank rank, Group group) const {
  const auto [inner, outer] = axes_of(*this, group);
  const auto offset = [&](Axis axis) { return rank / axis.stride % axis.length * axis.stride; };
  const Rank first = rank - offset(inner) - offset(outer);
  Ranks members;
  for (int o = 0; o < outer.length; ++o) {
    for (int i = 0; i < inner.length; ++i) members.push_back(first + o * outer.stride + i * inner.stride);
  }
  return members;
}

}  // namespace faultline
