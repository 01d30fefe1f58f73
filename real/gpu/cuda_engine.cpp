// The shared schedules, run by kernels. It has run on one GPU, and never across several.
#include <map>
#include <mutex>

#include "faultline/real/gpu/channel_program.hpp"
#include "faultline/real/gpu/device.hpp"
#include "faultline/real/gpu/module.hpp"

namespace faultline::real::gpu {
namespace {

constexpr std::size_t kMostMailboxes = 1 << 16;
constexpr std::size_t kMostActions = 1 << 15;
constexpr std::size_t kMostLanes = 1024;
constexpr std::size_t kMostBlocks = 2 * CommunicatorSettings::kMostChannels;

/// The mailboxes of all ranks of the process.
class PostOffice {
 public:
  Mailbox* mailbox(int communicator, int channel, Rank from, Rank to) {
    const std::lock_guard lock(mutex_);
    const std::size_t index =
        indices_.try_emplace({communicator, channel, from, to}, indices_.size()).first->second;
    if (index >= mailboxes_.size()) throw BackendError("the job has too many connections for the cuda backend");
    return &mailboxes_[index];
  }

 private:
  std::mutex mutex_;
  std::span<Mailbox> mailboxes_ = pinned<Mailbox>(kMostMailboxes);
  std::map<std::array<int, 4>, std::size_t> indices_;
};

void enable_peer_access() {
  int own = 0;
  check(cudaGetDevice(&own), "name the GPU");
  for (int peer = 0; peer < device_count(); ++peer) {
    const cudaError_t status = peer == own ? cudaSuccess : cudaDeviceEnablePeerAccess(peer, 0);
    if (status != cudaErrorPeerAccessAlreadyEnabled)
      check(status, "reach another GPU (CUDA_VISIBLE_DEVICES can keep to one)");
    cudaGetLastError();
  }
}

class CudaEngine final : public DeviceEngine {
 public:
  CudaEngine(RankContext& rank, std::shared_ptr<PostOffice> post_office)
      : DeviceEngine(rank),
        post_office_(std::move(post_office)),
        pacer_(rank.job.cluster, rank.timeline, rank.reservations),
        rates_(pinned<SharedWord>(rank.job.rank_count())) {
    enable_peer_access();
    for (const int id : rank.job.communicators_of(rank.rank)) {
      streams_.emplace(id, Stream{{rank, id},
                                  pinned<Action>(kMostActions),
                                  pinned<ChannelProgram>(kMostBlocks),
                                  pinned<LaneFrame>(kMostLanes)});
    }
  }

  std::string contact() override { return {}; }
  void connect_to_peers(const std::vector<std::string>& /*contacts*/) override {}

  void launch(Launch launch) override {
    Stream& stream = streams_.at(launch.communicator);
    stream.slot = launch.slot;
    std::span<Action> free = stream.actions;
    int blocks = 0;
    for (std::size_t i = 0; i < launch.parts.size(); ++i) {
      const Part& part = launch.parts[i];
      if (part.halt_round != kNoRound) controls().ignore_halts.store(0);
      for (int channel = 0; channel < part.schedule->channels(); ++channel) {
        const std::vector<Action> actions = actions_of(
            part, channel, stream.calls.buffer(i),
            [&](const Connection& connection, Action& action) { place(launch, part, connection, action); });
        if (actions.size() > free.size()) throw BackendError("a call has too many messages for the cuda backend");
        std::ranges::copy(actions, free.begin());
        stream.programs[blocks++] = {free.data(), static_cast<int>(actions.size()), part.halt_round};
        free = free.subspan(actions.size());
      }
    }
    stream.calls.upload(launch);
    check(launch_channels(stream.programs.data(), blocks, &controls(), stream.calls.stream()),
          "launch a collective");
    stream.calls.download_and_finish(std::move(launch));
  }

  void resume() override { controls().ignore_halts.store(1); }

  bool freeze(bool frozen) override {
    controls().frozen.store(frozen ? 1 : 0);
    return true;
  }

  /// Reads what the kernels have written so far, without stopping them.
  bool prepare_report() override {
    for (const auto& [id, stream] : streams_) {
      for (int lane = 0; lane < stream.lanes; ++lane)
        context().probe.lane(stream.slot, lane) = read_frame(stream.frames[lane]);
    }
    return true;
  }

 private:
  struct Stream {
    CallStream calls;
    std::span<Action> actions;
    std::span<ChannelProgram> programs;
    std::span<LaneFrame> frames;
    int slot = 0;
    int lanes = 0;
  };

  void place(const Launch& launch, const Part& part, const Connection& connection, Action& action) {
    const std::vector<Rank>& ranks = part.payload.ranks;
    const Rank from = ranks[connection.from];
    const Rank to = ranks[connection.to];
    Stream& stream = streams_.at(launch.communicator);
    const int lane = lane_of(context(), launch.slot, part, connection);
    if (lane >= std::ssize(stream.frames)) throw BackendError("a rank has too many peers for the cuda backend");
    stream.lanes = std::max(stream.lanes, lane + 1);
    action.lane = &stream.frames[lane];
    action.mailbox = post_office_->mailbox(launch.communicator, connection.channel, from, to);
    if (action.is_send) return;

    // A port is divided evenly among the op's connections into it.
    const Cluster& cluster = context().job.cluster;
    action.sharers = std::ranges::count_if(part.schedule->connections(), [&](const Connection& other) {
      return other.to == connection.to && cluster.transport(ranks[other.from], to) == cluster.transport(from, to);
    });
    action.rate = &rates_[from];
    if (followed_.insert(from).second) follow_rate(from);
  }

  void follow_rate(Rank from) {
    const Duration now = context().now();
    rates_[from].store(static_cast<std::uint64_t>(pacer_.rate(from, context().rank, now).bytes_per_second));
    const Duration next = pacer_.next_change(from, context().rank, now);
    if (next != kNever) context().at(next, [this, from] { follow_rate(from); });
  }

  std::shared_ptr<PostOffice> post_office_;
  Pacer pacer_;
  std::span<SharedWord> rates_;  ///< from each peer to this rank
  std::set<Rank> followed_;
  std::map<int, Stream> streams_;
};

}  // namespace

EngineFactory cuda_factory(const Job& /*job*/) {
  // Before CUDA starts: loading a kernel late, or sharing a queue, would wait for a kernel that spins.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", std::to_string(kHardwareQueues).c_str(), 1);
  return [post_office = std::make_shared<PostOffice>()](RankContext& context) {
    return std::make_unique<CudaEngine>(context, post_office);
  };
}

}  // namespace faultline::real::gpu
