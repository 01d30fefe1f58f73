// Finds slow links. An edge is the traffic from one rank to one peer in one communicator, and its cost is its time
// on the wire for a byte. An edge is slow if it costs much more than it used to, or than comparable edges do. Slow
// edges accuse the ports at both of their ends, and normal edges clear them; link_blame.cpp then picks the
// smallest part that explains what is left.
#include "faultline/detectors/analyzer/slow_links.hpp"

#include <cmath>
#include <ranges>
#include <unordered_map>

#include <fmt/core.h>

namespace faultline::analyzer {
namespace {

// The length of an observation while a job marks no steps.
constexpr Duration kUnmarkedStep = 10s;

// Messages as small as a barrier's say nothing of bandwidth.
constexpr double kLeastMessage = 64;
constexpr double kBulkMessage = 1 << 20;

// How many flows ECMP may hash onto a link that is meant for one.
constexpr double kMostCollisions = 5;

constexpr std::uint64_t kOutagesToFlap = 2;

double port_speed(const Manifest& manifest, Rank rank, Transport transport) {
  if (transport == Transport::kNvlink && !manifest.nvlink_speeds.empty())
    return manifest.nvlink_speeds[manifest.ranks[rank].host];
  return manifest.port_speeds[static_cast<std::size_t>(transport)];
}

std::uint64_t outages_of(const std::optional<PortState>& port) {
  return port && port->down_events > 0 ? port->down_events - (port->up ? 0 : 1) : 0;
}

}  // namespace

Duration SlowLinks::Flapping::patience() const {
  constexpr Duration kBetweenFirstTwo = 10min;
  if (outages < kOutagesToFlap) return kBetweenFirstTwo;
  return std::max<Duration>(10s, 3 * (last_at - first_at) / static_cast<std::int64_t>(outages - 1));
}

SlowLinks::SlowLinks(const JobView& view, const DetectorSettings& settings, Duration hang_after)
    : view_(view),
      shortest_window_(settings.window),
      hang_after_(hang_after),
      slow_link_(settings.slow_link),
      census_(view),
      edges_(view.ranks()),
      ranks_on_nic_(view.ranks()) {
  for (const RankInfo& rank : view.manifest().ranks) ++ranks_on_nic_[rank.nic];
}

void SlowLinks::observe(const Report& report, Duration now) {
  steps_ = std::max(steps_, report.steps);
  count_traffic(report);
  count_outages(report, now);
}

void SlowLinks::count_traffic(const Report& report) {
  std::vector<Watched>& edges = edges_[report.rank];
  if (report.rank + 1 < view_.ranks()) prefetch_elements(edges_[report.rank + 1]);
  for (const CommunicatorReport& communicator : report.communicators) {
    const CommunicatorReport* earlier = view_.report(report.rank).communicator(communicator.id);
    for (std::size_t i = 0; i < communicator.lanes.size(); ++i) {
      const Lane& lane = communicator.lanes[i];
      const LaneCounters before =
          earlier != nullptr && i < earlier->lanes.size() ? earlier->lanes[i].counters : LaneCounters{};
      if (lane.peer == kNoRank || lane.counters.bytes_sent <= before.bytes_sent) continue;
      auto edge = std::ranges::find_if(
          edges, [&](const Watched& e) { return e.communicator == communicator.id && e.to == lane.peer; });
      if (edge == edges.end()) edge = edges.insert(edge, watch(communicator.id, report.rank, lane));
      edge->sent.bytes += lane.counters.bytes_sent - before.bytes_sent;
      edge->sent.messages += lane.counters.sends_done - before.sends_done;
      edge->sent.wire += lane.counters.wire - before.wire;
    }
  }
}

void SlowLinks::count_outages(const Report& report, Duration now) {
  for (const Transport transport : kTransports) {
    const std::uint64_t before = outages_of(view_.report(report.rank).port(transport));
    const std::uint64_t outages = outages_of(report.port(transport));
    const std::optional<PortState>& port = report.port(transport);
    if (port && !port->up && (outages > before || !down_since_.contains({transport, report.rank})))
      down_since_[{transport, report.rank}] = now;
    if (outages <= before) continue;
    // An outage that was long enough to be a hang is a fault of its own.
    const auto down =
        port->up ? down_since_.extract({transport, report.rank}) : decltype(down_since_)::node_type{};
    if (down && now - down.mapped() >= hang_after_) continue;
    Flapping& flapping = flapping_.try_emplace({transport, report.rank}, Flapping{.first_at = now}).first->second;
    flapping.outages += outages - before;
    flapping.last_at = now;
  }
}

Findings SlowLinks::find(Duration now) {
  std::erase_if(flapping_,
                [&](const auto& entry) { return now - entry.second.last_at > entry.second.patience(); });
  const Duration elapsed = now - closes_.back();
  const bool whole_step =
      steps_ == 0 ? elapsed >= kUnmarkedStep : steps_ > steps_at_close_ && elapsed >= shortest_window_;
  if (whole_step || now - looked_at_ >= shortest_window_) close_observations(whole_step, now);
  Findings findings;
  for (const Transport transport : kTransports) find_on(transport, now, findings);
  reported_.clear();
  for (const Finding& finding : findings) reported_ = united(reported_, finding.ranks);
  return findings;
}

void SlowLinks::prefetch_after(Rank from) const {
  if (from + 2 >= view_.ranks()) return;
  prefetch_elements(edges_[from + 2]);
  for (const Watched& edge : edges_[from + 1]) edge.test.prefetch_past();
}

void SlowLinks::close_observations(bool whole_step, Duration now) {
  const auto has_traffic = [](const Watched& edge) {
    return edge.sent.message_size() >= kLeastMessage && edge.sent.wire > 0s;
  };
  struct Like {
    std::vector<double> costs;
    int lanes = 0;
    Cohort cohort;
  };
  std::unordered_map<std::uint64_t, Like> cohorts;
  std::vector<const Cohort*> cohort_by_edge;
  census_.start_again();
  if (whole_step) census_.count_all();
  for (Rank from = 0; whole_step && from < view_.ranks(); ++from) {
    if (from + 2 < view_.ranks()) prefetch_elements(edges_[from + 2]);
    for (Watched& edge : edges_[from]) {
      if (!has_traffic(edge)) continue;
      count_lanes(edge);
      Like& like = cohorts[edge.cohort()];
      if (like.costs.empty()) like.lanes = edge.lanes[0];
      like.costs.push_back(edge.sent.cost());
      cohort_by_edge.push_back(&like.cohort);
    }
  }
  for (auto& [key, like] : cohorts) like.cohort = Cohort::of(std::move(like.costs), like.lanes);

  auto cohort = cohort_by_edge.begin();
  suspected_senders_.clear();
  for (Rank from = 0; from < view_.ranks(); ++from) {
    prefetch_after(from);
    std::array<std::optional<Crowd>, 2> crowds;  // by Transport
    for (Watched& edge : edges_[from]) {
      if (has_traffic(edge) && (whole_step || edge.test.is_blatant(edge.sent, {.slow_link = slow_link_}))) {
        if (!whole_step) count_lanes(edge);
        std::optional<Crowd>& crowd = crowds[static_cast<std::size_t>(edge.transport)];
        if (!crowd) crowd = census_.crowd_at(from, edge.transport, 16 * kLeastMessage);
        EdgeTest::Context context = context_of(from, edge, *crowd);
        if (!whole_step && !edge.test.is_blatant(edge.sent, context)) continue;
        if (whole_step) context.peers = **cohort++;
        edge.test.observe(edge.sent, context);
        if (edge.test.is_suspect() || edge.test.was_clearly_normal()) edge.observed_from = edge.started_at;
        edge.feels_ports = (edge.sent.message_size() >= kBulkMessage || edge.test.was_at_its_best()) &&
                           !crosses_thin_uplink(from, edge);
        edge.bytes_per_second =
            static_cast<double>(edge.sent.bytes) / to_seconds(std::max<Duration>(now - edge.started_at, 1ms));
        edge.neighbours = context.peer_tolerance;
        edge.sharing = context.sharing;
        // Lanes to different peers may have taken turns, so a fast one vouches only for those beside it.
        const int channels = std::min(edge.lanes[0], census_.lanes_to(from, edge.communicator, edge.to));
        edge.port_rate = (edge.test.is_suspect() ? edge.lanes[0] : channels) / edge.sent.cost();
      } else if (!whole_step) {
        continue;
      }
      edge.sent = {};
      edge.started_at = now;
    }
    if (std::ranges::any_of(edges_[from], [](const Watched& edge) { return edge.test.is_suspect(); }))
      suspected_senders_.push_back(from);
  }
  looked_at_ = now;
  if (!whole_step) return;
  closes_ = {closes_.back(), now};
  steps_at_close_ = steps_;
}

SlowLinks::Watched SlowLinks::watch(int communicator, Rank from, const Lane& lane) const {
  const RankInfo& sender = view_.manifest().ranks[from];
  const RankInfo& receiver = view_.manifest().ranks[lane.peer];
  const bool changes_leaf = lane.transport == Transport::kNic && sender.leaf != receiver.leaf;
  const std::size_t label = std::hash<std::string>{}(view_.manifest().communicators[communicator].label);
  return {.communicator = communicator,
          .from = from,
          .to = lane.peer,
          .transport = lane.transport,
          .started_at = closes_.back(),
          .path_kind = hash_of(label, lane.transport, sender.role, receiver.role, changes_leaf)};
}

std::uint64_t SlowLinks::Watched::cohort() const {
  return path_kind + hash_of(std::lround(3 * std::log2(sent.message_size())), std::bit_cast<std::uint64_t>(lanes));
}

void SlowLinks::count_lanes(Watched& edge) {
  const double size = edge.sent.message_size();
  edge.lanes = {census_.busy_lanes(edge.from, edge.communicator, edge.transport, size, edge.to),
                census_.busy_lanes(edge.to, edge.communicator, edge.transport, size, edge.from)};
}

bool SlowLinks::crosses_thin_uplink(Rank from, const Watched& edge) const {
  const Manifest& manifest = view_.manifest();
  return edge.transport == Transport::kNic && (manifest.oversubscription > 1 || manifest.hashes_routes) &&
         manifest.ranks[from].leaf != manifest.ranks[edge.to].leaf;
}

EdgeTest::Context SlowLinks::context_of(Rank from, const Watched& edge, const Crowd& crowd) const {
  const Manifest& manifest = view_.manifest();
  double others = edge.transport == Transport::kNic ? ranks_on_nic_[manifest.ranks[from].nic] : 1;
  if (crosses_thin_uplink(from, edge))
    others *= manifest.oversubscription * (manifest.hashes_routes ? kMostCollisions : 1);
  // Lanes may take turns or all send at once, as their ranks' timing has it. Every schedule receives as it sends.
  const double speed = port_speed(manifest, from, edge.transport);
  const int lanes = std::max(edge.lanes[0], edge.lanes[1]);
  return {.slow_link = slow_link_,
          .sharing = others * std::max({crowd.lanes / std::max(lanes, 1), crowd.communicators, 1.0}),
          .healthy_cost = speed > 0 ? lanes / speed : 0,
          .peer_tolerance = others,
          .start = edge.started_at};
}

/// A normal edge clears its ports. But one that is held back anyway, by latency or by an uplink, might not notice
/// a fault, and clears a port only by being faster than the port's slow edges.
std::set<Port> SlowLinks::healthy_ports(Transport transport, Duration since) const {
  constexpr double kClearlyFaster = 1.15;
  // A port that is slow for most of its bytes is not cleared by the rest, which a busier port may have held back.
  constexpr double kLeastNormalShare = 0.45;
  struct Traffic {
    double slow_rate = 0;
    double normal_rate = 0;
    double slow_bytes = 0;
    double normal_bytes = 0;
    std::optional<Duration> slow_since;
  };
  std::vector<Traffic> by_port(view_.ranks());
  const auto for_each_end = [&](const auto& senders, bool is_slow, const auto& visit) {
    for (const Rank from : senders) {
      if (from + 2 < view_.ranks()) prefetch_elements(edges_[from + 2]);
      for (const Watched& edge : edges_[from]) {
        if (edge.transport != transport || edge.test.is_suspect() != is_slow) continue;
        for (const Rank end : {edge.from, edge.to})
          visit(edge, by_port[port_of(view_.manifest(), end, transport)]);
      }
    }
  };
  double slowest = HUGE_VAL;
  for_each_end(suspected_senders_, true, [&](const Watched& edge, Traffic& port) {
    slowest = std::min(slowest, edge.port_rate);
    port.slow_rate = std::max(port.slow_rate, edge.port_rate);
    port.slow_bytes += edge.bytes_per_second;
    if (edge.test.is_confirmed())
      port.slow_since = std::max(port.slow_since.value_or(0s), edge.test.suspect_since());
  });
  for_each_end(std::views::iota(0, view_.ranks()), false, [&](const Watched& edge, Traffic& port) {
    // What counts is what a port has carried since its own edges turned slow, whatever has happened elsewhere.
    if (edge.observed_from <= port.slow_since.value_or(since)) return;
    port.normal_rate = std::max(port.normal_rate, edge.feels_ports ? HUGE_VAL : edge.port_rate);
    port.normal_bytes += edge.bytes_per_second;
  });
  std::set<Port> ports;
  for (Port port = 0; port < std::ssize(by_port); ++port) {
    const Traffic& traffic = by_port[port];
    if (traffic.normal_rate > kClearlyFaster * (traffic.slow_rate > 0 ? traffic.slow_rate : slowest) &&
        traffic.normal_bytes >= kLeastNormalShare * (traffic.normal_bytes + traffic.slow_bytes))
      ports.insert(ports.end(), port);
  }
  return ports;
}

void SlowLinks::find_on(Transport transport, Duration now, Findings& findings) const {
  LinkEvidence evidence{transport};
  std::vector<const Watched*> suspects;
  Duration since = kNever;

  for (const Rank from : suspected_senders_) {
    for (const Watched& edge : edges_[from]) {
      if (edge.transport != transport || !edge.test.is_suspect()) continue;
      evidence.bad_edges.push_back({from, edge.to});
      suspects.push_back(&edge);
      if (!edge.test.is_confirmed()) continue;
      since = since == kNever ? edge.test.suspect_since() : std::max(since, edge.test.suspect_since());
    }
  }
  for (const auto& [key, flapping] : flapping_) {
    const bool is_used =
        std::ranges::any_of(view_.report(key.second).communicators, [&](const CommunicatorReport& c) {
          return std::ranges::find(c.lanes, transport, &Lane::transport) != c.lanes.end();
        });
    if (key.first == transport && flapping.outages >= kOutagesToFlap && is_used) {
      evidence.bad_ports.insert(port_of(view_.manifest(), key.second, transport));
    }
  }
  if (since == kNever && evidence.bad_ports.empty()) return;
  evidence.healthy_ports = healthy_ports(transport, since);

  for (const LinkCulprit& culprit : blame_links(view_, evidence)) {
    Finding finding{.fault_class = FaultClass::kS2,
                    .ranks = culprit.ranks,
                    .component = culprit.component,
                    .is_ambiguous = culprit.is_ambiguous};
    if (culprit.admits_it) {
      const auto flapping = std::ranges::find_if(flapping_, [&](const auto& entry) {
                              return entry.first.first == transport && contains(culprit.ranks, entry.first.second);
                            })->second;
      finding.since = flapping.first_at;
      finding.evidence = as_sentence(
          fmt::format("{} has gone down and come back {} times in {}; reseat or replace the cable", culprit.name,
                      flapping.outages, approximately(now - flapping.first_at + view_.manifest().period)));
      findings.push_back(std::move(finding));
      continue;
    }
    const auto merit = [&](int i) {
      return std::pair(suspects[i]->test.is_confirmed(), suspects[i]->test.slowdown());
    };
    const int worst = std::ranges::max(culprit.edges, {}, merit);
    const EdgeTest& test = suspects[worst]->test;
    // A whole step of other traffic may yet clear one end, or some of the ports.
    const bool may_become_clear =
        (culprit.is_ambiguous || culprit.has_many_ports) && closes_.front() <= test.suspect_since();
    const bool is_blatant =
        std::ranges::any_of(culprit.edges, [&](int i) { return suspects[i]->test.was_blatant(); });
    // One slow part shifts the job's timing, and with it how shared links are shared elsewhere.
    // A bad port would spoil all communicators that use it.
    const bool spoils_one = std::ranges::all_of(
        culprit.edges, [&](int i) { return suspects[i]->communicator == suspects[worst]->communicator; });
    const double by_sharing = spoils_one ? suspects[worst]->sharing : suspects[worst]->neighbours;
    const bool may_be_echo = !(reported_.empty() && findings.empty()) && test.slowdown() <= by_sharing;
    const bool is_contended = (culprit.looks_healthy || may_be_echo) && !is_blatant;
    const bool is_known = std::ranges::includes(reported_, culprit.ranks);
    if (!test.is_confirmed() || (!is_known && (may_become_clear || is_contended))) continue;
    finding.since = test.suspect_since();
    finding.severity = test.slowdown();
    finding.evidence = as_sentence(fmt::format(
        "{} is slow: messages from rank {} to rank {} spend {:.1f} times as long on the wire as {}{}; {}",
        culprit.name, evidence.bad_edges[worst].from, evidence.bad_edges[worst].to, test.slowdown(),
        test.by_peers_alone() ? "on like connections" : "they used to",
        culprit.edges.size() > 1
            ? fmt::format(", and {} connections through it are slow in all", culprit.edges.size())
            : "",
        culprit.is_ambiguous ? "the evidence fits either end, so test both"
                             : "check its link speed, its error counters and foreign traffic"));
    findings.push_back(std::move(finding));
  }
}

}  // namespace faultline::analyzer
