#include "faultline/real/torch/journal.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace faultline::real {
namespace {

// Of all ranks together. Beyond this the oldest are forgotten, but for the one that the job began with.
constexpr std::size_t kMostStates = 1 << 18;
constexpr std::size_t kMostEvents = 1 << 16;

// A job that makes so many more steps in its old processes has not missed the one that ended.
constexpr std::uint64_t kStepsOfNoInterruption = 3;

}  // namespace

Journal::Process Journal::start(Rank rank, Duration now) {
  course_.joined_at = course_.joined_at.value_or(now);
  if (rank >= std::ssize(course_.ranks)) course_.ranks.resize(rank + 1);
  if (!course_.is_interrupted()) return {.rank = rank, .attempt = attempt_};
  note_restart();
  if (course_.reactions.size() < kMostEvents) course_.reactions.push_back({now});
  return {.rank = rank};
}

void Journal::note_restart() {
  if (course_.is_interrupted()) course_.interruptions.back().has_restarted = true;
}

void Journal::end(const Process& process, Duration now) { note_trouble(process, now, process.rank); }

void Journal::note_trouble(const Process& process, Duration now, Rank ended) {
  if (process.attempt != attempt_) return;
  if (course_.reactions.size() < kMostEvents) course_.reactions.push_back({now, ended});
  if (!course_.is_interrupted()) course_.interruptions.push_back({.at = now, .from = course_.steps});
}

void Journal::take(Process& process, const Frame& frame, Duration now) {
  const std::uint64_t steps = process.steps.value_or(course_.steps);
  if (frame.kind == Frame::Kind::kStepEnd) {
    take_step(process, frame, now);
  } else if (frame.kind == Frame::Kind::kFailure) {
    note_trouble(process, now);
    process.is_fresh = true;
  } else if (frame.kind == Frame::Kind::kJoined) {
    const bool has_shrunk = frame.word(0) < std::exchange(process.size, frame.word(0));
    if (has_shrunk) note_trouble(process, now);
    if (course_.is_interrupted() && std::cmp_less(process.size, course_.ranks.size()))
      course_.interruptions.back().has_shrunk = true;
    process.is_fresh = true;
  } else if (frame.kind == Frame::Kind::kSave) {
    std::vector<JobCourse::Save>& saves = course_.saves;
    if (!saves.empty() && process.rank < saves.back().rank) saves.clear();
    if (saves.empty() || (saves.back().rank == process.rank && saves.back().step != steps))
      saves.push_back({steps, process.rank});
  } else if (frame.kind == Frame::Kind::kActivity) {
    const auto activity = static_cast<Activity>(frame.index(0, names_of(Activity{}).size()));
    if (activity == Activity::kCheckpoint) saved_steps_.insert(steps);
    process.has_loaded = process.has_loaded || activity == Activity::kLoad;
    if (activity == Activity::kLoad && course_.is_interrupted()) course_.interruptions.back().has_loaded = true;
  }
}

/// Steps may leave the weights as they were, as at a learning rate of 0. Then it is the last of them that was
/// saved.
std::optional<std::uint64_t> Journal::step_with(std::uint64_t weights, Rank rank) const {
  for (std::size_t i = 0; i < course_.ranks.size(); ++i) {
    const JobCourse::History& history = course_.ranks[(rank + i) % course_.ranks.size()];
    for (const auto* states : {&history.last, &history.first}) {
      std::optional<std::uint64_t> found;
      for (const auto& [step, state] : *states) {
        if (state.weights == weights && (!found || saved_steps_.contains(step))) found = step;
      }
      if (found) return found;
    }
  }
  return std::nullopt;
}

