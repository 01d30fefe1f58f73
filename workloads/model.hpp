#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace faultline {

/// The dimensions of a decoder-only transformer.
struct Model {
  std::string preset;  ///< empty when the user gave the dimensions
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int ffn = 0;
  int vocabulary = 0;
  int experts = 1;
  int experts_per_token = 1;
  bool gated = true;  ///< three feed-forward matrices, as in Llama, rather than GPT's two

  double kv_width() const { return static_cast<double>(hidden) / heads * kv_heads; }

  // Parameters of one layer's attention, of one of its experts, and of the embedding or the output layer.
  double attention_parameters() const { return 2.0 * hidden * (hidden + kv_width()); }
  double expert_parameters() const { return (gated ? 3.0 : 2.0) * hidden * ffn; }
  double embedding_parameters() const { return static_cast<double>(hidden) * vocabulary; }
  double parameters() const {
    return layers * (attention_parameters() + experts * expert_parameters()) + 2 * embedding_parameters();
  }

  // Forward FLOPs for one token. The causal mask halves the attention scores.
  double score_flops(int sequence_length) const { return 2.0 * sequence_length * hidden; }
  double layer_flops(int sequence_length) const {
    return 2 * (attention_parameters() + experts_per_token * expert_parameters()) + score_flops(sequence_length);
  }
  double output_flops() const { return 2 * embedding_parameters(); }
};

const std::vector<Model>& model_presets();

/// Throws InputError for an unknown name.
Model model_preset(std::string_view name);

}  // namespace faultline
