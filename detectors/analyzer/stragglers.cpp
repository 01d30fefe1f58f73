#include "faultline/detectors/analyzer/stragglers.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include "faultline/detectors/analyzer/ledger.hpp"
#include "faultline/detectors/analyzer/thresholds.hpp"

namespace faultline::analyzer {
namespace {

/// Calls `visit` once with each set of peers.
void for_each_circle(const std::vector<const Ranks*>& peers, const auto& visit) {
  for (Rank rank = 0; rank < std::ssize(peers); ++rank) {
    if (peers[rank] != nullptr && peers[rank]->front() == rank) visit(*peers[rank]);
  }
}

/// They show a median as well as thousands do.
Ranks a_few_dozen_of(const Ranks& ranks) {
  Ranks few;
  for (std::size_t i = 0; i < ranks.size(); i += 1 + ranks.size() / 61) few.push_back(ranks[i]);
  return few;
}

}  // namespace

double limit_of_least_busy(std::span<double> times, double tolerance) {
  const double limit = quantile(times, kShareOfOddRanks) * (1 + tolerance);
  return quantile(times, 0.5) <= limit ? HUGE_VAL : limit;
}

Stragglers::Circles::Circles(int ranks, const ExcessTests::Options& options)
    : tests(ranks, options), peers(ranks), excesses(ranks) {}

Stragglers::Stragglers(const JobView& view, const Laps& laps, const DetectorSettings& settings, SuspectLog& log)
    : view_(view),
      laps_(laps),
      log_(log),
      least_excess_(std::max({settings.slow_compute - 1 - kUnseenExcess, (settings.slow_compute - 1) / 3,
                              view.manifest().sight.load_noise})),
      group_of_(view.ranks(), -1),
      meter_(view),
      groups_(view.ranks(), {.least_excess = least_excess_,
                             .strictness = strictness_of(settings),
                             .allowance = kUsualGpuExcess,
                             .most_spread = kWidestSoundSpread}),
      steady_groups_(groups_),
      earlier_excesses_(view.ranks(), ExcessTests::kUnobserved),
      open_efforts_(view.ranks()),
      roles_(groups_),
      stages_(view.roles().size(), {std::max(kLeastStageExcess, least_excess_), strictness_of(settings)}),
      histories_(view.ranks()) {
  // Under keys that no communicator has.
  for (const Ranks& role : view.roles()) {
    const Ranks& kept = members_[-1 - static_cast<int>(members_.size())] = role;
    for (const Rank rank : role) roles_.peers[rank] = &kept;
  }
}

void Stragglers::forget_laps() {
  for (ExcessTests* tests : {&roles_.tests, &stages_}) tests->reset();
  for (Circles* circles : {&groups_, &steady_groups_, &roles_}) circles->swings.clear();
}

void Stragglers::observe(const Report& report) {
  if (const CommunicatorReport* group = report.communicator(group_of_[report.rank]))
    meter_.note(report.rank, group->collectives, group->milestones);
}

void Stragglers::choose_groups() {
  const Manifest& manifest = view_.manifest();
  std::vector<int> chosen(view_.ranks(), -1);
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    const std::vector<CommunicatorReport>& all = view_.report(rank).communicators;
    if (chosen[rank] >= 0 || all.empty()) continue;
    const CommunicatorReport& busiest = *std::ranges::max_element(all, {}, [&](const CommunicatorReport& each) {
      return std::pair(each.collectives > 0 && manifest.communicators[each.id].shares_input, each.collectives);
    });
    const Ranks& members = manifest.communicators[busiest.id].ranks;
    const auto is_free_peer = [&](Rank other) {
      return chosen[other] < 0 && manifest.ranks[other].role == manifest.ranks[rank].role;
    };
    if (busiest.collectives == 0 || !std::ranges::all_of(members, is_free_peer)) continue;
    members_.try_emplace(busiest.id, members);
    for (const Rank member : members) chosen[member] = busiest.id;
  }
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    if (std::exchange(group_of_[rank], chosen[rank]) == chosen[rank]) continue;
    meter_.forget(rank);
    groups_.peers[rank] = steady_groups_.peers[rank] = chosen[rank] >= 0 ? &members_[chosen[rank]] : nullptr;
  }
}

