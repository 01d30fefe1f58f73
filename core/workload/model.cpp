#include "faultline/core/workload/model.hpp"

#include "faultline/core/names.hpp"

namespace faultline {

Model model_preset(std::string_view name) {
  struct Preset {
    std::string_view name;
    Model model;
  };
  // From the Llama 3 (arXiv 2407.21783), GPT-3 (2005.14165) and Mixtral (2401.04088) papers.
  static const std::array<Preset, 5> kPresets{{
      {"llama3-8b",
       {.layers = 32, .hidden = 4096, .heads = 32, .kv_heads = 8, .ffn = 14336, .vocabulary = 128256}},
      {"llama3-70b",
       {.layers = 80, .hidden = 8192, .heads = 64, .kv_heads = 8, .ffn = 28672, .vocabulary = 128256}},
      {"llama3-405b",
       {.layers = 126, .hidden = 16384, .heads = 128, .kv_heads = 8, .ffn = 53248, .vocabulary = 128256}},
      {"gpt3-175b",
       {.layers = 96,
        .hidden = 12288,
        .heads = 96,
        .kv_heads = 96,
        .ffn = 49152,
        .vocabulary = 50257,
        .gated = false}},
      {"mixtral-8x7b",
       {.layers = 32,
        .hidden = 4096,
        .heads = 32,
        .kv_heads = 8,
        .ffn = 14336,
        .vocabulary = 32000,
        .experts = 8,
        .experts_per_token = 2}},
  }};
  const Preset& preset = find_by_name(kPresets, name, "model");
  Model model = preset.model;
  model.preset = preset.name;
  return model;
}

}  // namespace faultline
