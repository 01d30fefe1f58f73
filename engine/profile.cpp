// Works out once how an op goes on given links, so that the flow fidelity need not send its messages. It walks the
// schedule's rounds forwards for when each member leaves and how long each connection is on the wire, and
// backwards for how late each member may enter without delaying the op.
#include "faultline/engine/profile.hpp"

#include <algorithm>
#include <numeric>

namespace faultline::engine {
namespace {

// After this many messages on each connection the op has settled to its slowest one's pace, and the rest is a
// product.
constexpr int kMostMessagesFollowed = 128;

// Members of a symmetric op differ by rounding alone.
constexpr double kLockstepTolerance = 1e-4;

enum class Direction { kForwards, kBackwards };

/// One walk through the rounds. Walking backwards, a member's finish is the longest way from its entry to the end.
class Walk {
 public:
  Walk(const Plan& plan, std::vector<Bandwidth> rates, Direction direction)
      : plan_(plan),
        connections_(plan.schedule().connections()),
        all_messages_(plan.schedule().messages_per_connection()),
        messages_(std::min(all_messages_, kMostMessagesFollowed)),
        direction_(direction),
        ready_(plan.schedule_index().seats()),
        paces_(plan.schedule().channels()),
        rates_(std::move(rates)),
        round_bytes_(plan.loads().size()),
        tallies_(connections_.size()) {
    run();
  }

  Duration finish_of(int member) const {
    Duration finish{};
    for (int channel = 0; channel < plan_.schedule().channels(); ++channel) {
      finish = std::max(finish, ready_[plan_.schedule_index().seat(member, channel)] + unfollowed_time(channel));
    }
    return finish;
  }

  Profile::LaneTimes times_of(int connection) const {
    const Tally& tally = tallies_[connection];
    const double scale = static_cast<double>(all_messages_) / messages_;
    const Duration wire = scaled(tally.wire, scale);
    const Duration total = tally.last_end + unfollowed_time(connections_[connection].channel);
    const Duration peer_wait = std::clamp(total - wire, Duration{}, scaled(tally.peer_wait, scale));
    return {std::max(total - wire - peer_wait, Duration{}), peer_wait, wire};
  }

 private:
  struct Tally {
    Duration message_time{};
    Duration wire{};
    Duration peer_wait{};
    Duration last_end{};
    Duration last_wait{};
  };

  int first_round(int connection) const {
    const int first = connections_[connection].first_round;
    return direction_ == Direction::kForwards ? first : plan_.schedule().rounds() - all_messages_ - first;
  }

  Duration unfollowed_time(int channel) const { return paces_[channel] * (all_messages_ - messages_); }

  void run() {
    std::vector<int> order(connections_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int connection) { return first_round(connection); });

    // All connections are equally long, so the active ones are a window that slides along `order`.
    auto begin = order.begin();
    auto end = order.begin();
    int steady_rounds = 0;
    for (int round = 0; begin != order.end(); ++round) {
      const auto before = std::pair(begin, end);
      for (; end != order.end() && first_round(*end) <= round; ++end) add_load(*end, +1);
      for (; begin != end && first_round(*begin) + messages_ <= round; ++begin) add_load(*begin, -1);
      if (before != std::pair(begin, end)) {
        price({begin, end});
        steady_rounds = -1;
      }
      steady_rounds = play({begin, end}) ? steady_rounds + 1 : 0;
      if (steady_rounds < 2 || begin == end) continue;
      const int change =
          std::min(first_round(*begin) + messages_, end == order.end() ? kNoRound : first_round(*end));
      skip({begin, end}, change - 1 - round);
      round = change - 1;
    }
  }

  void add_load(int connection, double sign) {
    const double bytes = static_cast<double>(plan_.bytes_of(connections_[connection])) *
                         plan_.paths()[connection].inflation / all_messages_;
    for (const int load : plan_.paths()[connection].loads) round_bytes_[load] += sign * bytes;
  }

  void price(std::span<const int> active) {
    for (const int i : active) {
      double seconds = to_seconds(plan_.schedule().overheads().least_transfer) / all_messages_;
      for (const int load : plan_.paths()[i].loads) {
        seconds = std::max(seconds, round_bytes_[load] / rates_[load].bytes_per_second);
      }
      tallies_[i].message_time = plan_.message_latency() + from_seconds(seconds);
      Duration& pace = paces_[connections_[i].channel];
      pace = std::max(pace, tallies_[i].message_time);
    }
  }

