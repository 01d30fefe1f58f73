#include "faultline/engine/series.hpp"

#include <bit>

namespace faultline::engine {
namespace {

using Way = Seating::Way;

/// The same for ranks that sit alike in the hardware, and so can share a plan.
std::uint64_t shape_of(const Cluster& cluster, std::span<const Rank> ranks) {
  const auto leaves_of = [&](Rank rank) { return cluster.node_of(rank) / cluster.fabric.nodes_per_leaf; };
  const auto rail_of = [&](Rank rank) { return cluster.nic_of(rank) % cluster.rails(); };
  std::uint64_t shape = hash_of(leaves_of(ranks.front()) == leaves_of(ranks.back()),
                                rail_of(ranks.front()) == rail_of(ranks.back()), ranks.front() < ranks.back());
  std::unordered_map<int, std::size_t> leaves;
  Rank before = ranks.front();
  for (const Rank rank : ranks) {
    const std::size_t leaf =
        cluster.fabric.can_block() ? leaves.try_emplace(cluster.leaf_of(rank), leaves.size()).first->second : 0;
    shape = hash_of(shape, (leaf * cluster.pools.size() + cluster.pool_of(rank)) << 2 |
                               (cluster.domain_of(rank) == cluster.domain_of(before) ? 2U : 0U) |
                               (cluster.nic_of(rank) == cluster.nic_of(before) ? 1U : 0U));
    before = rank;
  }
  const bool is_hashed = cluster.fabric.routing == Routing::kEcmp && leaves.size() > 1 &&
                         cluster.transport(ranks.front(), ranks.back()) == Transport::kNic;
  for (const Rank rank : is_hashed ? ranks : ranks.first(0)) shape = hash_of(shape, rank);
  return shape;
}

Time work_of(const Load& load) { return load.bytes / load.nominal.bytes_per_second * 1e9; }

void weigh_members(Price& price, const std::vector<double>& shares) {
  const Plan& plan = *price.plan;
  std::array<Time, 4> busiest{};
  int connections = 1;  // on the busiest NIC
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Load& load = plan.loads()[i];
    Time& most = busiest[static_cast<std::size_t>(load.kind)];
    if (load.kind == Network::Kind::kNic && work_of(load) / shares[i] > most) connections = load.connections;
    most = std::max(most, work_of(load) / shares[i]);
  }
  const auto [nvlink, nic, uplink, staging] = busiest;
  if (nic > 0) price.nic_use = nic / std::max({nic, uplink, staging});
  int own = 0;
  for (int lane = 0; lane < plan.first_lane_of(1); ++lane)
    own += plan.lanes()[lane].transport == Transport::kNic ? plan.lanes()[lane].sending_connections : 0;
  if (nic > 0)
    price.member_use = std::max(nvlink, nic * std::min(1.0 * own / connections, 1.0)) / std::ranges::max(busiest);
  price.nic_weights.resize(plan.size());
  double longest = 1;
  for (std::size_t lane = 0; lane < plan.lanes().size(); ++lane) {
    const Plan::LaneShare& share = plan.lanes()[lane];
    double& weight = share.transport == Transport::kNic ? price.nic_weights[share.member] : price.nvlink_weight;
    weight = std::max(weight, time_of(price.profile.lanes[lane].wire) / std::max(share.sending_connections, 1));
    longest = std::max(longest, weight);
  }
  for (double& weight : price.nic_weights) weight /= longest;
  price.nvlink_weight /= longest;
}

/// `all` is by load: the work of all groups that make the call.
void add_demands(const Price& price, const std::vector<Time>& all, Series& series) {
  const Time duration = std::max(time_of(price.profile.duration), all.empty() ? 0 : std::ranges::max(all));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Load& load = price.plan->loads()[i];
    Demand& demand = series.demands[static_cast<std::size_t>(load.kind)];
    if (all[i] / duration > demand.share) demand = {all[i] / duration, load.connections * all[i] / work_of(load)};
    series.uses[static_cast<std::size_t>(load.kind == Network::Kind::kNvlink ? Transport::kNvlink
                                                                             : Transport::kNic)] = true;
  }
}

/// A connection loses by the link on its way that has most of others' work.
std::vector<float> crowding_of(const Plan& plan, const std::vector<Time>& all) {
  const auto others_on = [&](int load) { return all[load] - work_of(plan.loads()[load]); };
  Time most = 1;
  for (int load = 0; load < std::ssize(all); ++load) most = std::max(most, others_on(load));
  std::vector<float> lanes(plan.lanes().size());
  for (const Plan::Path& path : plan.paths())
    lanes[path.send_lane] += static_cast<float>(others_on(std::ranges::max(path.loads, {}, others_on)) / most /
                                                plan.lanes()[path.send_lane].sending_connections);
  return lanes;
}

}  // namespace

