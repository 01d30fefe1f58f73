// Times a healthy step without simulating every rank. One rank stands for each program, which is one pipeline
// stage. Its peers in a collective are taken to arrive when it does, so the call takes what the cost model says
// for the slowest such group. Calls that are open at once share the rank's ports. Noise is replaced by its effect
// on the slowest of the ranks that wait for each other.
#include "faultline/sim/step_estimate.hpp"

#include <cmath>
#include <deque>
#include <set>
#include <utility>

#include <boost/math/distributions/normal.hpp>

#include "faultline/core/comm/tuner.hpp"
#include "faultline/core/error.hpp"

namespace faultline::sim {
namespace {

constexpr double kInstant = 1e-10;

/// The expected largest of n standard normal draws, by Blom's formula.
double expected_maximum(double n) { return quantile(boost::math::normal(), (n - 0.375) / (n + 0.25)); }

/// Something that takes time: compute, a collective, or one direction of an exchange.
struct Work {
  double seconds = 0;              ///< that are left, if nothing else wants its ports
  std::array<double, 2> demand{};  ///< the share of each port that it then uses
};

class Stage {
 public:
  Stage(const Job& job, Ranks ranks, const NoiseSettings& noise)
      : job_(job),
        ranks_(std::move(ranks)),
        program_(job.program_of(ranks_.front())),
        noise_(noise),
        queues_(job.slots) {
    for (int slot = 0; slot < job.slots; ++slot) groups_.push_back(group_in(slot));
    std::set<int> blocking;
    for (const Instruction& instruction : program_) {
      const std::optional<Collective> call = call_in(instruction);
      if (call && !call->async && call->signature.op != Op::kSendRecv && !groups_[call->slot].is_whole_job)
        blocking.insert(call->slot);
    }
    double coupled = 1;
    for (const int slot : blocking) coupled *= groups_[slot].size;
    lateness_ = expected_maximum(std::min<double>(coupled, static_cast<double>(ranks_.size())));
  }

  bool is_done() const { return next_ == program_.size() && !is_blocked(); }
  const std::map<std::string, double>& spent() const { return spent_; }
  double compute_time() const { return spent_.contains("compute") ? spent_.at("compute") : 0; }

  double next_event() const { return next_event_; }
  int awaited_sender() const { return receives_from_; }

  /// Does all that is due at `now`. Returns the stage to which that has delivered a message, or kNone.
  int act(double now) {
    catch_up(now);
    const int receiver = finish_work();
    while (next_ < program_.size() && !is_blocked()) {
      waiting_ = {-1};
      std::visit([&](const auto& instruction) { execute(instruction); }, program_[next_]);
    }
    find_next_event();
    return receiver;
  }

  void receive(double now) {
    catch_up(now);
    receives_from_ = Job::kNone;
    next_event_ = now;
  }

  /// Starts its send if the receiver is ready.
  void match_send(const std::vector<Stage>& stages, double now) {
    if (sends_to_ == Job::kNone || is_sending_ ||
        stages[sends_to_].receives_from_ != job_.ranks[ranks_.front()].program)
      return;
    catch_up(now);
    is_sending_ = true;
    queues_[exchange_.slot].push_back(work_of_send());
    find_next_event();
  }

  bool is_at_collective_of_whole_job() const { return whole_job_call_.has_value(); }
  void start_collective_of_whole_job(double now) {
    catch_up(now);
    if (const std::optional<Collective> call = std::exchange(whole_job_call_, std::nullopt)) issue(*call);
    find_next_event();
  }

 private:
  /// The slowest of the groups that this stage's ranks have in one slot.
  struct Group {
    std::string label;
    Topology topology;
    int size = 1;
    int sharing_nic = 1;  ///< groups that use one NIC at the same time
    bool is_whole_job = false;
  };

  void catch_up(double now) {
    const double seconds = now - std::exchange(now_, now);
    if (seconds == 0) return;
    if (!is_done()) spent_[activity()] += seconds;
    computing_ = computing_ > seconds + kInstant ? computing_ - seconds : 0;
    const std::array<double, 2> demand = total_demand();
    for (std::deque<Work>& queue : queues_) {
      if (!queue.empty()) queue.front().seconds -= seconds / slowdown(queue.front(), demand);
    }
  }

