#include "faultline/workloads/model.hpp"

#include "faultline/core/names.hpp"

namespace faultline {

double parameters_of(const std::vector<Matrix>& matrices) {
  double parameters = 0;
  for (const Matrix& matrix : matrices) parameters += matrix.inputs * matrix.outputs;
  return parameters;
}

std::vector<Matrix> Model::attention() const {
  using enum Matrix::Split;
  const double width = hidden;
  const Matrix out{attended_width(), width, kInputs};
  if (!mla) return {{width, query_width() + key_and_value_width()}, out};
  const double queries = mla->q_lora;
  const double keys = mla->kv_lora;
  return {{width, queries + keys + mla->qk_rope, kTokens},
          {queries > 0 ? queries : width, query_width()},
          {keys, 1.0 * heads * (mla->qk_nope + mla->v)},
          out};
}

std::vector<Matrix> Model::feed_forward(double width) const {
  if (width == 0) return {};
  return {{1.0 * hidden, (gated ? 2 : 1) * width}, {width, 1.0 * hidden, Matrix::Split::kInputs}};
}

double Model::common_parameters(bool has_experts) const {
  return parameters_of(attention()) + parameters_of(feed_forward(common_ffn(has_experts)));
}

double Model::parameters_with(int routed_experts) const {
  const int dense = layers - (experts > 1 ? layers / experts_every - dense_layers / experts_every : 0);
  return dense * common_parameters(false) +
         (layers - dense) * (common_parameters(true) + routed_experts * expert_parameters());
}

double Model::keys_attended(int sequence_length) const {
  // The causal mask hides half of the sequence.
  const double window = std::min(sliding_window, sequence_length);
  const double in_window = window * (1 - window / (2.0 * sequence_length));
  return (sliding_layers * in_window + (layers - sliding_layers) * (sequence_length / 2.0)) / layers;
}

double Model::forward_flops(int sequence_length) const {
  return 2 * (parameters_with(experts_per_token) + embedding_parameters()) +
         layers * score_flops(keys_attended(sequence_length));
}

const std::vector<Model>& model_presets() {
  // From the Llama 3 (arXiv 2407.21783), GPT-3 (2005.14165) and Mixtral (2401.04088) papers, and the makers' own
  // configurations.
  // clang-format off
  static const std::vector<Model> kModels{
      // preset        layers hidden heads  kv  dim    ffn vocabulary gated experts  per token, ffn, shared, dense
      {"llama3-8b",        32,  4096,  32,   8, 128, 14336, 128256, true},
      {"llama3-70b",       80,  8192,  64,   8, 128, 28672, 128256, true},
      {"llama3-405b",     126, 16384, 128,   8, 128, 53248, 128256, true},
      {"gpt3-175b",        96, 12288,  96,  96, 128, 49152,  50257, false},
      {"mixtral-8x7b",     32,  4096,  32,   8, 128, 14336,  32000, true,   8, 2, 14336},
      {"mixtral-8x22b",    56,  6144,  48,   8, 128, 16384,  32768, true,   8, 2, 16384},
      {"qwen3-30b-a3b",    48,  2048,  32,   4, 128,  6144, 151936, true, 128, 8,   768},
      {"qwen3-235b-a22b",  94,  4096,  64,   4, 128, 12288, 151936, true, 128, 8,  1536},
      {"deepseek-v3",      61,  7168, 128, 128, 128, 18432, 129280, true, 256, 8,  2048, 1, 3,
       LatentAttention{1536, 512, 128, 64, 128}}};
  // clang-format on
  return kModels;
}

Model model_preset(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Model& model : model_presets()) names.push_back(model.preset);
  return model_presets()[index_of_name(name, names, "model")];
}

}  // namespace faultline
