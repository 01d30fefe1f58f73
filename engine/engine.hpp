#pragma once

#include <queue>

#include "faultline/core/job/step_log.hpp"
#include "faultline/engine/op_timer.hpp"

namespace faultline::engine {

/// Runs a job's programs under its faults, each instruction for a whole cohort at once. Every rank has its own
/// clock and its own noise, and a fault reaches another rank only by making it wait.
class Engine {
 public:
  struct Options {
    Duration end = kNever;                    ///< nothing after it matters
    std::optional<std::uint64_t> most_steps;  ///< ranks stop after so many
    bool keeps_history = false;               ///< until it is told to forget
    std::array<bool, 2> watched{};            ///< by Transport: the history has the time on its wires
    GivenTime given_time;                     ///< in place of the cost model's
  };

  /// How one rank has spent its time.
  struct Account {
    Duration own{};
    std::map<std::string, Duration> waits;  ///< by the group's label. Sends and late stages are left out
  };

  Engine(const Job& job, Timeline& timeline, Options options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Until all that happens up to `time` is known. After `most_rows` for each cohort it may stop short, and so
  /// returns the time that it has reached.
  Time run_until(Time time, std::size_t most_rows = SIZE_MAX);

  /// They may reach beyond the time that was asked for.
  const std::vector<Step>& steps() const { return steps_.log(); }

  /// That of a rank in the cohort that works most.
  Account account() const;

  const Cohorts& cohorts() const { return cohorts_; }
  const History& history(int cohort) const;
  Catalogue& catalogue() { return catalogue_; }
  Conditions& conditions() { return conditions_; }

  /// The cohort's rows before that number are no longer needed.
  void forget(int cohort, std::int64_t number);

 private:
  struct Runner;
  using Turn = std::pair<Time, int>;  ///< a cohort, and a time that none of its ranks is before

  void advance(Runner& runner);
  const Column& loads_of(Runner& runner, const RoutedTokens& tokens);
  void compute(Runner& runner, const Compute& compute, double repeats = 1);
  bool can_repeat_at_once(Runner& runner, const Stretch& stretch);
  void repeat(Runner& runner, const Stretch& stretch);
  void pause_before_compute(Runner& runner);
  void call(Runner& runner, const Collective& intended, int send_offset, int receive_offset);
  void issue(Runner& runner, const Collective& call, int send_offset, int receive_offset);
  void wait(Runner& runner, const Wait& wait);
  void end_step(Runner& runner);
  Row& add_row(Runner& runner, Row::Kind kind);
  void hold(Runner& runner, Row::Kind kind, Column until);
  void hold_victims(Runner& runner, Row::Kind kind, const auto& release_of);
  void go_on(Runner& runner, Time earliest);
  void enter(Runner& runner, Row& row, const Row* before);
  void time_ops(Series& series);
  void finish(Runner& runner, Row& row);
  void resume(Runner& runner);
  bool release_broadcast();

  const Job& job_;
  Options options_;
  Network network_;
  Conditions conditions_;
  Ranks loners_;
  Cohorts cohorts_;
  Catalogue catalogue_;
  OpTimer timer_;
  StepLog steps_;
  std::vector<std::unique_ptr<Runner>> runners_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<OpTimer::Party> parties_;  ///< by side of any series
  std::vector<int> entered_;             ///< at a series' first side: how many of its sides wait
  std::vector<Series*> full_;
  std::size_t rows_ = 0;
  Time reached_ = -1;
};

}  // namespace faultline::engine