  Duration& ready(int member, int channel) { return ready_[member * paces_.size() + channel]; }

  /// Says whether all connections of each channel got on by the same time, as they then will in every later round.
  bool play(std::span<const int> active) {
    constexpr Duration kUnknown{-1};
    advances_.assign(paces_.size(), kUnknown);
    bool is_steady = true;
    for (const int i : active) {
      const Connection& connection = connections_[i];
      const Duration posted = ready(connection.from, connection.channel);
      const Duration started = std::max(posted, ready(connection.to, connection.channel));
      Tally& tally = tallies_[i];
      tally.peer_wait += tally.last_wait = started - posted;
      tally.wire += tally.message_time;
      const Duration advance = started + tally.message_time - tally.last_end;
      Duration& of_channel = advances_[connection.channel];
      is_steady = is_steady && (of_channel == kUnknown || of_channel == advance);
      of_channel = advance;
      tally.last_end += advance;
    }
    note_ends(active);
    return is_steady;
  }

  void skip(std::span<const int> active, int rounds) {
    for (const int i : active) {
      Tally& tally = tallies_[i];
      tally.peer_wait += rounds * tally.last_wait;
      tally.wire += rounds * tally.message_time;
      tally.last_end += rounds * advances_[connections_[i].channel];
    }
    note_ends(active);
  }

  void note_ends(std::span<const int> active) {
    for (const int i : active) {
      for (const int member : {connections_[i].from, connections_[i].to}) {
        Duration& time = ready(member, connections_[i].channel);
        time = std::max(time, tallies_[i].last_end);
      }
    }
  }

  const Plan& plan_;
  const std::vector<Connection>& connections_;
  int all_messages_;
  int messages_;
  Direction direction_;
  std::vector<Duration> ready_;     ///< by seat
  std::vector<Duration> paces_;     ///< by channel
  std::vector<Duration> advances_;  ///< by channel, in the last round
  std::vector<Bandwidth> rates_;    ///< by load
  std::vector<double> round_bytes_;
  std::vector<Tally> tallies_;
};

std::vector<Bandwidth> rates_of(const Plan& plan, const std::vector<double>& shares) {
  std::vector<Bandwidth> rates;
  rates.reserve(shares.size());
  for (const Load& load : plan.loads()) rates.push_back({load.nominal.bytes_per_second * shares[rates.size()]});
  return rates;
}

}  // namespace

Duration nominal_duration(const Plan& plan) {
  const Walk walk(plan, rates_of(plan, std::vector(plan.loads().size(), 1.0)), Direction::kForwards);
  Duration duration{};
  for (int member = 0; member < plan.size(); ++member) duration = std::max(duration, walk.finish_of(member));
  return duration;
}

Profile profile_of(const Plan& plan, const std::vector<double>& shares) {
  const std::vector<Bandwidth> rates = rates_of(plan, shares);
  Profile profile{.lanes = std::vector<Profile::LaneTimes>(plan.lanes().size())};
  const Walk forwards(plan, rates, Direction::kForwards);
  Duration least_wire = kNever;
  for (int i = 0; i < std::ssize(plan.paths()); ++i) {
    const Profile::LaneTimes times = forwards.times_of(i);
    Profile::LaneTimes& lane = profile.lanes[plan.paths()[i].send_lane];
    lane = {lane.gpu_wait + times.gpu_wait, lane.peer_wait + times.peer_wait, lane.wire + times.wire};
    least_wire = std::min(least_wire, times.wire);
  }

  const Walk backwards(plan, rates, Direction::kBackwards);
  for (int member = 0; member < plan.size(); ++member) {
    profile.exits.push_back(forwards.finish_of(member));
    profile.slack.push_back(backwards.finish_of(member));
  }
  profile.duration = std::max(std::ranges::max(profile.exits), Duration{1});
  profile.shortest_stay = std::min(least_wire, profile.duration);

  const Duration longest_way = std::ranges::max(profile.slack);
  const Duration tolerance = scaled(profile.duration, kLockstepTolerance) + Duration{plan.schedule().rounds()};
  for (int member = 0; member < plan.size(); ++member) {
    Duration& exit = profile.exits[member];
    Duration& slack = profile.slack[member];
    slack = longest_way - slack;
    if (slack <= tolerance) slack = 0s;
    if (profile.duration - exit <= tolerance) exit = profile.duration;
    profile.in_lockstep = profile.in_lockstep && slack == 0s && exit == profile.duration;
  }
  return profile;
}

}  // namespace faultline::engine