/// Returns the steps that the process goes on from.
std::uint64_t Journal::resume(Process& process, const StepState& before, bool is_new_optimizer, Duration now) {
  const bool is_recovering = course_.is_interrupted() || process.attempt != attempt_;
  // A script may train one model after another.
  if (process.steps && is_new_optimizer && !is_recovering) return *process.steps;
  std::optional<std::uint64_t> step = step_with(before.weights, process.rank);
  const bool goes_back = step && process.steps && *step < *process.steps;
  if (goes_back) note_trouble(process, course_.progress.back().at);
  if (!course_.is_interrupted() || !(process.is_fresh || goes_back))
    return step.value_or(process.steps.value_or(attempt_began_with_));

  // Weights that were drawn without a seed are new each time.
  if (!step && !process.has_loaded) step = process.steps.value_or(0);
  JobCourse::Interruption& interruption = course_.interruptions.back();
  interruption.resumed_at = now;
  interruption.from = course_.steps;
  interruption.to = step;
  const auto& states = course_.ranks[process.rank].last;
  const auto known = step.value_or(0) > 0 ? states.find(*step) : states.end();
  interruption.has_lost_optimizer = known != states.end() && known->second.optimizer != before.optimizer;
  ++attempt_;
  return course_.steps = attempt_began_with_ = step.value_or(saved_steps_.empty() ? 0 : *saved_steps_.rbegin());
}

/// python/faultline_probe/journal.py writes these words.
void Journal::take_step(Process& process, const Frame& frame, Duration now) {
  const StepState before{.weights = frame.word(1), .optimizer = frame.word(2), .at = now};
  StepState after{frame.word(3), frame.word(4), std::bit_cast<double>(frame.word(5)), {}, now};
  for (std::size_t i = 0; i < after.sketch.size(); ++i) after.sketch[i] = std::bit_cast<double>(frame.word(6 + i));

  const bool goes_on = !process.is_fresh && before.weights == process.weights;
  const std::uint64_t done = goes_on ? process.steps.value() : resume(process, before, frame.word(0) != 0, now);
  process = {process.rank, done + 1, after.weights, process.size, attempt_, false, false};

  JobCourse::History& history = course_.ranks[process.rank];
  history.last.erase(history.last.upper_bound(done), history.last.end());
  for (auto* states : {&history.first, &history.last}) {
    if (done == 0) states->try_emplace(0, before);
    states->try_emplace(done + 1, after);
    if (states->size() > std::max<std::size_t>(kMostStates / course_.ranks.size(), 2))
      states->erase(std::next(states->begin()));
  }
  if (done + 1 > course_.steps) {
    advance(done + 1, now);
    course_.has_finite_weights = true;
  }
  if (!std::ranges::all_of(after.sketch, [](double sum) { return std::isfinite(sum); }))
    course_.has_finite_weights = false;
}

void Journal::advance(std::uint64_t steps, Duration now) {
  std::vector<JobCourse::Progress>& progress = course_.progress;
  if (!progress.empty()) course_.longest_pause = std::max(course_.longest_pause, now - progress.back().at);
  if (progress.size() == kMostEvents) {
    for (std::size_t i = 1; i < kMostEvents / 2; ++i) progress[i] = progress[2 * i];
    progress.resize(kMostEvents / 2);
  }
  progress.push_back({now, course_.steps = steps});
  if (course_.is_interrupted() && steps >= course_.interruptions.back().from + kStepsOfNoInterruption)
    course_.interruptions.pop_back();
}

JobCourse Journal::course_since(Duration origin) const {
  JobCourse course = course_;
  const auto shift = [&](auto& events) {
    for (auto& event : events) event.at -= origin;
  };
  course.launched_at -= origin;
  if (course.joined_at) *course.joined_at -= origin;
  shift(course.progress);
  shift(course.reactions);
  shift(course.interruptions);
  for (JobCourse::Interruption& each : course.interruptions) {
    if (each.resumed_at) *each.resumed_at -= origin;
  }
  for (JobCourse::History& history : course.ranks) {
    for (auto* states : {&history.first, &history.last}) {
      for (auto& [step, state] : *states) state.at -= origin;
    }
  }
  return course;
}

}  // namespace faultline::real
