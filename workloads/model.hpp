#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace faultline {

/// DeepSeek's multi-head latent attention: queries, keys and values pass through narrow projections.
struct LatentAttention {
  int q_lora = 0;  ///< 0 if queries are projected at once
  int kv_lora = 0;
  int qk_nope = 0;
  int qk_rope = 0;
  int v = 0;
};

struct Matrix {
  /// What tensor parallelism divides. With `kTokens` each rank has the whole matrix.
  enum class Split { kOutputs, kInputs, kTokens };

  double inputs = 0;
  double outputs = 0;
  Split split = Split::kOutputs;
};

double parameters_of(const std::vector<Matrix>& matrices);

/// The dimensions of a decoder-only transformer.
struct Model {
  std::string preset;  ///< empty when the user gave the dimensions
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  int ffn = 0;  ///< of a dense layer
  int vocabulary = 0;
  bool gated = true;  ///< three feed-forward matrices, as in Llama, rather than GPT's two
  int experts = 1;
  int experts_per_token = 1;
  int expert_ffn = 0;
  int shared_experts = 0;  ///< that every token passes
  int dense_layers = 0;    ///< before the first one with experts
  std::optional<LatentAttention> mla;
  int sliding_window = 0;
  int sliding_layers = 0;  ///< that look only so far back
  bool tied_embeddings = false;
  int experts_every = 1;              ///< layers; those between are dense
  std::vector<std::string> warnings;  ///< from reading a config.json

  bool has_experts_in(int layer) const {
    return experts > 1 && layer >= dense_layers && (layer + 1) % experts_every == 0;
  }

  // The widths of all heads together.
  double query_width() const { return 1.0 * heads * (mla ? mla->qk_nope + mla->qk_rope : head_dim); }
  double attended_width() const { return 1.0 * heads * (mla ? mla->v : head_dim); }
  double key_and_value_width() const { return mla ? query_width() + attended_width() : 2.0 * kv_heads * head_dim; }

  std::vector<Matrix> attention() const;
  std::vector<Matrix> feed_forward(double width) const;
  /// The feed-forward width that all tokens pass in a layer: its own, or that of its shared experts.
  double common_ffn(bool has_experts) const { return has_experts ? 1.0 * shared_experts * expert_ffn : ffn; }

  // Parameters of a layer outside its routed experts, of one such expert, and of the embedding or the output
  // layer.
  double common_parameters(bool has_experts) const;
  double expert_parameters() const { return parameters_of(feed_forward(expert_ffn)); }
  double embedding_parameters() const { return 1.0 * hidden * vocabulary; }
  double parameters() const {
    return parameters_with(experts) + (tied_embeddings ? 1 : 2) * embedding_parameters();
  }

  /// How many keys a token attends to, on average over tokens and layers.
  double keys_attended(int sequence_length) const;
  /// Of one token in one layer.
  double score_flops(double keys) const { return 2 * keys * (query_width() + attended_width()); }
  /// Of one token through the whole model.
  double forward_flops(int sequence_length) const;

 private:
  double parameters_with(int routed_experts) const;
};

const std::vector<Model>& model_presets();

/// Throws InputError for an unknown name.
Model model_preset(std::string_view name);

}  // namespace faultline
