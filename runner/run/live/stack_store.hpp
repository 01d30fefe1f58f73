#pragma once

#include "faultline/core/diagnosis.hpp"
#include "faultline/detectors/view/job_view.hpp"
#include "faultline/real/wire/probe_frames.hpp"

namespace faultline {

/// The Python stacks that a job's probes have sent last. They illustrate a diagnosis; no detector sees them.
class StackStore {
 public:
  explicit StackStore(int ranks) : stacks_(ranks) {}

  void add(Rank rank, real::StackKind kind, std::string frames, Duration now);

  /// Of the first culprit and of one victim, as far as they have sent any.
  std::vector<RankStack> stacks_for(const Diagnosis& diagnosis, const JobView& view) const;

 private:
  struct Stack {
    std::string frames;
    Duration at{-1};
  };

  const Stack& stack(Rank rank, real::StackKind kind) const {
    return stacks_[rank][static_cast<std::size_t>(kind)];
  }
  real::StackKind kind_for_culprit(const Diagnosis& diagnosis) const;
  std::optional<Rank> victim_of(const Diagnosis& diagnosis, const JobView& view) const;
  RankStack describe(Rank rank, real::StackKind kind, const JobView& view, bool is_hung) const;

  std::vector<std::array<Stack, real::kStackKinds>> stacks_;
};

}  // namespace faultline
