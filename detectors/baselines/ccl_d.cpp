// CCL-D's published rules, weaknesses included: it judges each communicator by itself, and so blames a rank that
// is only waiting in another. docs/baselines.md lists what the publication leaves open and what is chosen here.
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "faultline/detectors/casebook.hpp"
#include "faultline/detectors/detector.hpp"
#include "faultline/detectors/round_table.hpp"

namespace faultline {
namespace {

constexpr int kSlowWindowsInARow = 2;
constexpr double kComputeAbove = 0.6;
constexpr double kCommunicationBelow = 0.4;
constexpr std::uint64_t kBaselineRounds = 100;
constexpr Duration kBaselineTime = 2min;

bool is_watched(const Signature& signature) {
  const bool tiny_all_reduce =
      (signature.op == Op::kAllReduce || signature.op == Op::kBarrier) && signature.size.count <= 4;
  return signature.op != Op::kSendRecv && !tiny_all_reduce;
}

/// The paper's summary speaks of a rank's send and receive rate, and does not say what time they are taken over.
enum class Rate {
  kWireBothWays,   ///< bytes to and from the rank, over their time on the wire
  kSendsWithWaits  ///< bytes from the rank, over the time from posting to arrival. Back-pressure evens this out
};

struct Traffic {
  std::uint64_t bytes = 0;
  Duration time{};
};

struct Member {
  std::uint64_t counter = 0;
  Signature signature;
  std::optional<Duration> outstanding;
  std::uint64_t messages = 0;
  std::size_t lane_count =
      0;                    ///< stands in for the depth in a tree: leaves, inner nodes and the root differ in it
  std::vector<Lane> lanes;  ///< as of the end of a window
};

struct WidestRound {
  Duration longest{};
  Duration shortest{};
  int quickest_member = 0;
};

/// One communicator.
class CommunicatorMonitor {
 public:
  CommunicatorMonitor(const CommunicatorInfo& info, Rate rate)
      : info_(info),
        rate_(rate),
        members_(info.ranks.size()),
        at_window_start_(info.ranks.size()),
        rounds_(static_cast<int>(info.ranks.size())) {}

  void receive(const Report& report, const CommunicatorReport& communicator, Duration hang_after,
               bool ends_window) {
    const int index = info_.member_of(report.rank);
    Member& member = members_[index];
    if (index + 1 < std::ssize(members_)) prefetch(members_[index + 1]);
    overdue_ -= member.outstanding >= hang_after ? 1 : 0;
    member.counter = communicator.collectives;
    member.signature = communicator.current.signature;
    member.outstanding.reset();
    if (communicator.is_open() && is_watched(member.signature))
      member.outstanding = report.clock - communicator.entered_at;
    overdue_ += member.outstanding >= hang_after ? 1 : 0;
    member.messages = 0;
    member.lane_count = communicator.lanes.size();
    if (ends_window) member.lanes = communicator.lanes;
    for (std::size_t lane = 0; member.outstanding && lane < member.lane_count; ++lane)
      member.messages +=
          communicator.lanes[lane].counters.sends_done + communicator.lanes[lane].counters.receives_done;
    for (const OpTiming& timing : communicator.timings) {
      if (is_watched(timing.signature)) rounds_.add(index, timing);
    }
  }

  bool has_overdue_ops() const { return overdue_ > 0; }

  Duration longest_outstanding() const {
    Duration longest{};
    for (const Member& member : members_) longest = std::max(longest, member.outstanding.value_or(0s));
    return longest;
  }

  Diagnosis locate_hang() const {
    const std::uint64_t ahead = std::ranges::max(members_, {}, &Member::counter).counter;
    const auto verdict = [&](FaultClass fault_class, Ranks ranks, std::string_view why) {
      return Diagnosis{.fault_class = fault_class,
                       .ranks = std::move(ranks),
                       .evidence = fmt::format("Op {} of a {} group has been outstanding for {}; {}.", ahead,
                                               info_.label, approximately(longest_outstanding()), why)};
    };
    if (Ranks behind = select([&](const Member& m) { return m.counter < ahead; }); !behind.empty()) {
      return verdict(FaultClass::kH1, behind, "the op counter is behind there");
    }
    if (Ranks free = select([](const Member& m) { return !m.outstanding; }); !free.empty()) {
      return verdict(FaultClass::kH2, free, "all entered it, and it is not hung there");
    }
    std::map<Signature, int> votes;
    for (const Member& member : members_) ++votes[member.signature];
    if (votes.size() > 1) {
      const int fewest = std::ranges::min_element(votes, {}, [](const auto& vote) { return vote.second; })->second;
      return verdict(FaultClass::kH2, select([&](const Member& m) { return votes[m.signature] == fewest; }),
                     "the signature there is in the minority");
    }
    return verdict(FaultClass::kH3, furthest_behind_in_messages(), "the send and receive counts are least there");
  }

