#include "faultline/runner/run/catalogue.hpp"

#include <fmt/ranges.h>

#include "faultline/core/installation.hpp"
#include "faultline/runner/run/backends/backend.hpp"

namespace faultline {
namespace {

Topic::Entry entry_of(const FaultKind& kind) {
  std::vector<std::string_view> names(kind.settings.size());
  std::ranges::transform(kind.settings, names.begin(), &Setting::name);
  const std::string settings = names.empty() ? "" : fmt::format(" ({})", fmt::join(names, ", "));
  return {std::string(kind.name), fmt::format("{}: {}{}", name_of(kind.fault_class), kind.meaning, settings)};
}

Topic::Entry entry_of(const Gpu& gpu) {
  return {gpu.preset,
          fmt::format("{}, {} TFLOP/s in dense BF16, {}", name_of(gpu.vendor), gpu.tflops, to_string(gpu.memory))};
}

Topic::Entry entry_of(const Model& model) {
  return {model.preset,
          fmt::format("{:.0f} billion parameters in {} layers{}", model.parameters() / 1e9, model.layers,
                      model.experts > 1 ? fmt::format(" of {} experts", model.experts) : "")};
}

Topic::Entry entry_of(const auto& row) { return {std::string(row.name), std::string(row.meaning)}; }

Topic topic_of(std::string name, const auto& table) {
  Topic topic{std::move(name)};
  for (const auto& row : table) topic.entries.push_back(entry_of(row));
  return topic;
}

Topic example_files() {
  Topic topic{"examples"};
  for (const char* folder : {"scenarios", "campaigns"}) {
    std::error_code missing;
    const auto first = std::ssize(topic.entries);
    for (const auto& file : std::filesystem::recursive_directory_iterator(installed_path(folder), missing)) {
      if (file.path().extension() == ".yaml") topic.entries.push_back({file.path()});
    }
    std::ranges::sort(topic.entries.begin() + first, topic.entries.end(), {}, &Topic::Entry::name);
  }
  return topic;
}

}  // namespace

std::vector<Topic> catalogue() {
  return {topic_of("faults", fault_kinds()),
          topic_of("gpus", gpu_presets()),
          topic_of("models", model_presets()),
          topic_of("detectors", detector_kinds()),
          topic_of("policies", policies()),
          topic_of("backends", backend_kinds()),
          example_files()};
}

}  // namespace faultline