void Stragglers::compare(const Ranks& peers, const std::vector<Effort>& efforts, Circles& circles) {
  const Ranks known = those_of(peers, [&](Rank rank) { return efforts[rank].is_known; });
  if (known.size() < 2 || 2 * known.size() < peers.size()) return;
  // A rank that hardly works is judged by the time that has passed, or any blip would be a large ratio.
  const double least_work = kLeastWorkShare * efforts[known.front()].length;
  std::vector<double> times;
  std::vector<double> references;
  for (const Rank rank : known) {
    times.push_back(efforts[rank].own + least_work);
    // Whoever is quickest in this window is so partly by chance, so the window before chooses the reference.
    if (!circles.tests.subjects()[rank].is_set_apart) references.push_back(efforts[rank].own);
  }
  const double noise = std::max(circles.tests.usual_noise(), circles.swing());
  const double limit = limit_of_least_busy(times, kSoundGpuExcess + kDeviationsAmongPeers * noise);
  for (const Rank rank : known) circles.tests.set_apart(rank, efforts[rank].own + least_work > limit);
  if (references.empty() || (references.size() == known.size() && limit < HUGE_VAL)) return;
  const double usual = quantile(references, 0.5);
  for (const Rank rank : known) {
    // The median of two is one of them.
    const double reference = known.size() == 2 ? efforts[known[0] + known[1] - rank].own : usual;
    circles.excesses[rank] = static_cast<float>((efforts[rank].own - reference) / std::max(usual, least_work));
  }
}

void Stragglers::observe(Circles& circles, const Window& window) {
  circles.tests.observe(circles.excesses, window);
  for (const Rank rank : circles.tests.suspects()) {
    if (!circles.tests.subjects()[rank].is_raised)
      log_.note({{rank}, "own time", false, circles.tests.doubt(rank), window.end});
  }
}

void Stragglers::compare_groups(const std::optional<Window>& window, Duration now) {
  std::vector<float>& excesses = steady_groups_.excesses;
  std::ranges::fill(excesses, ExcessTests::kUnobserved);
  for_each_circle(groups_.peers, [&](const Ranks& members) {
    if (!meter_.cut(members, now)) return;
    compare(members, meter_.efforts(), steady_groups_);
    const bool is_whole = std::ranges::all_of(members, [&](Rank rank) { return meter_.efforts()[rank].is_known; });
    for (const Rank rank : is_whole ? members : Ranks{}) {
      const Effort& more = meter_.efforts()[rank];
      Effort& open = open_efforts_[rank];
      open = {true, open.own + more.own, open.length + more.length, 0,
              open.is_known ? open.began_at : more.began_at};
    }
  });
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    if (std::isnan(excesses[rank])) continue;
    const float before = std::exchange(earlier_excesses_[rank], excesses[rank]);
    excesses[rank] = std::isnan(before) ? before : std::min(before, excesses[rank]);
  }
  if (!window) return;
  std::ranges::fill(groups_.excesses, ExcessTests::kUnobserved);
  if (window->is_valid) {
    for_each_circle(groups_.peers, [&](const Ranks& members) { compare(members, open_efforts_, groups_); });
    observe(steady_groups_, *window);
  }
  observe(groups_, *window);
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    histories_[rank].measured_since = std::exchange(open_efforts_[rank], {}).began_at;
    if (!std::isnan(excesses[rank])) earlier_excesses_[rank] = ExcessTests::kUnobserved;
  }
  choose_groups();
}

/// A fault changes the shares once, and uneven work in every lap. That shows before any excess can be trusted.
void Stragglers::measure_swing(Circles& circles) const {
  if (laps_.size() < 2) return;
  const std::array laps{&laps_.back(), &laps_[laps_.size() - 2]};
  std::vector<double> changes;
  for_each_circle(circles.peers, [&](const Ranks& peers) {
    const Ranks known = those_of(
        peers, [&](Rank rank) { return laps[0]->efforts[rank].is_known && laps[1]->efforts[rank].is_known; });
    std::array<double, 2> means{};
    for (const int i : {0, 1}) {
      for (const Rank rank : known) means[i] += laps[i]->efforts[rank].own / static_cast<double>(known.size());
      means[i] = std::max(means[i], kLeastWorkShare * laps[i]->seconds);
    }
    for (const Rank rank : known.size() > 1 ? known : Ranks{})
      changes.push_back(std::abs(laps[0]->efforts[rank].own / means[0] - laps[1]->efforts[rank].own / means[1]));
  });
  if (!changes.empty()) circles.swings.push(quantile(changes, 0.5));
}