Catalogue::Catalogue(const Job& job, const Cohorts& cohorts, const Network& network, Conditions& conditions,
                     bool are_priced)
    : job_(job),
      cohorts_(cohorts),
      network_(network),
      conditions_(conditions),
      is_exposed_(job.rank_count()),
      entries_(cohorts.ranks.size()) {
  for (int id = 0; id < std::ssize(job.communicators); ++id) {
    kinds_.resize(std::max<std::size_t>(kinds_.size(), cohorts.kind_of[id] + 1));
    kinds_[cohorts.kind_of[id]].push_back(id);
  }
  for (const Rank victim : conditions.victims()) {
    for (const Rank rank : job.cluster.ranks_sharing_nic_with(victim)) is_exposed_[rank] = true;
  }
  for (int cohort = 0; cohort < std::ssize(cohorts.ranks) && are_priced; ++cohort) {
    const Rank first = cohorts.ranks[cohort].front();
    for (const Instruction& instruction : job.program_of(first)) {
      const std::optional<Collective> call = call_in(instruction);
      if (!call || job.communicator_of(first, call->slot) == Job::kNone) continue;
      const auto* exchange = std::get_if<Exchange>(&instruction);
      if (exchange == nullptr || exchange->send_offset != 0)
        find(cohort, call->slot, call->agreed(), call->uneven, exchange == nullptr ? Way::kBoth : Way::kSending,
             exchange == nullptr ? 0 : exchange->send_offset);
    }
  }
  std::map<std::tuple<int, int, Signature, std::set<int>>, std::vector<Series*>> siblings;
  for (Series& series : series_) {
    std::set<int> roles;
    for (const Seating::Side& side : series.seating->sides)
      roles.insert(job.ranks[cohorts.ranks[side.cohort].front()].role);
    siblings[{series.seating->sides.front().slot, series.seating->offset, series.signature, roles}].push_back(
        &series);
  }
  for (const auto& [call, alike] : siblings) price(alike);
  prices_at_once_ = are_priced;
}

Catalogue::Entry Catalogue::find(int cohort, int slot, const Signature& signature, int uneven, Way way,
                                 int offset) {
  const std::uint64_t call = signature.hash() + (std::uint64_t{1} << 40) * (uneven + 1) +
                             (std::uint64_t{1} << 20) * (4 * slot + static_cast<int>(way)) + offset;
  auto& recent = entries_[cohort][(call ^ call >> 22) % entries_[cohort].size()];
  if (recent.first == call && recent.second.series != nullptr) return recent.second;
  const Rank rank = cohorts_.ranks[cohort].front();
  const int id = job_.communicator_of(rank, slot);
  const auto size = static_cast<int>(job_.communicators[id].ranks.size());
  const Rank sender =
      way == Way::kReceiving ? job_.call_of(rank, {slot, signature, 0, offset}).receive_from : rank;
  const Seating& seating = way == Way::kBoth
                               ? seating_of(id, 0, 0, 0)
                               : seating_of(id, cohorts_.cohort_of[sender], job_.slot_of(sender, id),
                                            ((way == Way::kSending ? offset : -offset) + size) % size);
  Series*& series = series_by_call_[{&seating, signature, uneven}];
  if (series == nullptr) {
    series = &series_.emplace_back(Series{&seating, signature, uneven, sides_});
    sides_ += static_cast<int>(seating.sides.size());
    if (prices_at_once_) price({series});
  }
  const auto side = std::ranges::find_if(seating.sides, [&](const Seating::Side& each) {
    return each.cohort == cohort && each.slot == slot && each.way == way;
  });
  recent = {call, {series, static_cast<int>(side - seating.sides.begin())}};
  return recent.second;
}

