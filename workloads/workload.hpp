#pragma once

#include <optional>
#include <vector>

#include "faultline/core/comm/signature.hpp"
#include "faultline/core/job/noise.hpp"
#include "faultline/workloads/layout.hpp"
#include "faultline/workloads/model.hpp"

namespace faultline {

enum class Recompute { kNone, kSelective, kFull };
constexpr auto names_of(Recompute) { return name_list("none", "selective", "full"); }

struct Training {
  Model model;
  int sequence_length = 8192;
  int global_batch = 0;  ///< sequences
  int micro_batch = 1;
  int virtual_stages = 1;
  double tp_overlap = 0.6;  ///< the part of a tensor-parallel all-reduce that compute hides; fitted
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

struct Workload {
  Layout layout;
  std::optional<Training> training;  ///< or else `step`
  std::vector<StepEntry> step;
  std::optional<Pause> checkpoint;
  NoiseSettings noise;
  ProcessGroups process_groups = ProcessGroups::kSingle;
  std::optional<Storage> storage;
  int train_steps = 0;  ///< for so many steps a real backend also trains a small model

  /// False for a user's command that the scenario says nothing more of.
  bool is_described() const { return training || !step.empty(); }

  /// From the end of a checkpoint's pause until a job can restart from it.
  Duration checkpoint_lag() const {
    return storage && storage->is_asynchronous ? storage->size / storage->bandwidth : 0s;
  }
};

}  // namespace faultline