/// By each role's quickest rank and step, so that neither a straggler in it nor a pause counts.
void Stragglers::compare_stages(const Lap& lap) {
  std::vector<float> works;
  for (const Ranks& role : view_.roles())
    works.push_back(static_cast<float>(lap.quantile_of(role, &Effort::quickest, 0)));
  const float all = std::accumulate(works.begin(), works.end(), 0.0F);
  if (works.size() < 2 || !view_.sees_own_time() || std::ranges::min(works) <= 0) return;
  for (float& work : works) work = std::log(work / (all - work));
  stages_.observe(works, lap.window);
}

/// From the laps since the first of them fell behind, and not at every lap, as it takes a pass over them all.
std::optional<double> Stragglers::cost_of(const Findings& findings) {
  const Duration onset = std::ranges::min(findings, {}, &Finding::since).since;
  const std::vector<const Lap*> since =
      laps_where(laps_, [&](const Lap& lap) { return lap.window.start >= onset; });
  // A probe that times waits will mark steps too, and laps that are guessed before that are none.
  if (since.empty() || (view_.totals().steps == 0 && view_.report(0).times_waits)) return std::nullopt;
  const Duration now = since.back()->window.end;
  if (costed_at_ > onset && kCostingsInAFault * (now - costed_at_) <= now - onset) return cost_;
  costed_at_ = now;
  const Ranks slow = those_of(suspects(), [&](Rank rank) {
    return histories_[rank].is_confirmed || (roles_.tests.is_in_doubt(rank) && is_slow_in_two_steps(rank, roles_));
  });
  return cost_ = Ledger(view_, since, slow).cost_of_slow_ranks().figure();
}

void Stragglers::compare_roles() {
  const Lap& lap = laps_.back();
  measure_swing(groups_);
  steady_groups_.swings = groups_.swings;
  measure_swing(roles_);
  roles_.tests.set_least_noise(roles_.swing());
  std::ranges::fill(roles_.excesses, ExcessTests::kUnobserved);
  for_each_circle(roles_.peers, [&](const Ranks& role) { compare(role, lap.efforts, roles_); });
  observe(roles_, lap.window);
  compare_stages(lap);
  for (Rank rank = 0; rank < view_.ranks(); ++rank) {
    History& history = histories_[rank];
    const auto is_clear = [&](const Circles& circles) { return circles.tests.subjects()[rank].evidence == 0; };
    if (is_clear(steady_groups_) && is_clear(groups_) && is_clear(roles_) &&
        stages_.subjects()[view_.role_of(rank)].evidence == 0) {
      history = {};
    } else if (roles_.excesses[rank] >
               (history.is_confirmed && roles_.swing() < least_excess_ ? history.excess / 3 : -HUGE_VALF)) {
      history.excess += (roles_.excesses[rank] - history.excess) / (history.excess == 0 ? 1.0F : 3.0F);
    }
  }
}

/// Work that a rank does by itself now and then, such as logging or an evaluation, is in single steps.
bool Stragglers::is_slow_in_two_steps(Rank rank, const Circles& circles) const {
  if (circles.peers[rank] == nullptr || circles.swings.size() == 0) return false;
  const Ranks peers = those_of(a_few_dozen_of(*circles.peers[rank]), [&](Rank peer) {
    return peer != rank && !circles.tests.subjects()[peer].is_set_apart;
  });
  const ExcessTests::Subject& subject = circles.tests.subjects()[rank];
  double least = subject.allowed + kLeastSteadyShare * std::max(least_excess_, subject.level());
  // Of its quickest step in each lap, from the last one back.
  std::vector<double> excesses;
  for (const Lap& lap : std::views::reverse(laps_)) {
    const bool holds_onset = lap.window.start <= subject.since + view_.manifest().period;
    if (excesses.size() >= 2 && (holds_onset || excesses.size() == kLapsOfSteadiness)) break;
    if (!lap.efforts[rank].is_known) continue;
    const double usual = lap.quantile_of(peers, &Effort::quickest, 0.5);
    excesses.push_back(usual > 0 ? lap.efforts[rank].quickest / usual - 1 : 0);
  }
  if (excesses.size() < 2) return false;
  // Steps with a suspected hang make no laps, so the last lap may be from long before the doubt.
  if (const Window& latest = laps_.back().window; latest.end + latest.length() < subject.since) return false;
  least = std::max(least, kLeastShareOfOtherStep * std::max(excesses[0], excesses[1]));
  const Effort& last = laps_.back().efforts[rank];
  const bool is_slow_again = last.is_known && groups_.excesses[rank] > std::max(least, excesses[0] / 2) &&
                             histories_[rank].measured_since >= last.began_at + from_seconds(last.length);
  // The quickest of many uneven steps is mostly chance.
  const Summary all = summarize(excesses);
  if (laps_.back().steps() >= kManySteps && all.mean - kDeviationsAmongPeers * all.error() < least) return false;
  return excesses[0] > least && (is_slow_again || excesses[1] > least);
}

