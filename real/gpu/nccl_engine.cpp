// Calls made through NCCL, with the plugin as their probe. It has run on one GPU, and never across several.
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include <dlfcn.h>
#include <nccl.h>

#include "faultline/core/installation.hpp"
#include "faultline/real/gpu/device.hpp"
#include "faultline/real/gpu/module.hpp"
#include "faultline/real/plugin/faultline_plugin.h"

namespace faultline::real::gpu {
namespace {

constexpr const char* kPlugin = "libnccl-profiler-faultline.so";

void check_nccl(ncclResult_t status, const char* what) {
  if (status != ncclSuccess && status != ncclInProgress)
    throw BackendError(std::string("NCCL could not ") + what + ": " + ncclGetErrorString(status));
}

/// A peer's death is a symptom, and the call then hangs. Any other error is ours.
bool is_peers_fault(ncclResult_t status) { return status == ncclRemoteError || status == ncclSystemError; }

void check_call(ncclResult_t status, const char* what) {
  if (!is_peers_fault(status)) check_nccl(status, what);
}

ncclResult_t state_of(ncclComm_t communicator) {
  ncclResult_t state = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(communicator, &state), "tell a communicator's state");
  return state;
}

/// NCCL wants equal parts, and the payload's sums are of bytes.
Signature as_bytes(const Signature& signature, std::size_t members) {
  const bool has_parts = signature.op == Op::kAllGather || signature.op == Op::kReduceScatter;
  if (signature.op == Op::kAllToAll) return signature;
  const std::size_t bytes = signature.elements() * width_of(signature.type);
  return {signature.op, DataType::kUint8, {has_parts ? bytes / members * members : bytes}};
}

ncclResult_t enqueue(const Part& part, const CommunicatorInfo& group, unsigned char* data, ncclComm_t communicator,
                     cudaStream_t stream) {
  const Payload& payload = part.payload;
  const std::size_t size = payload.buffer_size();
  const std::size_t share = size / payload.ranks.size();
  unsigned char* own = data + share * payload.member;
  switch (payload.signature.op) {
    case Op::kAllReduce:
    case Op::kBarrier:
      return ncclAllReduce(data, data, size, ncclUint8, ncclSum, communicator, stream);
    case Op::kAllGather:
      return ncclAllGather(own, data, share, ncclUint8, communicator, stream);
    case Op::kReduceScatter:
      return ncclReduceScatter(data, own, share, ncclUint8, ncclSum, communicator, stream);
    case Op::kBroadcast:
      return ncclBroadcast(data, data, size, ncclUint8, 0, communicator, stream);
    case Op::kAllToAll:
      for (int peer = 0; peer < std::ssize(group.ranks); ++peer) {
        if (peer == payload.member) continue;
        check_call(ncclSend(data + share / 2 * peer, payload.part_from(payload.member), ncclUint8, peer,
                            communicator, stream),
                   "send");
        check_call(ncclRecv(data + size / 2 + share / 2 * peer, payload.part_from(peer), ncclUint8, peer,
                            communicator, stream),
                   "receive");
      }
      return ncclSuccess;
    case Op::kSendRecv:
      const int peer = group.member_of(payload.ranks[1 - payload.member]);
      return payload.member == 0 ? ncclSend(data, size / 2, ncclUint8, peer, communicator, stream)
                                 : ncclRecv(data + size / 2, size / 2, ncclUint8, peer, communicator, stream);
  }
  return ncclInvalidArgument;
}

class NcclEngine final : public DeviceEngine {
 public:
  explicit NcclEngine(RankContext& rank)
      : DeviceEngine(rank),
        link_timeline_(rank.timeline),
        pacer_(rank.job.cluster, link_timeline_, rank.reservations) {
    configure();
    void* plugin = dlopen(installed_path(kPlugin).c_str(), RTLD_NOW);
    if (plugin == nullptr) throw BackendError(dlerror());
    mark_phase_ = reinterpret_cast<decltype(mark_phase_)>(dlsym(plugin, "faultline_mark_phase"));
    mark_step_ = reinterpret_cast<decltype(mark_step_)>(dlsym(plugin, "faultline_mark_step"));
    set_send_hook_ = reinterpret_cast<decltype(set_send_hook_)>(dlsym(plugin, "faultline_set_send_hook"));
    mark_phase(Phase::kCompilation);
  }

  NcclEngine(const NcclEngine&) = delete;
  NcclEngine& operator=(const NcclEngine&) = delete;

  ~NcclEngine() override {
    controls().abort.store(1);
    // Together, as each abort waits for the GPU, where another communicator's kernel may spin.
    ncclGroupStart();
    for (auto& [id, stream] : streams_) ncclCommAbort(stream.communicator);
    ncclGroupEnd();
    set_send_hook_(nullptr, nullptr);
  }

  /// An id for each of the rank's communicators, of which peers use those that it is the first member of.
  std::string contact() override {
    std::string contact;
    for (const int id : context().job.communicators_of(context().rank)) {
      ncclUniqueId unique{};
      if (group(id).ranks.front() == context().rank) check_nccl(ncclGetUniqueId(&unique), "make an id");
      contact.append(unique.internal, sizeof unique.internal);
    }
    return contact;
  }

