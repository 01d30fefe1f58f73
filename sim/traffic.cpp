// Decides which ops need SimGrid. Each moving op adds the rate that it wants to each of its links. While every
// link can serve all of its users, an op's end is just a timer. When a link cannot, its users become SimGrid flows
// over their crowded links, and the time that they lose is charged to their messages on those links.
#include "faultline/sim/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace faultline::sim {
namespace {

// A barrier beside a bulk transfer is not worth a flow.
constexpr double kToleratedExcess = 1.002;

// A link's weight in a flow is how often it stands in the route.
constexpr double kHeaviestWeight = 256;

// SimGrid cannot add a link to a flow, and both starting and solving one take the square of its route's length.
// So beyond this many crowded links, the flow crosses one of each sort, and has stand-ins on the others.
constexpr std::size_t kLongestRoute = 96;

// A stand-in outlasts its op, unless that is held up this many times over.
constexpr double kStandInSize = 100;

bool are_near(double a, double b) { return std::abs(a - b) <= 1e-3 * a; }

}  // namespace

bool Traffic::is_crowded(LinkId link) const {
  const LinkUse& use = links_[link];
  return use.users > 1 && use.demand > network_.capacity(link).bytes_per_second * kToleratedExcess;
}

template <class Visit>
void Traffic::for_each_user(LinkId link, const Visit& visit) {
  if (links_[link].users == 0) return;
  visit(*links_[link].first_user);
  if (links_[link].users == 1) return;
  for (Transfer* user : later_users_[link]) visit(*user);
}

void Traffic::add_user(LinkId link, Transfer& user) {
  links_[link].joined_at = timers_.now();
  if (links_[link].users++ == 0) {
    links_[link].first_user = &user;
  } else {
    later_users_[link].push_back(&user);
  }
}

void Traffic::remove_user(LinkId link, const Transfer& user) {
  LinkUse& use = links_[link];
  if (--use.users == 0) return;
  std::vector<Transfer*>& later = later_users_[link];
  const Transfer* leaving = &user;
  if (use.first_user == &user) leaving = use.first_user = later.front();
  std::erase(later, leaving);
}

Transfer::Transfer(Traffic& traffic, const std::vector<Load>& loads, std::function<void()> on_done)
    : traffic_(traffic),
      loads_(loads),
      on_done_(std::move(on_done)),
      timer_(traffic.timers_, [this] { finish(); }) {}

void Transfer::start(Duration alone, double fraction) {
  moving_ = true;
  alone_ = alone;
  left_ = fraction;
  settled_at_ = traffic_.timers_.now();
  timer_.set(settled_at_ + scaled(alone, fraction));

  const double per_second = 1 / to_seconds(alone);
  bool crowded = false;
  for (const Load& load : loads_) {
    Traffic::LinkUse& use = traffic_.links_[load.link];
    use.demand += load.bytes * per_second;
    use.connections += load.connections;
    traffic_.add_user(load.link, *this);
    crowded = crowded || traffic_.is_crowded(load.link);
  }
  if (!crowded) return;
  for (const Load& load : loads_) {
    if (!traffic_.is_crowded(load.link)) continue;
    traffic_.for_each_user(load.link, [&](Transfer& user) { user.make_room_on(load.link); });
  }
}

void Transfer::stop() {
  if (!moving_) return;
  withdraw();
  moving_ = false;
  // Flows that shared a link with this one stay flows: a link that is no longer crowded holds nobody back.
  const double per_second = 1 / to_seconds(alone_);
  for (const Load& load : loads_) {
    Traffic::LinkUse& use = traffic_.links_[load.link];
    traffic_.remove_user(load.link, *this);
    use.connections -= load.connections;
    use.demand = use.users == 0 ? 0 : use.demand - load.bytes * per_second;
  }
  if (!has_met_others_) return;
  for (const Load& load : loads_)
    traffic_.for_each_user(load.link, [&](Transfer& user) { user.on_relief(load.link); });
}

double Transfer::left() {
  if (moving_) settle();
  return left_;
}

std::vector<Duration> Transfer::take_delays() {
  if (moving_) settle();
  return std::exchange(delays_, {});
}

void Transfer::settle() {
  const Duration now = traffic_.timers_.now();
  const Duration elapsed = now - std::exchange(settled_at_, now);
  if (shared_.empty()) {
    left_ = std::max(left_ - ratio(elapsed, alone_), 0.0);
    return;
  }
  // A flow whose timer is due has ended, and its id may be another's by now.
  if (timer_.is_set()) flow_.reset();
  const double before = std::exchange(left_, flow_ ? traffic_.flows_.remaining_bytes(*flow_) / flow_bytes_ : 0);
  const Duration lost = elapsed - scaled(alone_, before - left_);
  if (lost <= 0s) return;
  delays_.resize(loads_.size());
  for (Shared& shared : shared_) {
    // Only the tightest link costs the whole delay. On another, a message loses at most what its neighbours send.
    const Load& load = loads_[shared.load];
    const int connections = std::exchange(shared.most_connections, traffic_.links_[load.link].connections);
    const double neighbours_bytes =
        (before - left_) * load.bytes / load.connections * (connections - load.connections);
    const Duration at_most = from_seconds(neighbours_bytes / shared.capacity.bytes_per_second);
    delays_[shared.load] += std::min(lost, at_most);
  }
}

void Transfer::withdraw() {
  settle();
  if (flow_) traffic_.flows_.cancel(*flow_);
  flow_.reset();
  shared_.clear();
  if (wide_) {
    cancel(std::exchange(wide_->stand_ins, {}));
    wide_->crossed.clear();
    wide_->stand_in_done.cancel();
  }
  timer_.cancel();
}