  void take_rounds(Duration now) {
    for (const auto& round : rounds_.release()) {
      if (round.present < std::ssize(members_)) continue;
      WidestRound times{.shortest = kNever};
      for (int member = 0; member < std::ssize(members_); ++member) {
        const Duration stay = round.by_member[member]->exited_at - round.by_member[member]->entered_at;
        times.longest = std::max(times.longest, stay);
        if (stay < times.shortest) times = {times.longest, stay, member};
      }
      if (baseline_rounds_ == 0 || (round.position <= kBaselineRounds && now <= kBaselineTime)) {
        baseline_sum_ += times.longest;
        ++baseline_rounds_;
      }
      if (!widest_ || times.longest - times.shortest > widest_->longest - widest_->shortest) widest_ = times;
    }
  }

  std::optional<Diagnosis> close_window(double slow_ratio) {
    std::optional<Diagnosis> verdict;
    const Duration base = baseline_rounds_ > 0 ? baseline_sum_ / baseline_rounds_ : 0s;
    const bool is_slow = widest_ && base > 0s && ratio(widest_->longest - base, base) > slow_ratio;
    slow_windows_ = is_slow ? slow_windows_ + 1 : 0;
    if (slow_windows_ >= kSlowWindowsInARow) verdict = locate_slowness(*widest_, base);
    widest_.reset();
    at_window_start_ = traffic();
    return verdict;
  }

 private:
  template <class Predicate>
  Ranks select(const Predicate& predicate) const {
    Ranks ranks;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (predicate(members_[i])) ranks.push_back(info_.ranks[i]);
    }
    return ranks;
  }

  Ranks furthest_behind_in_messages() const {
    std::map<std::uint64_t, std::uint64_t> most;
    for (const Member& member : members_)
      most[member.lane_count] = std::max(most[member.lane_count], member.messages);
    const auto lag = [&](const Member& member) { return most[member.lane_count] - member.messages; };
    const std::uint64_t worst = lag(std::ranges::max(members_, {}, lag));
    return select([&](const Member& member) { return lag(member) == worst; });
  }

  /// By member, since the start.
  std::vector<Traffic> traffic() const {
    std::vector<Traffic> totals(members_.size());
    const auto add = [&](std::size_t member, std::uint64_t bytes, Duration time) {
      totals[member] = {totals[member].bytes + bytes, totals[member].time + time};
    };
    for (std::size_t member = 0; member < members_.size(); ++member) {
      for (const auto& [channel, peer, transport, counters] : members_[member].lanes) {
        add(member, counters.bytes_sent,
            counters.wire + (rate_ == Rate::kSendsWithWaits ? counters.peer_wait : 0s));
        if (rate_ == Rate::kWireBothWays && contains(info_.ranks, peer))
          add(info_.member_of(peer), counters.bytes_sent, counters.wire);
      }
    }
    return totals;
  }

  Rank slowest_in_window() const {
    std::vector<double> rates;
    for (const Traffic& total : traffic()) {
      const Traffic& before = at_window_start_[rates.size()];
      const double seconds = to_seconds(total.time - before.time);
      rates.push_back(seconds > 0 ? static_cast<double>(total.bytes - before.bytes) / seconds : HUGE_VAL);
    }
    return info_.ranks[std::ranges::min_element(rates) - rates.begin()];
  }

  Diagnosis locate_slowness(const WidestRound& round, Duration base) const {
    const double p = ratio(round.longest - round.shortest, round.longest - base);
    const Rank latecomer = info_.ranks[round.quickest_member];
    const Rank slowest = slowest_in_window();
    Diagnosis verdict{.fault_class = FaultClass::kS3, .ranks = sorted_set({latecomer, slowest})};
    if (p > kComputeAbove) verdict = {.fault_class = FaultClass::kS1, .ranks = {latecomer}};
    if (p < kCommunicationBelow) verdict = {.fault_class = FaultClass::kS2, .ranks = {slowest}};
    verdict.evidence =
        fmt::format("A round of a {} group took {} against a baseline of {}: R = {:.1f}, P = {:.2f}.", info_.label,
                    approximately(round.longest), approximately(base), ratio(round.longest - base, base), p);
    return verdict;
  }

