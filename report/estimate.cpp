#include "faultline/report/estimate.hpp"

#include <fmt/format.h>

#include "faultline/report/printable.hpp"
#include "faultline/report/study.hpp"

namespace faultline {
namespace {

double gibibytes(double bytes) { return bytes / (1 << 30); }

const RoleMemory& fullest_of(const std::vector<RoleMemory>& memory) {
  return *std::ranges::max_element(memory, {}, &RoleMemory::share);
}

}  // namespace

std::string describe(const Throughput& throughput) {
  return fmt::format("{:.0f} TFLOP/s a GPU, {:.1f}% MFU, {:.0f} tokens a second", throughput.tflops_per_gpu,
                     100 * throughput.mfu, throughput.tokens_per_second);
}

std::string describe(const std::vector<RoleMemory>& memory) {
  const RoleMemory& fullest = fullest_of(memory);
  return fmt::format("{:.1f} of {:.1f} GiB{}{}", gibibytes(fullest.need.total()), gibibytes(fullest.capacity),
                     memory.back().stage > 0 ? fmt::format(" on stage {}", fullest.stage) : "",
                     fullest.share() > 1 ? ", which does NOT fit" : "");
}

Json json_of_throughput(const std::optional<Throughput>& throughput) {
  const auto figure = [&](double Throughput::*field) { return throughput ? Json((*throughput).*field) : Json(); };
  return {{"tflops_per_gpu", figure(&Throughput::tflops_per_gpu)},
          {"mfu", figure(&Throughput::mfu)},
          {"tokens_per_s", figure(&Throughput::tokens_per_second)}};
}

Json json_of_memory(const std::vector<RoleMemory>& memory) {
  if (memory.empty()) return {};
  const RoleMemory& fullest = fullest_of(memory);
  Json json{{"needed_bytes", std::round(fullest.need.total())},
            {"capacity_bytes", fullest.capacity},
            {"fits", fullest.share() <= 1}};
  for (const RoleMemory& role : memory)
    json["stages"].push_back({{"stage", role.stage},
                              {"first_rank", role.first_rank},
                              {"needed_bytes", std::round(role.need.total())},
                              {"weights_bytes", std::round(role.need.weights)},
                              {"gradients_bytes", std::round(role.need.gradients)},
                              {"optimizer_bytes", std::round(role.need.optimizer)},
                              {"activations_bytes", std::round(role.need.activations)},
                              {"slack_bytes", std::round(role.need.slack)},
                              {"runtime_bytes", std::round(role.need.runtime)}});
  return json;
}

std::string to_text(const JobEstimate& estimate) {
  std::string text =
      fmt::format("{}: {} ranks{}, simulated\n  step      {}{}\n", printable(estimate.scenario), estimate.ranks,
                  estimate.framework.empty() ? "" : " with " + estimate.framework + " software",
                  approximately(estimate.step), estimate.throughput ? ", " + describe(*estimate.throughput) : "");
  text += fmt::format("  range     {} to {}, for four of five such jobs\n", approximately(estimate.range[0]),
                      approximately(estimate.range[1]));
  std::vector<std::pair<std::string, Duration>> parts(estimate.breakdown.begin(), estimate.breakdown.end());
  std::ranges::stable_sort(parts, std::greater{}, &std::pair<std::string, Duration>::second);
  for (const auto& [name, time] : parts) {
    const bool is_group = name != "compute" && name != "bubble";
    if (ratio(time, estimate.step) >= 0.0005)
      text += fmt::format("    {:5.1f}%  {}{}\n", 100 * ratio(time, estimate.step), is_group ? "waiting for " : "",
                          name);
  }
  if (estimate.memory.empty()) return text;
  const MemoryNeed& need = fullest_of(estimate.memory).need;
  return text + fmt::format(
                    "  memory    {}: weights {:.0f}, gradients {:.0f}, optimizer {:.0f}, activations {:.0f}, "
                    "slack {:.0f}\n",
                    describe(estimate.memory), gibibytes(need.weights), gibibytes(need.gradients),
                    gibibytes(need.optimizer), gibibytes(need.activations), gibibytes(need.slack));
}

std::string to_json(const JobEstimate& estimate) {
  Json json{{"version", kJsonVersion},
            {"scenario", estimate.scenario},
            {"ranks", estimate.ranks},
            {"step_s", to_seconds(estimate.step)},
            {"step_range_s", {to_seconds(estimate.range[0]), to_seconds(estimate.range[1])}}};
  json.update(json_of_throughput(estimate.throughput));
  json["memory"] = json_of_memory(estimate.memory);
  json["breakdown_s"] = Json::object();
  for (const auto& [name, time] : estimate.breakdown) json["breakdown_s"][name] = to_seconds(time);
  json["warnings"] = estimate.warnings;
  return dump(json);
}

std::string to_text(const SoftwareCalibration& calibration) {
  std::string text;
  for (const SoftwareCalibration::Run& run : calibration.runs)
    text += fmt::format("The step{} was simulated as {} and measured as {}, and is now {}.\n",
                        run.changes.empty() ? "" : " with " + printable(run.changes), approximately(run.before),
                        approximately(run.measured), approximately(run.after));
  if (const auto& peak = calibration.peak)
    text +=
        fmt::format("The peak of memory was worked out as {:.1f} GiB and measured as {:.1f}, and is now {:.1f}.\n",
                    gibibytes(peak->before), gibibytes(peak->measured), gibibytes(peak->after));
  for (const auto& entry : calibration.fitted.items())
    text += fmt::format("  {}: {}\n", entry.key(), plain_text(entry.value()));
  return text;
}

std::string to_json(const SoftwareCalibration& calibration) {
  Json runs = Json::array();
  for (const SoftwareCalibration::Run& run : calibration.runs) {
    const auto step = [&](Duration time) {
      return Json{{"step_s", to_seconds(time)}, {"error", ratio(time, run.measured) - 1}};
    };
    runs.push_back(
        {{"measured_step_s", to_seconds(run.measured)}, {"before", step(run.before)}, {"after", step(run.after)}});
  }
  Json json{{"version", kJsonVersion}};
  if (!runs.empty()) json.update(runs.front());
  json["runs"] = runs;
  if (const auto& peak = calibration.peak)
    json["peak_memory"] = {{"measured_bytes", peak->measured},
                           {"before_bytes", std::round(peak->before)},
                           {"after_bytes", std::round(peak->after)}};
  json.update({{"fitted", calibration.fitted}, {"warnings", calibration.warnings}});
  return dump(json);
}

}  // namespace faultline
