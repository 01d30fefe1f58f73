// Model families name the same dimension differently, so each is looked for under all its names. Every key that is
// read is ticked off. What is left, and is not known to cost nothing, is named in a warning.
#include "faultline/config/hugging_face.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "faultline/config/field.hpp"
#include "faultline/core/files.hpp"
#include "faultline/support/json_value.hpp"

namespace faultline {
namespace {

constexpr Bytes kLargestConfig{1 << 20};

// A key with one of these in its name changes no matrix.
constexpr auto kHarmless =
    name_list("_id", "eps", "drop", "rope_", "rotary", "init", "bias", "dtype", "architectures", "auto_map",
              "_name", "version", "use_cache", "position", "n_ctx", "max_seq", "max_length", "_coef", "_aux",
              "aux_", "scal", "summary_", "task_specific", "pretraining_tp", "output_", "norm", "topk_", "n_group",
              "scoring_func", "ep_size", "jitter", "softcap", "_limit", "checkpointing", "upcast", "cache_",
              "context_length", "parallel_residual", "use_flash", "_implementation");

// These have three feed-forward matrices with an activation that is not SiLU.
constexpr auto kGatedWithGelu = name_list("gemma", "gemma2", "gemma3", "gemma3_text");

class ConfigReader {
 public:
  ConfigReader(Json keys, std::string source) : keys_(std::move(keys)), source_(std::move(source)) {}

  ModelConfig read() {
    layers_ = required("layers", {"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    required("hidden", {"hidden_size", "n_embd", "d_model"});
    required("heads", {"num_attention_heads", "n_head", "n_heads"});
    required("vocabulary", {"vocab_size"});
    copy("kv_heads", {"num_key_value_heads", "num_kv_heads"});
    if (take({"multi_query"}) == true && !model_.contains("kv_heads")) model_["kv_heads"] = 1;
    copy("head_dim", {"head_dim"});
    copy("ffn", {"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"});
    const Json family = take({"model_type"});
    const std::string activation = take({"hidden_act", "hidden_activation", "activation_function"}).dump();
    model_["gated"] = activation.find("silu") != std::string::npos ||
                      activation.find("swi") != std::string::npos ||
                      std::ranges::any_of(kGatedWithGelu, [&](std::string_view name) { return family == name; });
    const bool is_tied_by_default = !model_["gated"] || family.dump().starts_with("\"gemma");
    const Json tied = take({"tie_word_embeddings"});
    model_["tied_embeddings"] = tied.is_null() ? Json(is_tied_by_default) : tied;
    read_experts();
    read_latent_attention();
    read_window(family);
    return {parse_document(model_.dump(), source_), warnings()};
  }

 private:
  using Names = std::initializer_list<const char*>;

  /// Null if it has none of them.
  Json take(Names names) {
    Json value;
    for (const char* name : names) {
      if (keys_.contains(name) && value.is_null()) value = keys_[name];
      keys_.erase(name);
    }
    return value;
  }

  std::optional<int> count(Names names) {
    const Json value = take(names);
    if (value.is_null()) return std::nullopt;
    if (!value.is_number_unsigned() || value > 1 << 24)
      throw InputError(fmt::format("{}: {} is {:.40}; it must be a whole number up to 16,777,216", source_,
                                   *names.begin(), value.dump()));
    return value.get<int>();
  }

  int copy(const char* key, Names names) {
    const std::optional<int> value = count(names);
    if (value) model_[key] = *value;
    return value.value_or(0);
  }

  int required(const char* key, Names names) {
    const int value = copy(key, names);
    if (value == 0)
      throw InputError(fmt::format("{} has no {}; is it the config.json of a decoder-only transformer?", source_,
                                   *names.begin()));
    return value;
  }

  /// For a key that is understood only at the value with which it does nothing.
  void expect(const char* name, const Json& idle) {
    if (keys_.contains(name) && keys_[name] == idle) keys_.erase(name);
  }

  void read_experts() {
    copy("experts", {"num_local_experts", "num_experts", "n_routed_experts"});
    copy("experts_per_token", {"num_experts_per_tok", "experts_per_token"});
    const int width = copy("expert_ffn", {"moe_intermediate_size"});
    copy("shared_experts", {"n_shared_experts", "num_shared_experts"});
    if (const std::optional<int> shared = width > 0 ? count({"shared_expert_intermediate_size"}) : std::nullopt)
      model_["shared_experts"] = (*shared + width / 2) / width;
    copy("dense_layers", {"first_k_dense_replace"});
    expect("moe_layer_freq", 1);
    expect("decoder_sparse_step", 1);
    expect("mlp_only_layers", Json::array());
    expect("num_nextn_predict_layers", 0);
  }

  void read_latent_attention() {
    const std::optional<int> latent = count({"kv_lora_rank"});
    if (!latent) return;
    model_["mla"] = {{"q_lora", count({"q_lora_rank"}).value_or(0)},
                     {"kv_lora", *latent},
                     {"qk_nope", count({"qk_nope_head_dim"}).value_or(0)},
                     {"qk_rope", count({"qk_rope_head_dim"}).value_or(0)},
                     {"v", count({"v_head_dim"}).value_or(0)}};
    take({"qk_head_dim"});
  }

  void read_window(const Json& family) {
    const bool is_off = take({"use_sliding_window"}) == false;
    const int window = count({"sliding_window"}).value_or(0);
    int sliding = std::max(layers_ - count({"max_window_layers"}).value_or(0), 0);
    const int pattern = count({"sliding_window_pattern"}).value_or(family == "gemma2" ? 2 : 0);
    if (pattern > 0) sliding = layers_ - layers_ / pattern;
    if (const Json kinds = keys_.value("layer_types", Json()); kinds.is_array()) {
      sliding = static_cast<int>(std::count(kinds.begin(), kinds.end(), "sliding_attention"));
      if (sliding + std::count(kinds.begin(), kinds.end(), "full_attention") == layers_)
        keys_.erase("layer_types");
    }
    if (is_off || window == 0) return;
    model_["sliding_window"] = window;
    model_["sliding_layers"] = sliding;
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> unknown;
    for (const auto& item : keys_.items()) {
      const auto is_in_name = [&](std::string_view part) { return item.key().find(part) != std::string::npos; };
      if (!item.value().is_null() && item.value() != false && std::ranges::none_of(kHarmless, is_in_name))
        unknown.push_back(item.key());
    }
    if (unknown.empty()) return {};
    return {fmt::format("{}: the model is simulated without {}; if that matters, give its dimensions yourself",
                        source_, fmt::join(unknown, ", "))};
  }

  Json keys_;
  std::string source_;
  Json model_;
  int layers_ = 0;
};

}  // namespace

ModelConfig read_model_config(const std::filesystem::path& path) {
  const std::string file = (std::filesystem::is_directory(path) ? path / "config.json" : path).string();
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > 64) throw InputError(file + " is nested more than 64 levels deep");
    return true;
  };
  Json keys = Json::parse(read_file(file, kLargestConfig), limit_depth, false, true);
  if (!keys.is_object()) throw InputError(file + " is not a JSON object; give the model's config.json");
  // A model that also takes images keeps its language part apart.
  if (const Json text = keys.value("text_config", Json()); text.is_object()) {
    keys.erase("text_config");
    keys.update(text);
  }
  return ConfigReader(std::move(keys), file).read();
}

}  // namespace faultline
