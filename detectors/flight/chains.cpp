#include <fmt/core.h>

#include "faultline/detectors/flight/analysis.hpp"
#include "faultline/detectors/flight/rank_positions.hpp"

namespace faultline::flight {

std::vector<analyzer::WaitChain> chains_of(const Record& record, const std::vector<Diagnosis>& diagnoses) {
  const RankPositions positions(record);
  const auto place_of = [&](const analyzer::GroupWait& wait) {
    const Record::Group& group = record.groups()[wait.communicator];
    const Rank waiter = wait.waiters.front();
    return fmt::format("{}, {}", group.description.empty() ? "group " + group.name : group.description,
                       record.describe_call(waiter, *positions.head(waiter)));
  };
  std::vector<analyzer::WaitChain> chains;
  for (const Diagnosis& diagnosis : diagnoses) {
    analyzer::WaitChain& chain = chains.emplace_back();
    if (is_slowness(diagnosis.fault_class)) continue;
    const Ranks origins = diagnosis.ranks.empty() ? positions.graph().origins() : diagnosis.ranks;
    // All who are in one collective with an origin wait for it.
    analyzer::WaitGraph graph = positions.graph();
    const auto is_origin = [&](Rank rank) { return contains(origins, rank); };
    for (const RankPositions::Stalled& op : positions.stalled())
      graph.add({those_of(op.inside, std::not_fn(is_origin)), those_of(op.inside, is_origin),
                 static_cast<int>(op.group)});
    chain = chain_from(graph, origins, place_of);
  }
  return chains;
}

}  // namespace faultline::flight
