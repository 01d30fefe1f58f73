#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "faultline/core/comm/signature.hpp"
#include "faultline/core/job/noise.hpp"
#include "faultline/workloads/framework.hpp"
#include "faultline/workloads/layout.hpp"
#include "faultline/workloads/model.hpp"

namespace faultline {

enum class Recompute { kNone, kSelective, kFull };
constexpr auto names_of(Recompute) { return name_list("none", "selective", "full"); }

/// Of the matrix products in a layer. All else stays in 16 bits.
enum class Precision { kBf16, kFp16, kFp8, kMxfp8, kNvfp4 };
constexpr auto names_of(Precision) { return name_list("bf16", "fp16", "fp8", "mxfp8", "nvfp4"); }

struct Training {
  Model model;
  int sequence_length = 8192;
  int global_batch = 0;  ///< sequences
  int micro_batch = 1;
  int virtual_stages = 1;
  Framework framework = framework_presets().front();
  // The parts of a tensor-parallel all-reduce and of an expert all-to-all that compute hides.
  double tp_overlap = framework.tp_overlap;
  double ep_overlap = framework.ep_overlap;
  bool sequence_parallel = framework.sequence_parallel;
  Precision precision = Precision::kBf16;
  DataType gradient_type = DataType::kBfloat16;
  int zero = 1;
  Recompute recompute = Recompute::kNone;
};

/// One entry of a step that the user spelled out.
struct StepEntry {
  enum class Kind { kCompute, kCall, kSend, kReceive, kRepeat };

  /// Of a send or a receive: a rank, or else the next or the previous member of the group.
  struct Peer {
    Rank rank = kNoRank;
    int offset = 0;
  };

  Kind kind = Kind::kCompute;
  Duration time{};
  Signature signature;
  Group group = Group::kWorld;
  Ranks listed_group;          ///< if not empty, it stands in place of `group`
  std::optional<Ranks> ranks;  ///< only these make it
  Peer peer;
  int repeat = 1;
  std::vector<StepEntry> body;
};

/// With `legacy`, as in PyTorch before 2.15, a group's sends and receives have a communicator and a stream of
/// their own.
enum class ProcessGroups { kSingle, kLegacy };
constexpr auto names_of(ProcessGroups) { return name_list("single", "legacy"); }

/// Where checkpoints go. The workload's `checkpoint` already has the limits that follow from this.
struct Storage {
  Bandwidth bandwidth;
  Bytes size;
  bool is_asynchronous = false;
};

namespace trace {
struct Trace;
}

/// Whose links a traced job is replayed on.
enum class TraceLinks { kRecorded, kCluster };
constexpr auto names_of(TraceLinks) { return name_list("recorded", "cluster"); }

struct TracedJob {
  std::string folder;
  std::shared_ptr<const trace::Trace> trace;
  TraceLinks links = TraceLinks::kRecorded;
};

struct Workload {
  Layout layout;
  std::optional<Training> training;  ///< or else `step`
  std::vector<StepEntry> step;
  std::optional<Pause> checkpoint;
  NoiseSettings noise;
  ProcessGroups process_groups = ProcessGroups::kSingle;
  std::optional<Storage> storage;
  int train_steps = 0;              ///< for so many steps a real backend also trains a small model
  std::optional<TracedJob> traced;  ///< in place of `training` and `step`
  bool has_checkpoints_in_memory = false;

  /// False for a user's command that the scenario says nothing more of.
  bool is_described() const { return training || !step.empty() || traced; }

  /// Part of each rank's state, at least its optimizer's, is in no other replica.
  bool has_single_copy() const { return training && training->zero > 0 && !layout.is_hybrid(); }

  /// The lowest rank whose optimizer holds the same weights.
  Rank first_copy_of(Rank rank) const {
    const int replica = layout.replica_of(rank);
    return has_single_copy() ? rank
                             : rank - (replica - replica % layout.coupled_replicas()) * layout.tp * layout.cp;
  }

  /// From the end of a checkpoint's pause until a job can restart from it.
  Duration checkpoint_lag() const {
    return storage && storage->is_asynchronous && !has_checkpoints_in_memory ? storage->size / storage->bandwidth
                                                                             : 0s;
  }
};

}  // namespace faultline