void Transfer::share_crowded_links() {
  has_met_others_ = true;
  // SimGrid 3.32 goes through all its comms whenever one ends, so stand-ins that still fit are kept.
  StandIns earlier = wide_ && !wide_->stand_in_done.is_set() ? std::exchange(wide_->stand_ins, {}) : StandIns{};
  withdraw();
  // The flow's rate is that of one connection, so that ops share a link as their messages would.
  double per_connection = std::numeric_limits<double>::max();
  double heaviest = 0;
  for (int i = 0; i < std::ssize(loads_); ++i) {
    if (!traffic_.is_crowded(loads_[i].link)) continue;
    note_shared(i);
    per_connection = std::min(per_connection, loads_[i].bytes / loads_[i].connections);
    heaviest = std::max(heaviest, loads_[i].bytes);
  }
  const double flow_bytes = std::max({per_connection, heaviest / kHeaviestWeight, 1.0});
  if (shared_.empty() || flow_bytes != flow_bytes_) cancel(std::exchange(earlier, {}));
  if (shared_.empty()) return timer_.set(settled_at_ + scaled(alone_, left_));
  flow_bytes_ = flow_bytes;
  if (shared_.size() > kLongestRoute && !wide_) {
    wide_ = std::make_unique<Wide>();
    wide_->stand_in_done.bind(traffic_.timers_, [this] {
      cancel(std::exchange(wide_->stand_ins, {}));
      share_crowded_links();
    });
  }
  // The link that was joined last is likely to stay crowded longest.
  if (wide_)
    std::ranges::stable_sort(shared_, std::greater{}, [&](const Shared& each) {
      return traffic_.links_[loads_[each.load].link].joined_at;
    });

  std::vector<LinkId> route;
  for (const Shared& shared : shared_) {
    if (!can_stand_in(shared.load)) {
      if (wide_) wide_->crossed.push_back(shared.load);
      add_to_route(loads_[shared.load], route);
    } else if (!wide_->stand_ins.insert(earlier.extract(loads_[shared.load].link)).inserted) {
      start_stand_in(shared.load);
    }
  }
  cancel(earlier);
  flow_ = start_flow(route, 1, timer_);
}

void Transfer::note_shared(int load) {
  const LinkId link = loads_[load].link;
  shared_.push_back({load, traffic_.links_[link].connections, traffic_.network_.capacity(link)});
}

void Transfer::add_to_route(const Load& load, std::vector<LinkId>& route) const {
  route.insert(route.end(), std::max(std::lround(load.bytes / flow_bytes_), 1L), load.link);
}

Flows::Id Transfer::start_flow(const std::vector<LinkId>& route, double size, Timer& done) {
  return traffic_.flows_.start(route, size * left_ * flow_bytes_, Bandwidth{flow_bytes_ / to_seconds(alone_)},
                               done);
}

bool Transfer::can_stand_in(int load) const {
  const Load& ours = loads_[load];
  const auto is_as_tight = [&](int crossed) {
    const Load& other = loads_[crossed];
    const Traffic::LinkUse& here = traffic_.links_[ours.link];
    const Traffic::LinkUse& there = traffic_.links_[other.link];
    return ours.connections == other.connections && here.connections == there.connections &&
           are_near(ours.bytes, other.bytes) && are_near(here.demand, there.demand) &&
           traffic_.network_.capacity(ours.link).bytes_per_second ==
               traffic_.network_.capacity(other.link).bytes_per_second;
  };
  return wide_ && left_ > 0 && std::ranges::any_of(wide_->crossed, is_as_tight);
}

void Transfer::start_stand_in(int load) {
  std::vector<LinkId> route;
  add_to_route(loads_[load], route);
  wide_->stand_ins[loads_[load].link] = start_flow(route, kStandInSize, wide_->stand_in_done);
}

void Transfer::cancel(const StandIns& stand_ins) {
  for (const auto& [link, flow] : stand_ins) traffic_.flows_.cancel(flow);
}

bool Transfer::crosses(LinkId link) const {
  return !wide_ || std::ranges::any_of(wide_->crossed, [&](int load) { return loads_[load].link == link; });
}

void Transfer::on_relief(LinkId link) {
  if (!wide_ || wide_->stand_ins.empty()) return;
  if (crosses(link)) return share_crowded_links();
  if (traffic_.is_crowded(link)) return;
  if (const auto idle = wide_->stand_ins.extract(link)) traffic_.flows_.cancel(idle.mapped());
}

void Transfer::finish() {
  flow_.reset();
  stop();
  left_ = 0;
  on_done_();
}

void Transfer::make_room_on(LinkId link) {
  const auto shared = std::ranges::find(shared_, link, [&](const Shared& s) { return loads_[s.load].link; });
  if (shared != shared_.end()) {
    const int connections = traffic_.links_[link].connections;
    const bool is_tighter = connections > shared->most_connections;
    shared->most_connections = std::max(shared->most_connections, connections);
    if (crosses(link) || wide_->stand_ins.contains(link)) {
      // A link that has changed may no longer be like the one that stands for it, or that it stands for.
      if (is_tighter && wide_ && !wide_->stand_ins.empty()) share_crowded_links();
      return;
    }
  }
  const auto load = wide_ ? static_cast<int>(std::ranges::find(loads_, link, &Load::link) - loads_.begin()) : 0;
  if (!can_stand_in(load)) return share_crowded_links();
  start_stand_in(load);
  if (shared == shared_.end()) note_shared(load);
}

}  // namespace faultline::sim
