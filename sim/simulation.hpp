#pragma once

#include "faultline/sim/simulate.hpp"

namespace faultline::sim {

/// One fidelity's run of a job, from its start and on a clock of its own.
class Simulation {
 public:
  virtual ~Simulation() = default;

  /// At Ctrl-C it may stop short.
  virtual void run_until(Duration time) = 0;

  /// Runs until `time`, and hands over the report of each living rank.
  virtual void report_at(Duration time, const std::function<void(const Report&)>& send) = 0;

  virtual Duration now() const = 0;
  virtual std::vector<Step> steps() const = 0;

  /// The flight recorders of the living ranks, if none has moved for `time` and some wait. Otherwise empty.
  virtual FlightDumps::OfRanks dumps_if_still_for(Duration time) = 0;

  /// With an error of its own.
  virtual bool has_failed(Rank rank) const = 0;
};

/// Nothing after `end` is asked of it.
std::unique_ptr<Simulation> make_flow_simulation(const Job& job, Timeline& timeline,
                                                 const SimulationSettings& settings, Duration end);

std::unique_ptr<Simulation> make_step_simulation(const Job& job, Timeline& timeline,
                                                 const SimulationSettings& settings);

}  // namespace faultline::sim