const Stragglers::Circles* Stragglers::circles_that_raised(Rank rank) const {
  for (const Circles* circles : {&groups_, &steady_groups_, &roles_}) {
    const ExcessTests::Subject& subject = circles->tests.subjects()[rank];
    const bool is_sound =
        subject.whole_level() < kSoundGpuExcess &&
        subject.whole_level() < std::max(2.0 * subject.usual, kDeviationsAmongPeers * circles->tests.spread());
    // The windows of one step share its samples, so many of them prove no more than one does.
    const bool stands_out = circles == &roles_ || (circles->swing() < kMostSwing &&
                                                   subject.whole_level() > kSwingsOfSlowRank * circles->swing());
    if (subject.is_raised && !is_sound &&
        (histories_[rank].is_confirmed || (stands_out && is_slow_in_two_steps(rank, *circles))))
      return circles;
  }
  return nullptr;
}

/// By where its extra time has gone since the onset. One pause on the host can be as long as all that a slightly
/// slow GPU has lost, so the GPU's own time has the last word.
Component Stragglers::component_of(Rank rank, Duration onset, double factor) const {
  if (!view_.report(rank).host_time()) return Component::kUnknown;
  const Ranks all = a_few_dozen_of(view_.all());
  const bool is_in_group = steady_groups_.tests.is_in_doubt(rank) && groups_.peers[rank] != nullptr;
  const Ranks peers = a_few_dozen_of(*(is_in_group ? groups_ : roles_).peers[rank]);
  double extra = 0;
  double on_host = 0;
  double on_gpu = 0;
  for (const Lap& lap : laps_ | std::views::reverse | std::views::take(kLapsOfSteadiness)) {
    const Effort& effort = lap.efforts[rank];
    const auto gpu_time = [](const Effort& each) { return each.own - each.on_host; };
    if (effort.is_known) {
      on_host += effort.on_host - lap.quantile_of(all, &Effort::on_host, kShareOfOddRanks);
      on_gpu += gpu_time(effort) - lap.quantile_of(peers, gpu_time, 0.25);
    }
    // The wait at a step's start may have been counted in the lap before it.
    if (lap.window.end <= onset) break;
    extra += effort.quickest * lap.steps() * (1 - 1 / factor);
  }
  return 2 * on_host > extra && on_gpu < kShareOfSlowGpu * extra ? Component::kHost : Component::kGpu;
}

/// Empty unless they are so many, or so regular, that no node can be at fault.
std::string Stragglers::pattern_of(const Ranks& suspects) const {
  std::set<int> hosts;
  std::set<int> gpus;
  for (const Rank rank : suspects) {
    hosts.insert(view_.host_of(rank));
    gpus.insert(view_.manifest().ranks[rank].gpu);
  }
  const std::size_t all_hosts = view_.manifest().hosts.size();
  const bool is_everywhere = hosts.size() > 1 && 2 * hosts.size() > all_hosts;
  if (is_everywhere && gpus.size() * all_hosts < view_.manifest().ranks.size() &&
      4 * suspects.size() > 3 * gpus.size() * all_hosts && suspects.size() > 2)
    return fmt::format("GPU{} {} of {} node", gpus.size() > 1 ? "s" : "", fmt::join(gpus, ", "),
                       hosts.size() == all_hosts ? "every" : "nearly every");
  const bool is_scattered = suspects.size() < all_hosts && 2 * gpus.size() > suspects.size();
  return (is_everywhere && !is_scattered) || 2 * std::ssize(suspects) > view_.ranks()
             ? fmt::format("{} of the {} ranks", suspects.size(), view_.ranks())
             : "";
}