const Seating& Catalogue::seating_of(int communicator, int sender, int sender_slot, int offset) {
  const auto [known, is_new] =
      seatings_.try_emplace({cohorts_.kind_of[communicator], sender, sender_slot, offset});
  Seating& seating = known->second;
  if (!is_new) return seating;
  std::map<std::tuple<int, int, Way>, int> sides;
  const auto seat = [&](Rank rank, int id, Way way) {
    const int cohort = cohorts_.cohort_of[rank];
    const int slot = job_.slot_of(rank, id);
    const auto [side, is_first] = sides.try_emplace({cohort, slot, way}, static_cast<int>(sides.size()));
    const std::vector<int> unset(is_first ? cohorts_.ranks[cohort].size() : 0);
    Seating::Side& own = is_first ? seating.sides.emplace_back(Seating::Side{cohort, slot, way, unset, unset})
                                  : seating.sides[side->second];
    const int index = own.by_group.emplace_back(cohorts_.index_of[rank]);
    own.seats[index] = static_cast<int>(seating.seats.size());
    own.groups[index] = own.seats[index] / seating.size;
    seating.seats.push_back({side->second, cohorts_.index_of[rank]});
    seating.ranks.push_back(rank);
  };
  seating.offset = offset;
  seating.size = offset != 0 ? 2 : static_cast<int>(job_.communicators[communicator].ranks.size());
  if (offset == 0) {
    for (const int id : seating.communicators = kinds_[cohorts_.kind_of[communicator]]) {
      for (const Rank rank : job_.communicators[id].ranks) seat(rank, id, Way::kBoth);
    }
    return seating;
  }
  for (const Rank rank : cohorts_.ranks[sender]) {
    const int id = seating.communicators.emplace_back(job_.communicator_of(rank, sender_slot));
    seat(rank, id, Way::kSending);
    seat(job_.call_of(rank, {sender_slot, {}, offset}).send_to, id, Way::kReceiving);
  }
  return seating;
}

const Plan& Catalogue::plan_of(const Series& series, int group) {
  const std::span ranks = series.seating->ranks_of(group);
  const std::uint64_t key =
      hash_of(shape_of(job_.cluster, ranks), series.signature.hash(), series.uneven,
              job_.latency_of(job_.communicators[series.seating->communicators[group]].label).count());
  if (const auto known = plans_.find(key); known != plans_.end()) return known->second;
  const Communicator communicator = job_.communicator(series.seating->communicators[group]);
  std::unique_ptr<Schedule> schedule = series.seating->offset != 0
                                           ? communicator.schedule(series.signature, ranks[0], ranks[1])
                                           : job_.schedule(communicator, series.signature, series.uneven);
  return plans_
      .try_emplace(key, std::move(schedule), series.signature, Ranks(ranks.begin(), ranks.end()), network_)
      .first->second;
}

void Catalogue::price(const std::vector<Series*>& siblings) {
  const Cluster& cluster = job_.cluster;
  const bool shares_links = cluster.fabric.can_block() || cluster.nic.per_node < cluster.gpus_per_node;
  std::vector<std::vector<LinkId>> links;  // by series and group
  std::unordered_map<LinkId, Time> work;
  for (Series* series : siblings) {
    series->is_plain = series->signature.op != Op::kBroadcast;
    for (int group = 0; group < series->seating->groups(); ++group) {
      const std::span ranks = series->seating->ranks_of(group);
      const Price& price = *series->prices.emplace_back(&price_of(plan_of(*series, group)));
      series->paces.push_back({time_of(price.profile.duration)});
      series->is_plain = series->is_plain && price.profile.in_lockstep;
      if (std::ranges::any_of(ranks, [&](Rank rank) { return is_exposed_[rank]; })) expose(*series, group);
      const std::vector<Load>& loads = price.plan->loads();
      const bool may_share = shares_links && cluster.transport(ranks.front(), ranks.back()) == Transport::kNic;
      const std::vector<LinkId>& own =
          links.emplace_back(may_share ? price.plan->links_among(ranks, network_) : std::vector<LinkId>());
      for (std::size_t load = 0; load < own.size(); ++load) {
        if (loads[load].kind != Network::Kind::kNvlink) work[own[load]] += work_of(loads[load]);
      }
    }
  }
  const std::vector<LinkId>* next = links.data();
  for (Series* series : siblings)
    find_bottlenecks(*series, std::exchange(next, next + series->prices.size()), work);
}

