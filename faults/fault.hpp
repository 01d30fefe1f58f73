#pragma once

#include <optional>
#include <span>

#include "faultline/core/cluster.hpp"
#include "faultline/core/diagnosis.hpp"
#include "faultline/core/setting.hpp"

namespace faultline {

enum class Mismatch { kOp, kSize, kDtype, kSkip, kExtra, kOrder, kSendOrder, kSendSize };
constexpr auto names_of(Mismatch) {
  return name_list("op", "size", "dtype", "skip", "extra", "order", "send_order", "send_size");
}
constexpr bool is_of_send(Mismatch what) { return what >= Mismatch::kSendOrder; }

/// What a job does besides its steps.
enum class Activity : std::uint8_t { kCheckpoint, kEvaluation, kLoad };
constexpr auto names_of(Activity) { return name_list("checkpoint", "evaluation", "load"); }

enum class Corruption : std::uint8_t { kNan, kWeights };
constexpr auto names_of(Corruption) { return name_list("nan", "weights"); }

struct Target {
  enum class Kind { kRanks, kNode, kSwitch };

  Kind kind = Kind::kRanks;
  Ranks ranks;
  int index = 0;  ///< of the node or the leaf switch
};

struct FaultKind;

struct Fault {
  const FaultKind* kind = nullptr;
  Target target;
  Duration at{};
  std::optional<Duration> lasts;
  SettingValues settings;
  // Of a slow fault.
  std::optional<Duration> ramp;  ///< the time in which it grows to its strength
  std::optional<double> duty;    ///< the share of the time that it is there
  // With either of these, it begins when the job gets there, and no sooner than `at`.
  std::optional<int> step;  ///< the number of steps done
  std::optional<Activity> during;

  Duration end() const { return lasts ? at + *lasts : kNever; }
  bool is_active(Duration now) const { return now >= at && now < end(); }
};

struct PortCondition {
  double share = 1;         ///< of its bandwidth that the job gets; 0 when it is down
  bool shows_down = false;  ///< in the port's state and counters
};

/// All that is wrong with one rank at one moment. Backends make it true; they know nothing of fault kinds.
struct Condition {
  bool stalled = false;
  bool spins = false;  ///< while it is stalled
  bool dead = false;
  bool is_preempted = false;  ///< it has been asked to end
  bool raises = false;        ///< an error, at its next call
  bool lacks_memory = false;  ///< which that error says
  bool has_full_disk = false;
  std::optional<Corruption> corruption;
  bool gpu_hangs = false;
  bool kernel_hangs = false;
  bool mismatch = false;
  double compute_factor = 1;
  Duration input_delay{};
  double checkpoint_factor = 1;
  double pcie_share = 1;
  std::array<PortCondition, 2> ports;  ///< by Transport

  /// Anything but a slowness, or a link.
  bool disturbs_calls() const { return stalled || dead || raises || gpu_hangs || kernel_hangs || mismatch; }

  PortCondition& port(Transport transport) { return ports[static_cast<std::size_t>(transport)]; }
  const PortCondition& port(Transport transport) const { return ports[static_cast<std::size_t>(transport)]; }
};

/// Where a backend meets a fault, and so where its first effect is noted.
enum class Site { kStall, kMismatch, kGpuHang, kCrash, kCompute, kInput, kLink, kSave, kNumbers };

/// A fault that comes and goes is there for the first `down` of each `period`.
struct FaultCycle {
  Duration period{};
  Duration down{};
};

/// Each is one file in kinds/, and one line in kinds.inc.
struct FaultKind {
  struct Strength {
    std::string_view title;
    double (*of)(const SettingValues&) = nullptr;  ///< a larger number is a stronger fault
  };

  struct Objection {
    std::string_view setting;
    std::string_view why;
  };

  std::string_view name;
  std::string_view meaning;
  FaultClass fault_class = FaultClass::kUndetermined;
  Component component = Component::kUnknown;  ///< for a NIC, the target and the link decide instead
  Site site = Site::kCompute;
  std::vector<Setting> settings;
  /// Worsens the condition of a rank that the fault has hit for `elapsed`.
  void (*apply)(const SettingValues& settings, Duration elapsed, Condition& condition) = nullptr;

  // A kind may leave out any of the rest.
  Strength strength;
  /// For a study: the settings that make it about `factor` times as slow, in a job with this step.
  SettingValues (*slowed_by)(double factor, Duration step) = nullptr;
  FaultCycle (*cycle)(const SettingValues&) = nullptr;
  /// To settings that are each in range, but do not go together.
  std::optional<Objection> (*objection)(const SettingValues&) = nullptr;
  /// After which its condition changes by itself.
  Duration (*delay)(const SettingValues&) = nullptr;
  bool hits_all_ranks = false;
  bool needs_no_target = false;  ///< without one it hits all ranks
  bool happens_once = false;
  bool is_of_start = false;  ///< it begins with the run, whatever its time
};

std::span<const FaultKind> fault_kinds();

/// The target's ranks, and for a NIC all others that share it.
Ranks ranks_hit_by(const Fault& fault, const Cluster& cluster);
Component component_of(const Fault& fault);

/// From the key `during`, or from a stall's `place`.
std::optional<Activity> activity_of(const Fault& fault);

/// Whether only the job's course can tell when it begins.
inline bool waits_for_job(const Fault& fault) { return fault.step || activity_of(fault); }

inline bool hits_checkpoint(const Fault& fault) {
  return fault.kind->site == Site::kSave || fault.during == Activity::kCheckpoint;
}

/// A study counts failures that stop or slow a job.
inline bool can_be_studied(const FaultKind& kind) { return kind.site < Site::kSave; }

/// All zero for a fault that lasts.
FaultCycle cycle_of(const Fault& fault);

}  // namespace faultline