  void connect_to_peers(const std::vector<std::string>& contacts) override {
    for (const int id : context().job.communicators_of(context().rank)) {
      const Rank first = group(id).ranks.front();
      const std::vector<int> its_ids = context().job.communicators_of(first);
      ncclUniqueId unique{};
      contacts[first].copy(unique.internal, sizeof unique.internal,
                           (std::ranges::find(its_ids, id) - its_ids.begin()) * sizeof unique.internal);
      const std::string& label = group(id).label;
      Stream& stream = streams_.emplace(id, Stream{{context(), id}, label}).first->second;
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      config.commName = stream.label.c_str();
      check_nccl(ncclCommInitRankConfig(&stream.communicator, static_cast<int>(group(id).ranks.size()), unique,
                                        group(id).member_of(context().rank), &config),
                 "start a communicator");
      while (state_of(stream.communicator) == ncclInProgress) std::this_thread::sleep_for(1ms);
      check_nccl(state_of(stream.communicator), "start a communicator");
    }
  }

  void launch(Launch launch) override {
    Stream& stream = streams_.at(launch.communicator);
    for (Part& part : launch.parts)
      part.payload.signature = as_bytes(part.payload.signature, part.payload.ranks.size());
    stream.calls.upload(launch);
    check_nccl(ncclGroupStart(), "start a group");
    for (std::size_t i = 0; i < launch.parts.size(); ++i) {
      check_call(enqueue(launch.parts[i], group(launch.communicator), stream.calls.buffer(i), stream.communicator,
                         stream.calls.stream()),
                 "enqueue a call");
    }
    check_call(ncclGroupEnd(), "launch a group");
    // A communicator in error, as after a peer's crash, never gets here: the call hangs, which is the symptom.
    when(
        context(),
        [&stream] {
          const ncclResult_t state = state_of(stream.communicator);
          check_call(state, "run a call");
          return state == ncclSuccess;
        },
        [&stream, launch = std::move(launch)] { stream.calls.download_and_finish(launch); });
  }

  bool prepare_report() override {
    const std::lock_guard lock(link_mutex_);
    for (int fault = 0; fault < std::ssize(link_timeline_.injected()); ++fault) {
      if (const auto effect = link_timeline_.injected()[fault].first_effect)
        context().timeline.note(fault, *effect);
    }
    return false;
  }

  void mark_step() override { mark_step_(); }

  void mark_phase(Phase phase) override {
    mark_phase_(std::string(name_of(phase)).c_str());
    if (phase != Phase::kTraining) return;
    set_send_hook_([](void* self, const char* label, int peer,
                      std::size_t bytes) { static_cast<NcclEngine*>(self)->hold_send(label, peer, bytes); },
                   this);
  }

 private:
  struct Stream {
    CallStream calls;
    std::string label;
    ncclComm_t communicator = nullptr;
  };

  const CommunicatorInfo& group(int id) const { return context().job.communicators[id]; }

  void configure() const {
    const RankContext& rank = context();
    const auto set = [](const char* name, const std::string& value) { setenv(name, value.c_str(), 1); };
    // A host id for each rank lets ranks share a GPU, and sends all traffic past the send hook.
    set("NCCL_HOSTID", "faultline-rank" + std::to_string(rank.rank));
    set("NCCL_NET", "Socket");
    set("NCCL_IB_DISABLE", "1");
    set("NCCL_MAX_CTAS", "2");
    // Otherwise a mismatch can block while it connects, before the plugin hears of the call.
    set("NCCL_RUNTIME_CONNECT", "0");
    if (rank.loop.is_loopback(rank.coordinator)) set("NCCL_SOCKET_IFNAME", "lo");
    set("NCCL_PROFILER_PLUGIN", installed_path(kPlugin));
    set("FAULTLINE_ADDRESS", to_string(rank.coordinator));
    set("FAULTLINE_TOKEN", rank.token);
    set("FAULTLINE_PERIOD", faultline::to_string(rank.report_period));
    set("FAULTLINE_RANK", std::to_string(rank.rank));
    set("FAULTLINE_WORLD_SIZE", std::to_string(rank.job.rank_count()));
  }

  /// On NCCL's proxy thread, which it holds for as long as the scenario's link would need.
  void hold_send(const char* label, int member, std::size_t bytes) {
    const RankContext& rank = context();
    const auto stream =
        std::ranges::find_if(streams_, [&](const auto& each) { return each.second.label == label; });
    const Rank peer = group(stream->first).ranks[member];
    std::optional<Duration> arrival;
    while (controls().abort.load() == 0 && (!arrival || rank.now() < *arrival)) {
      if (const std::lock_guard lock(link_mutex_);
          !arrival && pacer_.rate(rank.rank, peer, rank.now()).bytes_per_second > 0) {
        arrival = pacer_.reserve(rank.rank, peer, Bytes{bytes}, rank.now());
      }
      std::this_thread::sleep_for(std::min<Duration>(1ms, arrival.value_or(kNever) - rank.now()));
    }
  }

  std::mutex link_mutex_;
  Timeline link_timeline_;  ///< the proxy threads' own
  Pacer pacer_;
  decltype(&faultline_mark_phase) mark_phase_ = nullptr;
  decltype(&faultline_mark_step) mark_step_ = nullptr;
  decltype(&faultline_set_send_hook) set_send_hook_ = nullptr;
  std::map<int, Stream> streams_;
};

}  // namespace

EngineFactory nccl_factory(const Job& /*job*/) {
  return [](RankContext& context) { return std::make_unique<NcclEngine>(context); };
}

}  // namespace faultline::real::gpu
