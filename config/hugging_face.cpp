// Model families name the same dimension differently, so each is looked for under all its names, and then among
// its family's defaults. Every key that is read is ticked off. What is left is refused if it tells of other layers
// than ours, and otherwise named in a warning, unless it is known to cost nothing.
#include "faultline/config/hugging_face.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "faultline/config/field.hpp"
#include "faultline/config/model_families.hpp"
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
              "context_length", "parallel_residual", "use_flash", "_implementation", "multiplier", "label",
              "return_dict", "temperature", "alibi", "parallel_attn", "swiglu_", "softmax", "chunk_size_feed");

// One with one of these adds matrices, or takes some away.
constexpr auto kStructural = name_list("moe", "expert", "mamba", "ssm", "linear_", "conv_", "shared", "per_layer",
                                       "hybrid", "encoder", "cross_att", "state_size", "layer_types",
                                       "layers_block", "mlp_only", "ffn_", "block_", "proj_dim", "wide_mlp");

class ConfigReader {
 public:
  ConfigReader(Json keys, std::string source) : keys_(std::move(keys)), source_(std::move(source)) {}

  ModelConfig read() {
    const Json family = take({"model_type"});
    const std::optional<Json> known =
        family.is_string() ? defaults_of_family(family.get<std::string>()) : std::nullopt;
    defaults_ = known.value_or(Json::object());
    layers_ = required("layers", {"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    const int hidden = required("hidden", {"hidden_size", "n_embd", "n_embed", "d_model"});
    required("heads", {"num_attention_heads", "n_head", "n_heads"});
    required("vocabulary", {"vocab_size"});
    copy("kv_heads", {"num_key_value_heads", "num_kv_heads"});
    if (const bool has_groups = take({"new_decoder_architecture"}) == true;
        take({"multi_query"}) == true && !has_groups)
      model_["kv_heads"] = 1;
    copy("head_dim", {"head_dim"});
    copy("ffn", {"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"});
    if (const std::optional<int> ratio = count({"expansion_ratio"})) model_["ffn"] = std::int64_t{*ratio} * hidden;
    expect("word_embed_proj_dim", hidden);
    const bool knows_gate = read_gate(family);
    const Json tied = take({"tie_word_embeddings"});
    model_["tied_embeddings"] = tied.is_null() ? Json(!model_["gated"]) : tied;
    read_experts();
    read_latent_attention();
    read_window();
    std::vector<std::string> left_out = warnings();
    if (!knows_gate)
      throw InputError(
          fmt::format("{}: the family {:.40} is not known, so its feed-forward may have two matrices or three; "
                      "add \"hidden_act\": \"silu\" for three, or give the model's dimensions yourself",
                      source_, family.dump()));
    return {parse_document(model_.dump(), source_), std::move(left_out)};
  }

 private:
  using Names = std::initializer_list<const char*>;

  /// Null if neither the file nor its family has any of them. A null in the file turns the family's default off.
  Json take(Names names) {
    const bool is_given = std::ranges::any_of(names, [&](const char* name) { return keys_.contains(name); });
    Json value;
    for (const char* name : names) {
      if (value.is_null()) value = (is_given ? keys_ : defaults_).value(name, Json());
      keys_.erase(name);
    }
    return value;
  }

  /// SiLU always comes with a gate. Other activations come with one in some families. False if that is unknown.
  bool read_gate(const Json& family) {
    const std::string activation =
        take({"hidden_act", "hidden_activation", "activation_function", "activation"}).dump();
    const bool is_silu =
        activation.find("silu") != std::string::npos || activation.find("swi") != std::string::npos;
    model_["gated"] = defaults_.value("gated", is_silu);
    return !family.is_string() || !defaults_.empty() || is_silu;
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
    copy("experts", {"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"});
    copy("experts_per_token", {"num_experts_per_tok", "experts_per_token", "moe_k", "top_k_experts"});
    const int width = copy("expert_ffn", {"moe_intermediate_size"});
    if (const std::optional<int> dense = count({"intermediate_size_mlp"}))
      model_["expert_ffn"] = std::exchange(model_["ffn"], *dense);
    copy("shared_experts", {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts"});
    if (const std::optional<int> shared = width > 0 ? count({"shared_expert_intermediate_size"}) : std::nullopt)
      model_["shared_experts"] = (*shared + width / 2) / width;
    copy("dense_layers", {"first_k_dense_replace", "moe_layer_start_index"});
    const int every =
        copy("experts_every", {"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"});
    Json regular = Json::array();
    for (int layer = std::max(every, 1) - 1; layer < std::min(layers_, 10'000); layer += std::max(every, 1))
      regular.push_back(layer);
    expect("moe_layers", regular);
    expect("moe_layer_freq", 1);
    for (const int last : {-1, layers_ - 1}) expect("moe_layer_end_index", last);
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

  void read_window() {
    const bool is_off = take({"use_sliding_window"}) == false;
    // A token sees half of its chunk on average.
    const int chunk = count({"attention_chunk_size"}).value_or(0);
    const int window = count({"sliding_window"}).value_or(chunk / 2);
    int sliding = std::max(layers_ - count({"max_window_layers"}).value_or(0), 0);
    const int pattern = count({"sliding_window_pattern", "_sliding_window_pattern"}).value_or(0);
    if (pattern > 0) sliding = layers_ - layers_ / pattern;
    if (const Json kinds = keys_.value("layer_types", Json()); kinds.is_array()) {
      sliding = static_cast<int>(
          std::count(kinds.begin(), kinds.end(), chunk > 0 ? "chunked_attention" : "sliding_attention"));
      if (sliding + std::count(kinds.begin(), kinds.end(), "full_attention") == layers_)
        keys_.erase("layer_types");
    }
    read_wider_layers(layers_ - sliding);
    if (is_off || window == 0) return;
    model_["sliding_window"] = window;
    model_["sliding_layers"] = sliding;
  }

  /// Gemma 4's layers without a window have other heads. Ours all get the mean of the two kinds.
  void read_wider_layers(int full_layers) {
    const Json by_layer = keys_.value("per_layer_config", Json());
    if (by_layer.is_object() && std::ssize(by_layer) == full_layers && full_layers > 0 &&
        by_layer.front().is_object()) {
      keys_["global_head_dim"] = by_layer.front().value("head_dim", Json());
      keys_["num_global_key_value_heads"] = by_layer.front().value("num_key_value_heads", Json());
      keys_.erase("per_layer_config");
    }
    const std::optional<int> wide = count({"global_head_dim"});
    const std::optional<int> fewer = count({"num_global_key_value_heads"});
    const bool has_no_values = take({"attention_k_eq_v"}) == true;
    // It means nothing without hidden_size_per_layer_input, which is refused.
    take({"vocab_size_per_layer_input"});
    if (!wide || !model_.contains("head_dim") || !model_.contains("kv_heads")) return;
    const double share = 1.0 * full_layers / layers_;
    const double narrow = model_["head_dim"];
    const double heads = model_["kv_heads"];
    const double head_dim = std::max(std::round(std::lerp(narrow, *wide, share)), 1.0);
    const double wide_keys = *wide * (has_no_values ? fewer.value_or(heads) / 2.0 : heads);
    model_["head_dim"] = std::llround(head_dim);
    model_["kv_heads"] = std::max(std::llround(std::lerp(narrow * heads, wide_keys, share) / head_dim), 1LL);
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> unknown;
    std::vector<std::string> structural;
    for (const auto& item : keys_.items()) {
      const auto is_in_name = [&](std::string_view part) { return item.key().find(part) != std::string::npos; };
      if (item.value().empty() || item.value() == false || item.value() == 0 ||
          std::ranges::any_of(kHarmless, is_in_name))
        continue;
      (std::ranges::any_of(kStructural, is_in_name) ? structural : unknown).push_back(item.key());
    }
    if (!structural.empty())
      throw InputError(
          fmt::format("{}: this model has layers that cannot be simulated, as {:.200} shows; give the dimensions "
                      "of a transformer that is like it",
                      source_, fmt::format("{}", fmt::join(structural, ", "))));
    if (unknown.empty()) return {};
    return {fmt::format("{}: the model is simulated without {}; if that matters, give its dimensions yourself",
                        source_, fmt::join(unknown, ", "))};
  }

  Json defaults_ = Json::object();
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