  int finish_work() {
    int receiver = Job::kNone;
    for (int slot = 0; slot < job_.slots; ++slot) {
      if (queues_[slot].empty() || queues_[slot].front().seconds > kInstant) continue;
      queues_[slot].pop_front();
      if (slot == exchange_.slot && std::exchange(is_sending_, false))
        receiver = std::exchange(sends_to_, Job::kNone);
    }
    return receiver;
  }

  void find_next_event() {
    double soonest = computing_ > 0 ? computing_ : HUGE_VAL;
    const std::array<double, 2> demand = total_demand();
    for (const std::deque<Work>& queue : queues_) {
      if (!queue.empty())
        soonest = std::min(soonest, std::max(queue.front().seconds, 0.0) * slowdown(queue.front(), demand));
    }
    // Late in a very long step, a sum could otherwise round down to no time at all.
    next_event_ = std::nextafter(now_ + soonest, HUGE_VAL);
  }

  Group group_in(int slot) const {
    std::set<int> ids;
    for (const Rank rank : ranks_) ids.insert(job_.communicator_of(rank, slot));
    ids.erase(Job::kNone);
    if (ids.empty()) return {};
    Group slowest;
    const auto spread = [](const Topology& topology) {
      return std::pair(-topology.rails * (topology.crosses_network() ? 1 : 1 << 20), topology.domains);
    };
    for (const int id : ids) {
      const CommunicatorInfo& group = job_.communicators[id];
      const Topology topology = topology_of(job_.cluster, group.ranks);
      if (slowest.size > 1 && spread(topology) <= spread(slowest.topology)) continue;
      slowest = {group.label, topology, topology.members, 1, topology.members == job_.rank_count()};
    }
    std::set<int> on_nic;
    for (const Rank rank : job_.cluster.ranks_sharing_nic_with(ranks_.front()))
      on_nic.insert(job_.communicator_of(rank, slot));
    slowest.sharing_nic = static_cast<int>(on_nic.size());
    return slowest;
  }

  Work work_of(const Topology& topology, const Signature& signature, int sharing_nic) const {
    Cost cost = cost_of(topology, signature, choose_method(topology, signature, job_.communicator_settings));
    cost.busy[static_cast<std::size_t>(Transport::kNic)] *= sharing_nic;
    return {cost.seconds(), {cost.busy[0] / cost.seconds(), cost.busy[1] / cost.seconds()}};
  }

  Work work_of_send() {
    const auto [known, is_new] = sends_.try_emplace({exchange_.send_offset, exchange_.signature});
    if (!is_new) return known->second;
    const auto peer_of = [&](Rank rank) { return job_.call_of(rank, exchange_).send_to; };
    const Rank sender =
        std::ranges::min(ranks_, {}, [&](Rank rank) { return job_.cluster.transport(rank, peer_of(rank)); });
    return known->second = work_of(topology_of(job_.cluster, sorted_set({sender, peer_of(sender)})),
                                   exchange_.signature, groups_[exchange_.slot].sharing_nic);
  }

  void issue(const Collective& call) {
    const Group& group = groups_[call.slot];
    const auto [known, is_new] = collectives_.try_emplace({call.slot, call.signature});
    if (is_new) known->second = work_of(group.topology, call.signature, group.sharing_nic);
    queues_[call.slot].push_back(known->second);
    if (!call.async) waiting_ = {call.slot};
  }

  void compute(const Compute& compute) {
    const double deviation =
        std::hypot(noise_.jitter, compute.experts > 0 ? noise_.expert_imbalance / std::sqrt(compute.experts) : 0);
    computing_ = to_seconds(compute.time) * (1 + deviation * lateness_);
  }

  void execute(const Compute& instruction) {
    compute(instruction);
    ++next_;
  }

  void call(const Collective& collective) {
    if (groups_[collective.slot].is_whole_job && !collective.async) {
      whole_job_call_ = collective;
    } else if (groups_[collective.slot].size > 1) {
      issue(collective);
    }
  }

  void execute(const Collective& collective) {
    call(collective);
    ++next_;
  }

  void execute(const Stretch& stretch) {
    if (halves_done_ % 2 == 0) {
      compute(stretch.compute);
    } else {
      call(stretch.collective);
    }
    if (++halves_done_ < 2 * stretch.count) return;
    halves_done_ = 0;
    ++next_;
  }

