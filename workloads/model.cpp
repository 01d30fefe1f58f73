#include "faultline/workloads/model.hpp"

#include "faultline/core/names.hpp"

namespace faultline {

const std::vector<Model>& model_presets() {
  // From the Llama 3 (arXiv 2407.21783), GPT-3 (2005.14165) and Mixtral (2401.04088) papers.
  // clang-format off
  static const std::vector<Model> kModels{
      // preset     layers hidden heads kv_heads  ffn vocabulary experts per_token gated
      {"llama3-8b",     32,  4096,   32,    8,  14336, 128256,    1,      1,        true},
      {"llama3-70b",    80,  8192,   64,    8,  28672, 128256,    1,      1,        true},
      {"llama3-405b",  126, 16384,  128,    8,  53248, 128256,    1,      1,        true},
      {"gpt3-175b",     96, 12288,   96,   96,  49152,  50257,    1,      1,        false},
      {"mixtral-8x7b",  32,  4096,   32,    8,  14336,  32000,    8,      2,        true}};
  // clang-format on
  return kModels;
}

Model model_preset(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Model& model : model_presets()) names.push_back(model.preset);
  return model_presets()[index_of_name(name, names, "model")];
}

}  // namespace faultline