Finding Stragglers::finding_on(Rank rank, const ExcessTests::Subject& subject, double factor,
                               std::string_view reference, const std::string& pattern) const {
  const Component component = component_of(rank, subject.since, factor);
  const bool is_broken = component == Component::kGpu && pattern.empty() && factor >= kLeastFactorToDrain;
  std::string advice = "its probe cannot tell whether on the GPU or on the host, so profile it";
  if (component == Component::kHost)
    advice = "its GPU is idle meanwhile, so check the data loader and the host's CPU and storage";
  if (component == Component::kGpu)
    advice = fmt::format("the time is spent on the GPU, so check its clocks, temperature and power{}",
                         is_broken ? ", and drain the node" : "");
  if (!pattern.empty())
    advice +=
        fmt::format(". The same holds for {}, so look for what those share; no one node is at fault", pattern);
  return {.fault_class = FaultClass::kS1,
          .ranks = {rank},
          .component = component,
          .since = subject.since,
          .severity = factor,
          .evidence = as_sentence(
              fmt::format("{} takes about {:.2f} times as long as {} for the same work, not counting waits, "
                          "over {} windows; {}",
                          view_.describe({rank}), factor, reference, subject.windows, advice)),
          .host = view_.host_of(rank),
          .action = is_broken ? Action::kDrain : Action::kInvestigate,
          .is_from_the_start =
              2 * roles_.tests.subjects()[rank].usual > histories_[rank].excess && histories_[rank].excess > 0,
          .is_of_pattern = !pattern.empty()};
}

Ranks Stragglers::suspects() const {
  return united(united(groups_.tests.suspects(), steady_groups_.tests.suspects()), roles_.tests.suspects());
}

/// A rank that is far slower than the other suspects is no part of their pattern.
std::vector<Ranks> Stragglers::suspects_by_excess() const {
  std::vector<std::pair<double, Rank>> ordered;
  for (const Rank rank : suspects()) {
    double excess = least_excess_;
    for (const Circles* circles : {&groups_, &steady_groups_, &roles_}) {
      if (circles->tests.is_in_doubt(rank))
        excess = std::max(excess, circles->tests.subjects()[rank].whole_level());
    }
    ordered.emplace_back(excess, rank);
  }
  std::ranges::sort(ordered);
  std::vector<Ranks> kinds;
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    if (i == 0 || ordered[i].first > kExcessOfAnotherCause * ordered[i - 1].first) kinds.emplace_back();
    kinds.back().push_back(ordered[i].second);
  }
  for (Ranks& ranks : kinds) std::ranges::sort(ranks);
  return kinds;
}

Findings Stragglers::find(Duration now) {
  Findings findings;
  const std::vector<Ranks> kinds = suspects_by_excess();
  for (const Ranks& alike : kinds) {
    const std::string pattern = pattern_of(alike);
    for (const Rank rank : alike) {
      const Circles* circles = circles_that_raised(rank);
      if (circles == nullptr) continue;
      histories_[rank].is_confirmed = true;
      const ExcessTests::Subject& subject = circles->tests.subjects()[rank];
      // The test's level stays as it was raised, and a fault can grow.
      const double lately = histories_[rank].excess - kSwingsOfSlowRank * roles_.swing();
      const double excess = lately > kGrowthToRestate * subject.whole_level() ? lately : subject.whole_level();
      findings.push_back(finding_on(rank, subject, 1 + excess, "its least busy peers", pattern));
      log_.note({{rank}, "own time", true, "behind for longer than noise explains", now});
    }
  }
  // All wait for the slowest, so from now on no step shows what a much less slow rank costs.
  const double worst = findings.empty() ? 0 : findings.back().severity - 1;
  const std::optional<double> cost = findings.empty() ? std::nullopt : cost_of(findings);
  for (Finding& finding : findings) {
    const bool is_hidden = kinds.size() > 1 && kExcessOfAnotherCause * (finding.severity - 1) <= worst;
    finding.step_cost = is_hidden ? std::nullopt : cost;
    finding.is_from_the_start = finding.is_from_the_start || is_hidden;
  }
  if (!findings.empty()) return findings;
  for (const int role : stages_.suspects()) {
    const ExcessTests::Subject& subject = stages_.subjects()[role];
    if (!subject.is_raised) continue;
    const Ranks& ranks = view_.roles()[role];
    const std::string whole = view_.host_of(ranks.front()) == view_.host_of(ranks.back()) ? "" : "its whole stage";
    for (const Rank rank : ranks)
      findings.push_back(finding_on(rank, subject, std::exp(subject.level()), "it used to", whole));
  }
  return findings;
}

}  // namespace faultline::analyzer