/// They are each group's busiest shared link, and those that faults may hit.
void Catalogue::find_bottlenecks(Series& series, const std::vector<LinkId>* links,
                                 const std::unordered_map<LinkId, Time>& work) {
  std::map<LinkId, Bottleneck> found;
  for (std::size_t group = 0; group < series.prices.size(); ++group) {
    const Price& price = *series.prices[group];
    if (links[group].empty() && group > 0 && series.prices[group - 1] == &price) continue;
    std::vector<Time> all;
    std::optional<std::size_t> busiest;
    for (const Load& load : price.plan->loads()) {
      const std::size_t i = all.size();
      all.push_back(links[group].empty() || load.kind == Network::Kind::kNvlink ? work_of(load)
                                                                                : work.at(links[group][i]));
      if (all[i] <= work_of(load)) continue;
      if (!busiest || all[i] > all[*busiest]) busiest = i;
      if (conditions_.may_hit(links[group][i])) found[links[group][i]];
    }
    add_demands(price, all, series);
    if (!busiest) continue;
    // Noise can crowd a link that is not quite full.
    if (2 * all[*busiest] > time_of(price.profile.duration)) found[links[group][*busiest]];
    series.crowding.resize(series.prices.size());
    series.crowding[group] = crowding_of(*price.plan, all);
  }
  for (int group = 0; group < std::ssize(series.prices) && !found.empty(); ++group) {
    for (std::size_t load = 0; load < links[group].size(); ++load) {
      if (const auto known = found.find(links[group][load]); known != found.end())
        known->second.work.emplace_back(group, work_of(series.prices[group]->plan->loads()[load]));
    }
  }
  for (auto& [link, bottleneck] : found) {
    bottleneck.link = link;
    bottleneck.busy = &busy_[{series.seating, link}];
    bottleneck.is_uplink = network_.kind_of(link) == Network::Kind::kUplink;
    bottleneck.other_work = work.at(link);
    for (const auto& [group, own] : bottleneck.work) bottleneck.other_work -= own;
    series.bottlenecks.push_back(std::move(bottleneck));
  }
  if (!job_.noise.has_network_noise() || !series.uses[static_cast<std::size_t>(Transport::kNic)]) return;
  series.noise.resize(series.seating->seats.size());
  for (Series::Pace& pace : series.paces) pace.until = -HUGE_VAL;
}

void Catalogue::expose(Series& series, int group) {
  Series::Exposure& exposure = series.exposed[group];
  const std::span ranks = series.seating->ranks_of(group);
  for (int member = 0; member < std::ssize(ranks); ++member) {
    if (contains(conditions_.victims(), ranks[member])) exposure.victims.push_back(member);
  }
  const std::vector<LinkId> links = series.prices[group]->plan->links_among(ranks, network_);
  for (int load = 0; load < std::ssize(links); ++load) {
    if (conditions_.may_hit(links[load])) exposure.links.emplace_back(load, links[load]);
  }
}

const Price& Catalogue::price_of(const Plan& plan, std::vector<double> shares, const std::vector<int>& down) {
  const auto hash_of_bytes = [](const auto& values) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()});
  };
  Price& price =
      prices_[hash_of(std::bit_cast<std::uintptr_t>(&plan), hash_of_bytes(shares), hash_of_bytes(down))];
  if (price.plan != nullptr) return price;
  shares.resize(plan.loads().size(), 1);
  price = {.plan = &plan, .profile = profile_of(plan, shares)};
  for (const Plan::Path& path : down.empty() ? std::span<const Plan::Path>() : plan.paths())
    price.cut.push_back(
        std::ranges::any_of(path.loads, [&](int load) { return std::ranges::binary_search(down, load); }));
  if (job_.noise.has_network_noise() || job_.noise.has_expert_imbalance()) weigh_members(price, shares);
  return price;
}

const Disturbance& Catalogue::disturbance_of(Series& series, int group, Time time) {
  Series::Exposure& exposure = series.exposed.at(group);
  Disturbance& latest = exposure.latest;
  if (time >= latest.from && time < latest.until) return latest;
  latest = {time, HUGE_VAL, series.prices[group]};
  for (const int member : exposure.victims) {
    const Conditions::Spell& spell = conditions_.of(series.seating->ranks_of(group)[member], time);
    latest.halts = latest.halts || spell.dead || spell.gpu_hangs;
    latest.until = std::min(latest.until, spell.until);
  }
  std::vector<double> shares;
  std::vector<int> down;
  for (const auto& [load, link] : exposure.links) {
    const double share = conditions_.share_of(link, time, latest.until);
    if (share == 1) continue;
    shares.resize(latest.price->plan->loads().size(), 1);
    latest.impaired.push_back(link);
    share == 0 ? down.push_back(load) : static_cast<void>(shares[load] *= share);
  }
  if (!shares.empty()) latest.price = &price_of(*latest.price->plan, std::move(shares), down);
  return latest;
}

}  // namespace faultline::engine
