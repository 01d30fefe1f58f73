#include "faultline/real/torch/fault_driver.hpp"

#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/faults/common_settings.hpp"

namespace faultline::real {
namespace {

constexpr Duration kDriveInterval = 10ms;
constexpr int kMostRanks = 1 << 20;

// The kernel takes a socket's rate in 32 bits, and no Gloo connection is faster than that.
constexpr double kFastestPacedLink = 4e9;

bool has_slow_nics(const Cluster& cluster) { return cluster.nic.bandwidth.bytes_per_second < kFastestPacedLink; }

std::uint64_t millionths(double number) { return std::llround(number * 1e6); }

}  // namespace

void require_injectable(const std::vector<Fault>& faults, const Cluster& cluster) {
  for (const Fault& fault : faults) {
    const auto refuse = [&](std::string_view why) {
      throw InputError(fmt::format("{} cannot be injected into a PyTorch job{}", fault.kind->name, why));
    };
    const Site site = fault.kind->site;
    if (site == Site::kGpuHang) refuse(", as its kernels are not ours; use --backend cuda or sim");
    if (site == Site::kMismatch && mismatch_of(fault.settings) == Mismatch::kOrder)
      refuse(
          " with 'what: order', as a call cannot be put off until the script has made its next; use op, size, "
          "dtype, skip or extra");
    if (site == Site::kLink && link_of(fault.settings) == Transport::kNvlink)
      refuse(" with 'link: nvlink', as only sockets can be slowed; remove 'link'");
    if (site == Site::kLink && cluster.domain_of(cluster.ranks() - 1) == 0)
      refuse(fmt::format(
          " whose ranks all share NVLink, as none uses a NIC; write cluster: {{nodes: {}, gpus_per_node: 1}}",
          cluster.ranks()));
  }
}

bool FaultDriver::is_needed(const std::vector<Fault>& faults, const Cluster& cluster) {
  return !faults.empty() || has_slow_nics(cluster);
}

FaultDriver::FaultDriver(Loop& loop, Timeline& timeline, Settings settings)
    : loop_(loop),
      timeline_(timeline),
      settings_(std::move(settings)),
      touches_links_(has_slow_nics(cluster_) ||
                     std::ranges::any_of(timeline.injected(),
                                         [](const Injected& fault) { return fault.link == Transport::kNic; })) {}

Address FaultDriver::listen(const Address& address) {
  return loop_.listen(address, [this](std::shared_ptr<Socket> socket) {
    const auto channel = std::make_shared<FrameChannel>(std::move(socket));
    const auto caller = std::make_shared<Caller>(Caller{channel});
    channel->start([this, caller](const Frame& frame) { take(caller, frame); },
                   [this, caller](const std::string&) {
                     if (std::erase_if(callers_, [&](const auto& each) { return each.second == caller; }) > 0)
                       journal_.end(caller->process, machine_time());
                   });
  });
}

void FaultDriver::start(Duration origin) {
  origin_ = origin;
  for (const auto& [caller, frame] : std::exchange(too_early_, {})) take_for_faults(*caller, frame);
  if (settings_.injects) drive();
}

bool FaultDriver::have_all_joined() const { return std::ssize(callers_) >= cluster_.ranks(); }

void FaultDriver::take(const std::shared_ptr<Caller>& caller, const Frame& frame) {
  if (!std::exchange(caller->has_greeted, true)) return check_hello(frame, settings_.token);
  const Rank rank = caller->process.rank;
  if (rank == kNoRank) return identify(caller, frame);
  journal_.take(caller->process, frame, machine_time());
  if (!settings_.injects) return;
  if (frame.kind == Frame::Kind::kJoined) {
    move_job();
  } else if (frame.kind == Frame::Kind::kEffect && rank < cluster_.ranks()) {
    note_effect(rank, static_cast<Site>(frame.index(0, static_cast<int>(Site::kNumbers) + 1)), frame.word(1) != 0);
  } else if (frame.kind == Frame::Kind::kSockets && rank < cluster_.ranks()) {
    caller->sockets = frame.words;
    for (std::size_t first = 0; first < frame.words.size(); first += 3)
      ranks_of_ends_[frame.word(first + 1)] = rank;
  } else if (frame.kind == Frame::Kind::kActivity || frame.kind == Frame::Kind::kQuestion) {
    if (frame.kind == Frame::Kind::kQuestion && frame.words.size() != 2)
      throw InputError("a question is malformed");
    if (origin_) take_for_faults(*caller, frame);
    if (!origin_) too_early_.emplace_back(caller, frame);
  }
}

/// A size of 0 is that of a job whose members come and go, and may not know their ranks.
void FaultDriver::identify(const std::shared_ptr<Caller>& caller, const Frame& frame) {
  const int size = frame.index(1, kMostRanks);
  if (!origin_ && !settings_.takes_any_size && size != 0 && size != cluster_.ranks()) {
    wrong_world_size_ = size;
    throw InputError("its job is of another size");
  }
  Rank rank = frame.index(0, size > 0 ? size : kMostRanks);
  if (size == 0 && callers_.contains(rank)) {
    for (rank = 0; callers_.contains(rank);) ++rank;
  }
  // The rank has been started again, which rids it of the faults that were in its process.
  if (const auto earlier = callers_.find(rank); earlier != callers_.end())
    journal_.end(earlier->second->process, machine_time());
  if (origin_) timeline_.cure({.renewed = {rank}}, now());
  move_job();
  caller->process = journal_.start(rank, machine_time());
  callers_[rank] = caller;
  caller->channel.lock()->send({Frame::Kind::kIdentity, {static_cast<std::uint64_t>(rank)}});
  // The rank waits for this, so that a fault of start-up comes before its first call.
  if (settings_.injects) tell(*caller);
}

void FaultDriver::move_job() {
  if (!settings_.moves_job || !journal_.course().is_interrupted()) return;
  for (int index = 0; index < std::ssize(settings_.faults); ++index) {
    const Injected& fault = timeline_.injected()[index];
    if (fault.first_effect && (fault.link || settings_.faults[index].kind->site == Site::kSave))
      timeline_.end(index, now());
  }
}

void FaultDriver::take_for_faults(Caller& caller, const Frame& frame) {
  if (frame.kind == Frame::Kind::kActivity) return begin_faults(caller, static_cast<Activity>(frame.word(0)));
  caller.answered = frame.word(0);
  if (frame.word(1) != 0) begin_faults(caller, std::nullopt);
  tell(caller);
}

/// Without an activity, the rank begins a step. A fault waits for a rank of its own, unless those have sat out an
/// earlier activity of that kind, as all but one rank do in many jobs' checkpoints.
void FaultDriver::begin_faults(const Caller& caller, std::optional<Activity> activity) {
  const std::uint64_t steps = caller.process.steps.value_or(0);
  if (activity) first_seen_in_[*activity].try_emplace(caller.process.rank, steps);
  for (int index = 0; index < std::ssize(settings_.faults); ++index) {
    const Fault& fault = settings_.faults[index];
    const Injected& injected = timeline_.injected()[index];
    if (injected.at < kNever || activity_of(fault) != activity || now() < fault.at ||
        std::cmp_less(steps, fault.step.value_or(0)))
      continue;
    const auto is_target = [&](const auto& seen) { return contains(injected.ranks, seen.first); };
    const bool have_sat_out = activity && first_seen_in_[*activity][caller.process.rank] < steps &&
                              std::ranges::none_of(first_seen_in_[*activity], is_target);
    if (contains(injected.ranks, caller.process.rank) || have_sat_out) timeline_.begin(index, now());
  }
}

void FaultDriver::note_effect(Rank rank, Site site, bool is_harmless) {
  if (site == Site::kMismatch) {
    timeline_.take_mismatch(rank, now());
  } else if (site == Site::kLink) {
    timeline_.note_link_effect(rank, Transport::kNic, now());
  } else {
    timeline_.note_effect(rank, site, now());
    timeline_.use_up(rank, site, now(), is_harmless);
  }
}

void FaultDriver::drive() {
  for (const auto& [rank, caller] : callers_) tell(*caller);
  loop_.at(machine_time() + kDriveInterval, [this] { drive(); });
}

void FaultDriver::tell(Caller& caller) {
  const std::shared_ptr<FrameChannel> channel = caller.channel.lock();
  if (Words condition = condition_of(caller); channel && condition != caller.condition)
    channel->send({Frame::Kind::kCondition, caller.condition = std::move(condition)});
}

/// python/faultline_probe/driver.py reads these words.
Words FaultDriver::condition_of(const Caller& caller) const {
  const Rank rank = caller.process.rank;
  const Duration time = now();
  const bool is_in_cluster = rank < cluster_.ranks();
  Condition condition = is_in_cluster ? timeline_.condition(rank, time) : Condition{};
  if (!origin_) condition = {.stalled = condition.stalled, .spins = condition.spins};
  const std::optional<Mismatch> mismatch =
      origin_ && is_in_cluster ? timeline_.next_mismatch(rank, time) : std::nullopt;
  bool asks = false;
  Duration dead_for{};
  bool dies_in_save = false;
  for (std::size_t index = 0; index < settings_.faults.size(); ++index) {
    const Injected& fault = timeline_.injected()[index];
    asks = asks || fault.at >= kNever;
    const bool is_crash = fault.fault_class == FaultClass::kH3 && fault.component == Component::kHost;
    if (!condition.dead || !is_crash || time < fault.at || time >= fault.end || !contains(fault.ranks, rank))
      continue;
    dead_for = fault.end == kNever ? kNever : fault.end - fault.at;
    dies_in_save =
        dead_for == kNever && !condition.is_preempted && settings_.faults[index].during == Activity::kCheckpoint;
  }
  const auto word_or_0 = [](const auto& choice) { return choice ? static_cast<std::uint64_t>(*choice) + 1 : 0; };
  const double link_rate =
      touches_links_ ? std::min(cluster_.nic.bandwidth.bytes_per_second, kFastestPacedLink) : 0;
  const auto flag = [](bool is_set) { return is_set ? 1U : 0U; };
  Words words{caller.answered,
              flag(asks),
              flag(condition.stalled),
              flag(condition.spins),
              word_of(dead_for),
              flag(dies_in_save),
              flag(condition.is_preempted),
              flag(condition.raises),
              flag(condition.lacks_memory),
              flag(condition.has_full_disk),
              word_or_0(condition.corruption),
              word_or_0(mismatch),
              millionths(condition.compute_factor),
              millionths(condition.checkpoint_factor),
              word_of(condition.input_delay),
              static_cast<std::uint64_t>(link_rate)};
  // Then each connection to another rank through the NIC, with the share of its speed that it has left.
  const Words& sockets = caller.sockets;
  for (std::size_t first = 0; first + 2 < sockets.size(); first += 3) {
    const auto peer = ranks_of_ends_.find(sockets[first + 2]);
    if (peer == ranks_of_ends_.end() || cluster_.transport(rank, peer->second) != Transport::kNic) continue;
    const double share = std::min(condition.port(Transport::kNic).share,
                                  timeline_.condition(peer->second, time).port(Transport::kNic).share);
    words.insert(words.end(), {sockets[first + 1], share > 0 ? std::max<std::uint64_t>(millionths(share), 1) : 0});
  }
  return words;
}

}  // namespace faultline::real
