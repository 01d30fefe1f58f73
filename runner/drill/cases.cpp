#include "faultline/runner/drill/cases.hpp"

#include "faultline/faults/common_settings.hpp"

namespace faultline {
namespace {

using Save = real::JobCourse::Save;

constexpr double kSlowFactor = 3;
constexpr double kGraceSeconds = 10;
constexpr Duration kShortestFault = 2s;

// After a fault, so that a job can show that it lives.
constexpr std::uint64_t kStepsLeft = 5;

constexpr std::uint64_t kStepsWorthFollowing = 100;
constexpr std::size_t kFewestSaves = 4;

std::vector<Save> saves_within(const real::JobCourse& course, std::uint64_t steps) {
  std::vector<Save> saves = course.saves;
  std::erase_if(saves, [&](const Save& save) { return save.step == 0 || save.step > steps; });
  return saves;
}

/// Near the middle of the run, and half way between two checkpoints: there is then both state to load and work to
/// lose.
std::uint64_t middle_step(const std::vector<Save>& saves, std::uint64_t steps) {
  const std::uint64_t latest = steps > 2 * kStepsLeft ? steps - kStepsLeft : steps / 2;
  if (saves.empty() || saves.front().step >= latest) return steps / 2;
  const auto next = std::max(std::ranges::upper_bound(saves, steps / 2, {}, &Save::step), saves.begin() + 1);
  return std::min((std::prev(next)->step + (next == saves.end() ? steps : next->step) + 1) / 2, latest);
}

/// One that has an earlier one to fall back on, and steps after it, where there is such a one. Its step is
/// given as half way from that earlier one, since a save in the background begins a little differently in each
/// run.
Save save_to_hit(const std::vector<Save>& saves, std::uint64_t steps) {
  auto save = std::ranges::upper_bound(saves, middle_step(saves, steps), {}, &Save::step);
  if (save == saves.end() || (save->step + kStepsLeft > steps && save - saves.begin() > 1)) --save;
  return {((save == saves.begin() ? 0 : std::prev(save)->step) + save->step + 1) / 2, save->rank};
}

}  // namespace

std::uint64_t steps_to_drill(const real::JobCourse& undisturbed) {
  const std::vector<Save> saves = saves_within(undisturbed, undisturbed.steps);
  if (saves.size() < kFewestSaves) return undisturbed.steps;
  return std::min(undisturbed.steps, std::max(kStepsWorthFollowing, saves[kFewestSaves - 1].step + kStepsLeft));
}

DrillCase plan_case(std::string_view name, const real::JobCourse& undisturbed, std::uint64_t steps) {
  const std::vector<Save> saves = saves_within(undisturbed, steps);
  const bool is_alone = undisturbed.ranks.size() == 1;
  const bool is_of_save = name == "torn_checkpoint" || name == "disk_full";
  if (name == "link_drop" && is_alone) return {std::string(name), {}, "The job has one rank, and so no link."};
  if (is_of_save && saves.empty())
    return {std::string(name),
            {},
            "The job wrote no checkpoint to a file with torch.save, torch.distributed.checkpoint or safetensors."};

  const auto kind = [](std::string_view known) { return &find_by_name(fault_kinds(), known, "fault kind"); };
  Fault fault{.target = {.ranks = {is_alone ? 0 : 1}}, .step = static_cast<int>(middle_step(saves, steps))};
  if (is_of_save) {
    const Save save = save_to_hit(saves, steps);
    fault = {
        .target = {.ranks = {save.rank}}, .step = static_cast<int>(save.step), .during = Activity::kCheckpoint};
  }
  if (name == "slow") {
    const Duration training = undisturbed.progress.back().at - undisturbed.progress.front().at;
    fault.kind = kind("throttle");
    fault.settings = {{kFactor.name, kSlowFactor}};
    fault.lasts = std::max(
        kShortestFault, scaled(training, static_cast<double>(steps) / static_cast<double>(undisturbed.steps) / 2));
  } else if (name == "preempt") {
    fault.kind = kind(name);
    fault.target = {};
    fault.settings = {{"grace", kGraceSeconds}};
  } else if (name == "disk_full") {
    fault.kind = kind(name);
    fault.target = {};
    fault.lasts = std::max(kShortestFault, undisturbed.longest_pause);
  } else {
    fault.kind = kind(name == "torn_checkpoint" ? "crash" : (name == "nan" ? "corrupt" : name));
  }
  return {std::string(name), {fault}};
}

}  // namespace faultline
