#include "faultline/sim/steady/steady_steps.hpp"

namespace faultline::sim {

SteadySteps::SteadySteps(World& world, Streams& streams, SimulatedRanks& ranks, const Timeline& timeline,
                         Duration report_period)
    : world_(world),
      streams_(streams),
      interpreted_(ranks),
      timeline_(timeline),
      report_period_(report_period),
      members_(world.job.members()),
      first_end_(world.timers, [this] { go_on(); }),
      last_end_(world.timers, [this] {
        interpreted_.step_log().end_step(interpreted_.step_log().log().size(), world_.now(),
                                         static_cast<int>(members_.size()));
      }) {
  ranks.set_substitute(*this);
  take_over(true);
}

void SteadySteps::on_all_at_step_end() { take_over(false); }

void SteadySteps::before_wake(Rank rank) {
  if (engine_) engine_->replay.finish(rank);
}

void SteadySteps::take_over(bool is_first_step) {
  const std::uint64_t step = interpreted_.state_of(members_.front()).step;
  if (is_irregular_ || timeline_.has_fault_yet_to_bite(world_.now())) return;
  ranks_.resize(world_.job.rank_count());
  for (const Rank rank : members_) {
    const RankState& state = interpreted_.state_of(rank);
    const Condition& condition = state.condition;
    if (state.step != step || streams_.has_calls(rank) || condition.disturbs_calls() ||
        (condition.checkpoint_factor != 1 && world_.job.checkpoint))
      return;
    ranks_[rank] = {state, streams_.clock(rank), condition.compute_factor, condition.input_delay};
  }
  if (solve_next(is_first_step, true)) interpreted_.suspend();
}

void SteadySteps::go_on() {
  if (solve_next(false, false)) return;
  for (const Rank rank : members_) interpreted_.resume_at_step_end(ranks_[rank], ranks_[rank].clock);
}

std::pair<Duration, Duration> SteadySteps::first_and_last_of(const std::vector<SteadyRank>& ranks) const {
  const auto [first, last] = std::ranges::minmax(members_, {}, [&](Rank rank) { return ranks[rank].clock; });
  return {ranks[first].clock, ranks[last].clock};
}

bool SteadySteps::solve_next(bool is_first_step, bool starts_replay) {
  StepLog& log = interpreted_.step_log();
  const auto [first_start, last_start] = first_and_last_of(ranks_);
  // Solving is wasted on a step that a change will cut short.
  if (last_start + (log.log().empty() ? 0s : log.log().back().time / 2) >= world_.next_fault_change) return false;
  if (!engine_) {
    std::optional<StepTable> table = StepTable::make(world_.job, streams_);
    is_irregular_ = !table;
    if (is_irregular_) return false;
    engine_ = std::make_unique<Engine>(world_, std::move(*table), report_period_);
  }
  // The new step's ends take the place of those of the step before the last.
  if (!starts_replay && world_.now() - last_step_began_at_ <= report_period_) {
    for (const Rank rank : members_) engine_->replay.catch_up(rank, world_.now() - 1ns);
  }

  const std::uint64_t ended = ranks_[members_.front()].step;
  const auto checkpoint = is_first_step ? std::nullopt : std::optional(log.checkpoint_after(ended, first_start));
  tried_ = ranks_;
  const StepSolver::Outcome outcome = engine_->solver.solve(tried_, checkpoint);
  is_irregular_ = outcome == StepSolver::Outcome::kIrregular;
  const auto [first_end, last_end] = first_and_last_of(tried_);
  if (outcome != StepSolver::Outcome::kSolved || last_end >= world_.next_fault_change) return false;

  if (starts_replay) engine_->replay.start(ranks_);
  ranks_.swap(tried_);
  engine_->replay.add_step(ranks_[members_.front()].step, checkpoint.value_or(0s));
  last_step_began_at_ = last_start;
  if (!is_first_step) last_end_.set(last_start);
  first_end_.set(first_end);
  return true;
}

}  // namespace faultline::sim
