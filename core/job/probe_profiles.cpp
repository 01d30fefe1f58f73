#include "faultline/core/job/probe_profiles.hpp"

#include <map>
#include <set>
#include <utility>

#include "faultline/core/telemetry/inferred_manifest.hpp"
#include "faultline/core/telemetry/nccl_probe.hpp"

namespace faultline {
namespace {

/// Turns a rank's calls into the ops that NCCL would run for them.
class NcclView final : public ProbeView {
 public:
  NcclView(const Job& job, Rank rank, Duration clock_offset, bool has_marks)
      : job_(job), has_marks_(has_marks), probe_(rank, clock_offset) {}

  void add_communicator(int id) override {
    nccl_.follow(id);
    peers_.push_back(static_cast<int>(job_.communicators[id].ranks.size()) - 1);
  }

  void set_own_time(Duration own_time) override {
    if (has_marks_) probe_.set_own_time(own_time);
  }

  void issue(int slot, const Signature& signature) override {
    nccl_[slot].enqueued += signature.op == Op::kAllToAll ? 2 * peers_[slot] : 1;
  }

  void enter(int slot, const Call& call, Duration now) override {
    const auto begin = [&](const Call& op) { nccl_.enter(slot, op, now); };
    if (call.signature.op == Op::kAllToAll) {
      const int ops = 2 * peers_[slot];
      const int telling = std::min(ops, 6);
      for (int op = 0; op < telling; ++op) begin(exchange_op(slot, op));
      nccl_.enter_more(slot, ops - telling);
    } else if (call.signature.op == Op::kSendRecv) {
      if (call.send_to != kNoRank) begin({NcclProbe::kSendOrReceive, call.send_to});
      if (call.receive_from != kNoRank) begin({NcclProbe::kSendOrReceive, kNoRank, call.receive_from});
      if (call.send_to != kNoRank && call.receive_from != kNoRank) ++nccl_[slot].enqueued;
    } else {
      begin({NcclProbe::as_nccl_runs_it(call.signature)});
    }
    nccl_.show_activity(phase_, now);
  }

  void complete(int slot, Duration now) override {
    nccl_.exit_all(slot, now);
    nccl_.show_activity(phase_, now);
  }

  void set_phase(Phase phase, Duration now) override {
    if (has_marks_) return nccl_.show_activity(phase_ = phase, now);
    unmarked_time_ = unmarked_time_at(now);
    unmarked_since_ = phase == Phase::kTraining ? kNever : now;
  }

  void end_step(Duration now) override {
    if (has_marks_) probe_.end_step(now);
  }

  const Report& report(const Report& full, Duration now) override {
    set_own_time(full.own_time);
    report_ = probe_.report(now);
    report_.idle_time = full.host_time().value() + unmarked_time_at(now);
    report_.patterns = full.patterns;
    report_.ports = full.ports;
    report_.pcie_percent = full.pcie_percent;
    nccl_.finish(report_, now);
    for (std::size_t slot = 0; slot < peers_.size(); ++slot)
      copy_network_lanes(full.communicators[slot].lanes, report_.communicators[slot].lanes);
    return report_;
  }

  void begin_period() override { probe_.begin_period(); }

 private:
  /// The GPU is idle in a checkpoint too, and only a mark sets that apart.
  Duration unmarked_time_at(Duration now) const { return unmarked_time_ + now - std::min(unmarked_since_, now); }

  /// An all-to-all is a send to each other member, and a receive from it.
  Call exchange_op(int slot, int op) const {
    const Ranks& members = job_.communicators[probe_.state().communicators[slot].id].ranks;
    const Rank peer = members[op / 2] < probe_.state().rank ? members[op / 2] : members[op / 2 + 1];
    return {NcclProbe::kSendOrReceive, op % 2 == 0 ? peer : kNoRank, op % 2 == 0 ? kNoRank : peer};
  }

  /// Only the network's proxy thread tells of transfers.
  static void copy_network_lanes(const std::vector<Lane>& all, std::vector<Lane>& seen) {
    std::size_t directions = 0;
    for (const Lane& lane : all) {
      const int used = (lane.counters.sends_posted > 0 ? 1 : 0) + (lane.counters.receives_posted > 0 ? 1 : 0);
      if (lane.transport != Transport::kNic || lane.peer == kNoRank || used == 0) continue;
      directions += used;
      if (directions <= NcclProbe::kMostLanes) seen.push_back(lane);
    }
  }

  const Job& job_;
  bool has_marks_;
  Probe probe_;
  NcclProbe nccl_{probe_};
  std::vector<int> peers_;  ///< by slot: how many other members it has
  Phase phase_ = Phase::kTraining;
  Duration unmarked_time_{};
  Duration unmarked_since_ = kNever;
  Report report_;
};

std::set<int> slots_that_send(const Program& program) {
  std::set<int> slots;
  for (const Instruction& instruction : program) {
    const std::optional<Collective> call = call_in(instruction);
    if (call && call->signature.op == Op::kSendRecv) slots.insert(call->slot);
  }
  return slots;
}

/// As PyTorch's DeviceMesh names them. A legacy group's two communicators have one name.
std::string label_in_pytorch(const std::string& label) {
  const std::string group = label.substr(0, label.find(' '));
  return group == "world" ? group : "mesh_" + group;
}

}  // namespace

Probe make_probe(const Job& job, Rank rank, const TelemetrySettings& telemetry, std::uint64_t seed) {
  const Duration offset = clock_offset(telemetry, seed, rank);
  const ProbeProfile profile = telemetry.profile;
  Probe probe(rank, offset,
              profile == ProbeProfile::kFull
                  ? nullptr
                  : std::make_unique<NcclView>(job, rank, offset, profile == ProbeProfile::kTorch));
  if (profile != ProbeProfile::kNcclPlugin) probe.learn_call_order();
  return probe;
}

Manifest manifest_for_detectors(const Job& job, const TelemetrySettings& telemetry) {
  Manifest full = job.manifest(telemetry.period);
  if (telemetry.profile == ProbeProfile::kFull) return full;

  std::vector<ObservedProcess> processes;
  processes.reserve(full.ranks.size());
  for (Rank rank = 0; rank < full.rank_count(); ++rank) {
    const RankInfo& info = full.ranks[rank];
    processes.push_back({full.hosts[info.host], info.gpu, hash_of(job.cluster.pool_of(rank))});
  }
  std::map<const Program*, std::set<int>> sending;
  std::vector<int> communicators_so_far(job.rank_count());
  for (int id = 0; id < std::ssize(full.communicators); ++id) {
    CommunicatorInfo& communicator = full.communicators[id];
    communicator.label = telemetry.profile == ProbeProfile::kTorch
                             ? label_in_pytorch(communicator.label)
                             : label_of_nccl_communicator("", communicators_so_far[communicator.ranks.front()]);
    for (int member = 0; member < std::ssize(communicator.ranks); ++member) {
      const Rank rank = communicator.ranks[member];
      ++communicators_so_far[rank];
      const auto [known, is_new] = sending.try_emplace(&job.program_of(rank));
      if (is_new) known->second = slots_that_send(job.program_of(rank));
      if (known->second.contains(job.slot_of(rank, id)))
        processes[rank].places_among_peers.emplace_back(communicator.ranks.size(), member);
    }
  }
  // A rank that the job goes on without is nobody's like.
  for (Rank rank = 0; rank < job.rank_count(); ++rank) {
    if (!job.has(rank)) processes[rank].places_among_peers = {{1, 0}};
  }
  return infer_manifest(telemetry.period, processes, std::move(full.communicators));
}

}  // namespace faultline