  void execute(const Exchange& exchange) {
    const Call call = job_.call_of(ranks_.front(), exchange);
    const auto stage_of = [&](Rank peer) { return peer == kNoRank ? Job::kNone : job_.ranks[peer].program; };
    exchange_ = exchange;
    sends_to_ = stage_of(call.send_to);
    receives_from_ = stage_of(call.receive_from);
    ++next_;
  }

  void execute(const Wait& wait) {
    waiting_ = wait;
    ++next_;
  }

  bool is_exchanging() const { return sends_to_ != Job::kNone || receives_from_ != Job::kNone; }
  bool is_waiting() const {
    return waiting_.slot >= 0 && std::ssize(queues_[waiting_.slot]) > waiting_.unfinished;
  }
  bool is_blocked() const { return computing_ > 0 || is_exchanging() || whole_job_call_ || is_waiting(); }

  const std::string& activity() const {
    static const std::string kCompute = "compute";
    static const std::string kBubble = "bubble";
    if (computing_ > 0) return kCompute;
    return is_waiting() ? groups_[waiting_.slot].label : kBubble;
  }

  std::array<double, 2> total_demand() const {
    std::array<double, 2> demand{};
    for (const std::deque<Work>& queue : queues_) {
      for (std::size_t port = 0; port < 2 && !queue.empty(); ++port) demand[port] += queue.front().demand[port];
    }
    return demand;
  }

  /// Work that wants a small share of a crowded port gets it, and those that want most divide the rest.
  static double slowdown(const Work& work, const std::array<double, 2>& demand) {
    double factor = 1;
    for (std::size_t port = 0; port < 2; ++port) {
      const double left_by_others = 1 - (demand[port] - work.demand[port]);
      factor = std::max(factor, work.demand[port] / std::max(left_by_others, 0.5));
    }
    return factor;
  }

  const Job& job_;
  Ranks ranks_;
  const Program& program_;
  const NoiseSettings& noise_;
  std::vector<Group> groups_;
  double lateness_ = 0;  ///< of the slowest coupled rank, in standard deviations
  std::map<std::pair<int, Signature>, Work> collectives_;
  std::map<std::pair<int, Signature>, Work> sends_;

  double now_ = 0;
  double next_event_ = 0;
  std::size_t next_ = 0;
  int halves_done_ = 0;  ///< of a stretch's computes and calls
  double computing_ = 0;
  std::vector<std::deque<Work>> queues_;
  Wait waiting_{-1};
  std::optional<Collective> whole_job_call_;
  Exchange exchange_;
  int sends_to_ = Job::kNone;
  int receives_from_ = Job::kNone;
  bool is_sending_ = false;
  std::map<std::string, double> spent_;
};

}  // namespace

StepEstimate estimate_step(const Job& job, const NoiseSettings& noise) {
  std::vector<Ranks> by_program(job.programs.size());
  for (Rank rank = 0; rank < job.rank_count(); ++rank) by_program[job.ranks[rank].program].push_back(rank);
  std::vector<Stage> stages;
  stages.reserve(by_program.size());
  for (Ranks& ranks : by_program) stages.emplace_back(job, std::move(ranks), noise);

  double now = 0;
  while (true) {
    Stage& stage = *std::ranges::min_element(stages, {}, &Stage::next_event);
    if (stage.next_event() == HUGE_VAL) break;
    now = stage.next_event();
    if (const int receiver = stage.act(now); receiver != Job::kNone) stages[receiver].receive(now);
    stage.match_send(stages, now);
    if (stage.awaited_sender() != Job::kNone) stages[stage.awaited_sender()].match_send(stages, now);
    if (!stage.is_at_collective_of_whole_job() ||
        !std::ranges::all_of(stages, &Stage::is_at_collective_of_whole_job))
      continue;
    for (Stage& each : stages) each.start_collective_of_whole_job(now);
  }
  ensure(std::ranges::all_of(stages, &Stage::is_done), "a healthy step does not hang");

  StepEstimate estimate{from_seconds(now)};
  Duration accounted{};
  for (const auto& [activity, seconds] : std::ranges::max_element(stages, {}, &Stage::compute_time)->spent())
    accounted += estimate.breakdown[activity] = from_seconds(seconds);
  estimate.breakdown["bubble"] += std::max(estimate.step - accounted, Duration{});
  return estimate;
}

}  // namespace faultline::sim
