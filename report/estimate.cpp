#include "faultline/report/estimate.hpp"

#include <fmt/format.h>

#include "faultline/report/printable.hpp"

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
  return fmt::format("{:.0f} of {:.0f} GiB{}{}", gibibytes(fullest.need.total()), gibibytes(fullest.capacity),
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
                              {"activations_bytes", std::round(role.need.activations)}});
  return json;
}

std::string to_text(const JobEstimate& estimate) {
  std::string text =
      fmt::format("{}: {} ranks, simulated\n  step      {}{}\n", printable(estimate.scenario), estimate.ranks,
                  approximately(estimate.step), estimate.throughput ? ", " + describe(*estimate.throughput) : "");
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
  return text +
         fmt::format("  memory    {}: weights {:.0f}, gradients {:.0f}, optimizer {:.0f}, activations {:.0f}\n",
                     describe(estimate.memory), gibibytes(need.weights), gibibytes(need.gradients),
                     gibibytes(need.optimizer), gibibytes(need.activations));
}

std::string to_json(const JobEstimate& estimate) {
  Json json{{"version", kJsonVersion},
            {"scenario", estimate.scenario},
            {"ranks", estimate.ranks},
            {"step_s", to_seconds(estimate.step)}};
  json.update(json_of_throughput(estimate.throughput));
  json["memory"] = json_of_memory(estimate.memory);
  json["breakdown_s"] = Json::object();
  for (const auto& [name, time] : estimate.breakdown) json["breakdown_s"][name] = to_seconds(time);
  json["warnings"] = estimate.warnings;
  return dump(json);
}

std::string to_text(const StepCalibration& calibration) {
  return fmt::format(
      "The step was simulated as {} and measured as {}.\nWith workload.framework.speed: {:.4f} it is {}.\n",
      approximately(calibration.before), approximately(calibration.measured), calibration.speed,
      approximately(calibration.after));
}

std::string to_json(const StepCalibration& calibration) {
  const auto step = [&](Duration time) {
    return Json{{"step_s", to_seconds(time)}, {"error", ratio(time, calibration.measured) - 1}};
  };
  return dump(Json{{"version", kJsonVersion},
                   {"measured_step_s", to_seconds(calibration.measured)},
                   {"before", step(calibration.before)},
                   {"after", step(calibration.after)},
                   {"fitted", {{"workload.framework.speed", calibration.speed}}},
                   {"warnings", calibration.warnings}});
}

}  // namespace faultline
