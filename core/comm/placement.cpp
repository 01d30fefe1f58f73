#include "faultline/core/comm/placement.hpp"

#include <algorithm>

namespace faultline {

Placement::Placement(const Cluster& cluster, const Ranks& ranks) : members_(static_cast<int>(ranks.size())) {
  for (int member = 0; member < members_; ++member) {
    const bool new_domain =
        member == 0 || cluster.domain_of(ranks[member]) != cluster.domain_of(ranks[member - 1]);
    if (new_domain) domains_.emplace_back();
    Domain& domain = domains_.back();
    if (new_domain || cluster.nic_of(ranks[member]) != cluster.nic_of(ranks[member - 1])) {
      domain.nic_owners.push_back(static_cast<int>(domain.members.size()));
    }
    domain.members.push_back(member);
  }
  if (domains_.size() > 1) {
    const auto nics = [](const Domain& domain) { return static_cast<int>(domain.nic_owners.size()); };
    rails_ = nics(*std::ranges::min_element(domains_, {}, nics));
  }
}

std::vector<int> Placement::chain(int domain, int rail) const {
  std::vector<int> order = domains_[domain].members;
  std::rotate(order.begin(), order.begin() + domains_[domain].nic_owners[rail % rails_], order.end());
  return order;
}

std::vector<int> Placement::ring(int rail) const {
  std::vector<int> order;
  for (int domain = 0; domain < domains(); ++domain) {
    std::vector<int> local = chain(domain, rail);
    // One domain is entered at GPU i and left at i + 1, the next one the other way round, so hops stay on a rail.
    if (domain % 2 == 0 && domains() > 1) {
      std::reverse(local.begin() + 1, local.end());
    } else if (domains() > 1) {
      std::rotate(local.begin(), local.begin() + 1, local.end());
    }
    order.insert(order.end(), local.begin(), local.end());
  }
  return order;
}

}  // namespace faultline
