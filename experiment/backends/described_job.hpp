#pragma once

#include "faultline/experiment/backends/backend.hpp"

namespace faultline {

/// What the backends share that build the job from the scenario's description: its manifest is known in advance,
/// and a recovery policy can act on it.
class DescribedJobBackend : public Backend {
 public:
  RunOutcome run(Timeline& timeline, Panel& panel) final;

 protected:
  DescribedJobBackend(const Scenario& scenario, const RunOptions& options, int train_steps);

  virtual RunOutcome execute(Timeline& timeline, Panel& panel, Supervisor* supervisor) = 0;

  const Scenario& scenario() const { return scenario_; }
  const RunOptions& options() const { return options_; }
  const Job& job() const { return job_; }

 private:
  const Scenario& scenario_;
  const RunOptions& options_;
  Job job_;
};

}  // namespace faultline
