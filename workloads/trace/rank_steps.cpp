// Tells a rank's work from its waits. Our own probe records the waits. A profiler does not, so there a rank is
// taken to have waited for a call if nothing computed when the call ended, and to have done so since the last
// compute.
#include "faultline/workloads/trace/rank_steps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "faultline/workloads/trace/messages.hpp"

namespace faultline::trace {
namespace {

using Span = Profile::Span;

// A shorter wait has found its call complete.
constexpr double kLeastRealWait = 50e-6;
constexpr double kClockResolution = 1.5e-6;

/// Sorted, and without overlaps.
std::vector<Span> merged(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Span> all;
  for (const Span& span : spans) {
    if (all.empty() || span.start > all.back().end) all.push_back(span);
    all.back().end = std::max(all.back().end, span.end);
  }
  return all;
}

class StepCutter {
 public:
  StepCutter(Profile profile, GroupTable& table, std::set<std::string>& assumptions)
      : profile_(std::move(profile)) {
    std::ranges::sort(profile_.launches, {}, &Span::id);
    std::ranges::sort(profile_.descriptions, {}, [](const auto& each) { return each.span.start; });
    // What the GPU still had to do when the trace began is described nowhere, and belongs to no step.
    std::erase_if(profile_.transfers, [&](const auto& each) {
      const bool is_earlier = launch_of(each.span) == -HUGE_VAL;
      if (is_earlier) profile_.kernels.push_back(each.span);
      return is_earlier;
    });
    std::ranges::stable_sort(profile_.transfers, {}, [&](const auto& each) { return launch_of(each.span); });
    MessageReader reader(profile_, table, assumptions);
    for (double last_launch = -HUGE_VAL; const Profile::Message& transfer : profile_.transfers) {
      const double launch = launch_of(transfer.span);
      for (const Profile::Message& part : reader.parts_of(transfer, std::exchange(last_launch, launch), launch)) {
        if (const auto call = reader.call_of(part, launch)) calls_.push_back({*call, launch, transfer.span.id});
      }
    }
    if (profile_.is_recorded) {
      take_recorded_waits();
    } else {
      infer_waits();
    }
    // A wait that names no call is for something outside of the trace, and no work either.
    std::vector<Span> waits;
    std::ranges::copy_if(profile_.waits, std::back_inserter(waits), [](const Span& wait) { return wait.id < 0; });
    for (const Timed& each : calls_) {
      if (each.wait) waits.push_back(*each.wait);
    }
    waits_ = merged(std::move(waits));
    for (const Span& wait : waits_) waited_.push_back(waited_.back() + wait.end - wait.start);
    for (const Span& kernel : profile_.kernels) kernel_ends_.emplace_back(launch_of(kernel), kernel.end);
    for (const Timed& each : calls_) {
      if (each.wait && !profile_.is_recorded) kernel_ends_.emplace_back(each.launched_at, each.call.end);
    }
    std::ranges::sort(kernel_ends_);
    for (std::size_t i = 1; i < kernel_ends_.size(); ++i)
      kernel_ends_[i].second = std::max(kernel_ends_[i].second, kernel_ends_[i - 1].second);
    settle_steps(assumptions);
  }

  std::map<std::int64_t, RankStep> cut() const {
    std::map<std::int64_t, RankStep> steps;
    std::size_t last_first = 0;
    for (const Span& span : profile_.steps) {
      const auto first_after = [&](double time) -> std::size_t {
        return std::ranges::lower_bound(calls_, time, {}, &Timed::launched_at) - calls_.begin();
      };
      const std::size_t first = first_after(span.start);
      steps[span.id] = step_of(on_gpu(span.start), on_gpu(span.end),
                               std::min(std::exchange(last_first, first), first), first, first_after(span.end));
    }
    return steps;
  }

 private:
  struct Timed {
    RankStep::TimedCall call;
    double launched_at = 0;
    std::int64_t id = 0;
    std::optional<Span> wait;
  };

  double launch_of(const Span& kernel) const {
    const auto launch = std::ranges::lower_bound(profile_.launches, kernel.id, {}, &Span::id);
    if (kernel.id < 0 || launch == profile_.launches.end()) return kernel.start;
    if (launch->id == kernel.id) return launch->start;
    return launch == profile_.launches.begin() ? -HUGE_VAL : kernel.start;
  }

  /// The host runs ahead: a step begins on the GPU when all that was launched before it has ended.
  double on_gpu(double time) const {
    const auto after = std::ranges::lower_bound(kernel_ends_, std::pair(time, -HUGE_VAL));
    return after == kernel_ends_.begin() ? time : std::max(time, (after - 1)->second);
  }

