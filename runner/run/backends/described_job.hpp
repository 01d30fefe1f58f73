#pragma once

#include "faultline/runner/run/backends/backend.hpp"

namespace faultline {

/// What the backends share that build the job from the scenario's description: its manifest is known in advance,
/// and a recovery policy can act on it.
class DescribedJobBackend : public Backend {
 public:
  RunOutcome run(Timeline& timeline, TelemetryFanout& fanout) final;

 protected:
  DescribedJobBackend(const Scenario& scenario, const RunOptions& options, int train_steps);

  virtual RunOutcome execute(Timeline& timeline, TelemetryFanout& fanout, Supervisor* supervisor) = 0;

  const Scenario& scenario() const { return scenario_; }
  const RunOptions& options() const { return options_; }
  const DescribedJob& job() const { return job_; }

 private:
  const Scenario& scenario_;
  const RunOptions& options_;
  DescribedJob job_;
};

}  // namespace faultline
