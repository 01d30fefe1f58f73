#pragma once

#include <vector>

#include "faultline/faults/fault.hpp"

namespace faultline {

/// A fault as it went in a run.
struct Injected {
  std::string_view kind;
  FaultClass fault_class = FaultClass::kUndetermined;
  Component component = Component::kUnknown;
  Ranks ranks;
  Duration at{};
  Duration end = kNever;
  std::optional<Duration> first_effect;  ///< absent if the job never met it

  // Of a link fault.
  std::optional<Transport> link;
  Duration period{};  ///< of a flap
  Duration down{};
  Ranks peers;  ///< at the link's other ends, as far as the job has shown them

  bool comes_and_goes = false;      ///< at random
  bool needs_no_diagnosis = false;  ///< the whole job was told to end, or may well take it in its stride
  bool hits_checkpoint = false;
};

struct RightAnswer {
  FaultClass fault_class = FaultClass::kUndetermined;
  Ranks ranks;
  std::vector<std::size_t> faults;  ///< those that it stands for, by their place among the injected
};

/// What a perfect detector says: one answer for each fault that had an effect, except that an S1 and an S2 on one
/// rank at one time are one S3, and that faults of one class on one rank at one time count once. Slow storage is
/// no rank's fault.
std::vector<RightAnswer> right_answers(const std::vector<Injected>& injected);

}  // namespace faultline