  void take_recorded_waits() {
    std::map<std::int64_t, Timed*> by_id;
    for (Timed& each : calls_) {
      each.call.is_end_exact = false;
      by_id[each.id] = &each;
    }
    for (std::size_t i = 0; i < profile_.waits.size(); ++i) {
      const Span& wait = profile_.waits[i];
      const auto known = by_id.find(wait.id);
      if (known == by_id.end() || wait.start < known->second->call.start) continue;
      // Of calls that are waited for together, only the last one's end is seen.
      const bool is_last = i + 1 == profile_.waits.size() || profile_.waits[i + 1].start != wait.start;
      known->second->wait = wait;
      known->second->call.end = wait.end;
      known->second->call.is_end_exact = is_last && wait.end - wait.start >= kLeastRealWait;
    }
  }

  void infer_waits() {
    const std::vector<Span> busy = merged(profile_.kernels.empty() ? profile_.cpu_operators : profile_.kernels);
    for (Timed& each : calls_) {
      const auto after = std::ranges::lower_bound(busy, each.call.end - kClockResolution, {}, &Span::start);
      const double idle_since =
          after == busy.begin() ? each.call.start : std::max((after - 1)->end, each.call.start);
      if (idle_since <= each.call.end) each.wait = {idle_since, each.call.end};
    }
  }

  void settle_steps(std::set<std::string>& assumptions) {
    std::vector<Span>& steps = profile_.steps;
    std::ranges::sort(steps, {}, &Span::start);
    std::vector<Span>& optimizer = profile_.optimizer_steps;
    std::ranges::sort(optimizer, {}, &Span::end);
    const bool has_marks = !steps.empty();
    for (std::size_t i = 1; !has_marks && i < optimizer.size(); ++i)
      steps.push_back({optimizer[i - 1].end, optimizer[i].end, static_cast<std::int64_t>(i)});
    if (!steps.empty() || calls_.empty() || profile_.is_recorded) return;
    assumptions.insert(
        "the trace marks no steps, so all of it is taken for one; call the profiler's step() after each");
    Span all{calls_.front().launched_at, calls_.back().call.end, 0};
    for (const Span& each : profile_.kernels.empty() ? profile_.cpu_operators : profile_.kernels)
      if (launch_of(each) > -HUGE_VAL)
        all = {std::min(all.start, launch_of(each)), std::max(all.end, each.end), 0};
    steps.push_back(all);
  }

  /// A clock that stands still during waits.
  double work_until(double time) const {
    const auto after = std::ranges::upper_bound(waits_, time, {}, &Span::start);
    const double ahead = after == waits_.begin() ? 0 : std::max((after - 1)->end - time, 0.0);
    return time - waited_[after - waits_.begin()] + ahead;
  }

  /// Its own calls are those from `first` to `end`, and the step before has those from `last_first`.
  RankStep step_of(double start, double finish, std::size_t last_first, std::size_t first, std::size_t end) const {
    const auto work_at = [&](double time) {
      return work_until(std::clamp(time, start, std::max(start, finish))) - work_until(start);
    };
    RankStep step{finish - start, work_at(finish)};
    std::vector<std::pair<double, Event>> timed;
    double issued_at = start;
    for (std::size_t i = last_first; i < end; ++i) {
      const Timed& each = calls_[i];
      const bool is_own = i >= first;
      const int call = static_cast<int>(is_own ? i - first : i - last_first);
      if (is_own) {
        issued_at = std::max(issued_at, each.call.start);
        timed.emplace_back(issued_at, Event{call});
        RankStep::TimedCall& own = step.calls.emplace_back(each.call);
        own.work_at_start = work_at(issued_at);
        own.work_at_end = work_at(each.call.end);
      }
      // A call that begins during a wait was made before it.
      if (each.wait && each.wait->end > start && each.wait->end <= finish)
        timed.emplace_back(std::max(each.wait->end, issued_at), Event{call, true, !is_own});
    }
    std::ranges::stable_sort(timed, {}, [](const auto& each) { return each.first; });
    for (const auto& [time, event] : timed) {
      step.events.push_back(event);
      step.work_at_event.push_back(work_at(time));
    }
    return step;
  }

  Profile profile_;
  std::vector<Timed> calls_;
  std::vector<Span> waits_;
  std::vector<double> waited_{0};                       ///< before each of those
  std::vector<std::pair<double, double>> kernel_ends_;  ///< by launch: the latest end of all until then
};

}  // namespace

std::map<std::int64_t, RankStep> steps_of(Profile profile, GroupTable& table, std::set<std::string>& assumptions) {
  return StepCutter(std::move(profile), table, assumptions).cut();
}

}  // namespace faultline::trace
