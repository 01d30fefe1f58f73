// Shares links among ops in the flow fidelity. Each moving op adds the rate that it wants to each of its links. A
// crowded link is shared max-min fairly among its users' connections, and an op goes at the pace that its tightest
// link allows. Each link decides by itself, so a change costs the same in a job of any size. The price is that a
// share which an op cannot use, because it is held back elsewhere, goes to nobody.
#include "faultline/sim/traffic.hpp"

#include <algorithm>
#include <utility>

#include <boost/container/small_vector.hpp>

namespace faultline::sim {
namespace {

// A barrier beside a bulk transfer slows nothing.
constexpr double kToleratedExcess = 1.002;

}  // namespace

struct Traffic::User {
  Transfer* transfer = nullptr;
  int load = 0;
  int connections = 0;
  double demand = 0;  ///< bytes per second
  double limit = 1;
  double charged_until = 0;  ///< what was left of the op when its delay here was last counted
};

struct Traffic::Link {
  boost::container::small_vector<User, 1> users;
  double nominal_rate = 0;
  bool is_crowded = false;
  bool has_changed = false;
};

Traffic::Traffic(const Network& network, TimerQueue& timers)
    : network_(network),
      timers_(timers),
      links_(network.links()),
      sharing_timer_(timers, [this] { share_changed_links(); }) {
  for (LinkId link = 0; link < network.links(); ++link)
    links_[link].nominal_rate = network.nominal(link).bytes_per_second;
}

Traffic::~Traffic() = default;

void Traffic::join(Transfer& transfer, int load) {
  const auto [link, bytes, connections] = transfer.loads_[load];
  auto& users = links_[link].users;
  users.push_back({&transfer, load, connections, bytes / to_seconds(transfer.alone_)});
  if (users.size() > 1) note_change(link);
}

Traffic::User& Traffic::user_of(const Transfer& transfer, int load) {
  return *std::ranges::find(links_[transfer.loads_[load].link].users, &transfer, &User::transfer);
}

void Traffic::leave(Transfer& transfer, int load) {
  const LinkId id = transfer.loads_[load].link;
  Link& link = links_[id];
  User& user = user_of(transfer, load);
  transfer.charge_delay(user);
  user = link.users.back();
  link.users.pop_back();
  if (link.is_crowded) note_change(id);
}

/// Many ops begin and end in one instant, and a link is shared once after all of them.
void Traffic::note_change(LinkId link) {
  if (std::exchange(links_[link].has_changed, true)) return;
  if (changed_.empty()) sharing_timer_.set(timers_.now());
  changed_.push_back(link);
}

void Traffic::share_changed_links() {
  for (const LinkId link : changed_) share(link);
  changed_.clear();
  for (Transfer* transfer : limited_anew_) transfer->follow_tightest_limit();
  limited_anew_.clear();
}

void Traffic::share(LinkId id) {
  Link& link = links_[id];
  const double capacity = link.nominal_rate * network_.share(id);
  double demand = 0;
  int connections = 0;
  for (const User& user : link.users) {
    demand += user.demand;
    connections += user.connections;
  }
  link.has_changed = false;
  link.is_crowded = link.users.size() > 1 && demand > capacity * kToleratedExcess;

  // The fair rate of a connection rises as those who want less leave their rest to the others.
  double fair = link.is_crowded ? capacity / connections : HUGE_VAL;
  for (double before = 0; link.is_crowded && fair > before;) {
    double rest = capacity;
    int wanting = 0;
    for (const User& user : link.users) {
      const bool is_served = user.demand <= fair * user.connections;
      rest -= is_served ? user.demand : 0;
      wanting += is_served ? 0 : user.connections;
    }
    before = std::exchange(fair, rest / wanting);
  }
  for (User& user : link.users) {
    const double allowed = fair * user.connections;
    const double limit = user.demand > allowed ? allowed / user.demand : 1;
    if (limit == user.limit) continue;
    user.transfer->set_limit(user, limit);
    if (limited_anew_.empty() || limited_anew_.back() != user.transfer) limited_anew_.push_back(user.transfer);
  }
}

Transfer::Transfer(Traffic& traffic, std::function<void()> on_done)
    : traffic_(traffic), on_done_(std::move(on_done)), timer_(traffic.timers_, [this] {
        stop();
        left_ = 0;
        on_done_();
      }) {}

void Transfer::start(std::span<const Load> loads, Duration alone, double fraction) {
  loads_ = loads;
  is_moving_ = true;
  alone_ = alone;
  pace_ = 1;
  left_ = fraction;
  paced_at_ = traffic_.timers_.now();
  timer_.set(paced_at_ + scaled(alone, fraction));
  for (int load = 0; load < std::ssize(loads); ++load) traffic_.join(*this, load);
}

void Transfer::stop() {
  if (!is_moving_) return;
  left_ = left();
  is_moving_ = false;
  timer_.cancel();
  for (int load = 0; load < std::ssize(loads_); ++load) traffic_.leave(*this, load);
  limits_.clear();
}

double Transfer::left() const {
  const Duration elapsed = traffic_.timers_.now() - paced_at_;
  return is_moving_ && elapsed > 0s ? std::max(left_ - pace_ * ratio(elapsed, alone_), 0.0) : left_;
}

std::vector<Duration> Transfer::take_delays() {
  for (int load = 0; !limits_.empty() && load < std::ssize(loads_); ++load)
    charge_delay(traffic_.user_of(*this, load));
  return std::exchange(delays_, {});
}

void Transfer::add_delays_to(std::vector<Duration>& sums) {
  if (sums.size() < delays_.size()) sums.resize(delays_.size());
  for (std::size_t load = 0; load < delays_.size(); ++load) sums[load] += delays_[load];
  delays_.clear();
}

void Transfer::set_limit(Traffic::User& user, double pace) {
  const auto place_of = [&](double of) { return std::ranges::lower_bound(limits_, of, {}, &Limit::pace); };
  if (user.limit < 1) {
    charge_delay(user);
    if (const auto old = place_of(user.limit); --old->links == 0) limits_.erase(old);
  }
  user.limit = pace;
  if (pace == 1) return;
  user.charged_until = left();
  auto place = place_of(pace);
  if (place == limits_.end() || place->pace != pace) place = limits_.insert(place, {pace});
  ++place->links;
}

/// A message is longer on the wire only by what its own links cost. It spends the rest of the op's delay waiting.
void Transfer::charge_delay(Traffic::User& user) {
  if (user.limit == 1) return;
  const double now_left = left();
  delays_.resize(loads_.size());
  delays_[user.load] +=
      scaled(alone_, (std::exchange(user.charged_until, now_left) - now_left) * (1 / user.limit - 1));
}

void Transfer::follow_tightest_limit() {
  const double pace = limits_.empty() ? 1 : limits_.front().pace;
  if (pace == pace_) return;
  left_ = left();
  pace_ = pace;
  paced_at_ = traffic_.timers_.now();
  timer_.set(paced_at_ + scaled(alone_, left_ / pace));
}

}  // namespace faultline::sim