  const CommunicatorInfo& info_;
  Rate rate_;
  std::vector<Member> members_;
  std::vector<Traffic> at_window_start_;
  RoundTable<OpTiming> rounds_;
  Duration baseline_sum_{};
  std::int64_t baseline_rounds_ = 0;
  std::optional<WidestRound> widest_;
  int slow_windows_ = 0;
  int overdue_ = 0;
};

class CclD final : public Detector {
 public:
  CclD(const Manifest& manifest, const DetectorSettings& settings, Rate rate)
      : settings_(settings), period_(manifest.period) {
    monitors_.reserve(manifest.communicators.size());
    for (const CommunicatorInfo& info : manifest.communicators) monitors_.emplace_back(info, rate);
  }

  void receive(const Report& report, Duration now) override {
    // Several periods, as reports can be lost.
    const bool ends_window = now - window_start_ + 5 * period_ >= settings_.window;
    for (const CommunicatorReport& communicator : report.communicators) {
      monitors_[communicator.id].receive(report, communicator, settings_.hang_after, ends_window);
    }
  }

  void tick(Duration now) override {
    for (CommunicatorMonitor& monitor : monitors_) monitor.take_rounds(now);
    look_for_hang(now);
    if (now - window_start_ >= settings_.window) look_for_slowness(now);
  }

  const std::vector<Diagnosis>& diagnoses() const override { return casebook_.diagnoses(); }

 private:
  void look_for_hang(Duration now) {
    const CommunicatorMonitor* oldest = nullptr;
    Duration longest{};
    for (const CommunicatorMonitor& monitor : monitors_) {
      if (!monitor.has_overdue_ops() || monitor.longest_outstanding() <= longest) continue;
      longest = monitor.longest_outstanding();
      oldest = &monitor;
    }
    const bool is_hung = oldest != nullptr;
    if (is_hung && !hang_) hang_ = raise(oldest->locate_hang(), now);
    if (!is_hung && hang_) {
      casebook_.clear(*hang_, now);
      hang_.reset();
    }
  }

  void look_for_slowness(Duration now) {
    window_start_ = now;
    for (std::size_t id = 0; id < monitors_.size(); ++id) {
      const std::optional<Diagnosis> verdict = monitors_[id].close_window(settings_.slow_ratio);
      const auto open = slow_.find(id);
      if (verdict && open == slow_.end()) slow_[id] = raise(*verdict, now);
      if (!verdict && open != slow_.end()) {
        const std::size_t index = open->second;
        slow_.erase(open);
        if (std::ranges::none_of(slow_, [&](const auto& other) { return other.second == index; })) {
          casebook_.clear(index, now);
        }
      }
    }
  }

  /// Two communicators that say the same make one diagnosis.
  std::size_t raise(const Diagnosis& diagnosis, Duration now) {
    const auto same = std::ranges::find_if(diagnoses(), [&](const Diagnosis& other) {
      return !other.cleared_at && other.fault_class == diagnosis.fault_class && other.ranks == diagnosis.ranks;
    });
    return same != diagnoses().end() ? same - diagnoses().begin() : casebook_.raise(diagnosis, now);
  }

  DetectorSettings settings_;
  Duration period_;
  std::vector<CommunicatorMonitor> monitors_;
  Duration window_start_{};
  // Indices of the open diagnoses: of the hang, and of slowness by communicator.
  std::optional<std::size_t> hang_;
  std::map<std::size_t, std::size_t> slow_;
  Casebook casebook_;
};

}  // namespace

DetectorKind ccl_d_detector() {
  return {.name = "ccl-d",
          .defaults = {.hang_after = 300s, .window = 60s, .slow_ratio = 3},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<CclD>(manifest, settings, Rate::kWireBothWays);
          },
          .meaning = "CCL-D's published rules for hangs and slowness",
          .least_number = 0.01};
}

DetectorKind ccl_d_send_detector() {
  return {.name = "ccl-d-send",
          .defaults = {.hang_after = 300s, .window = 60s, .slow_ratio = 3},
          .make = [](const Manifest& manifest, const DetectorSettings& settings) -> std::unique_ptr<Detector> {
            return std::make_unique<CclD>(manifest, settings, Rate::kSendsWithWaits);
          },
          .meaning = "CCL-D with another reading of its rate: sends alone, waits included",
          .least_number = 0.01};
}

}  // namespace faultline
