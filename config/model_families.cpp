// The figures are the defaults of Transformers 5.27's configuration classes.
#include "faultline/config/model_families.hpp"

#include <algorithm>
#include <array>

namespace faultline {
namespace {

/// A 0 follows from the other dimensions.
struct Family {
  std::string_view model_type;
  int layers, hidden, heads, kv_heads, head_dim, ffn, vocabulary;
  bool is_gated, is_tied;
  const char* other_keys = "{}";
};

// clang-format off
constexpr auto kFamilies = std::to_array<Family>({
    // model_type layers hidden heads  kv  dim    ffn vocabulary gated  tied
    {"bloom",         2,    64,   8,   0,   0,     0, 250880, false, true},
    {"cohere",       40,  8192,  64,   0,   0, 22528, 256000, true,  true},
    {"cohere2",      40,  8192,  64,   0,   0, 22528, 256000, true,  true, R"({"sliding_window": 4096, "sliding_window_pattern": 4})"},
    {"deepseek_v2",  32,  4096,  32,   0,   0, 11008, 102400, true,  false, R"({"n_routed_experts": 64, "n_shared_experts": 2,
        "moe_intermediate_size": 1407, "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128,
        "qk_rope_head_dim": 64, "v_head_dim": 128})"},
    {"deepseek_v3",  61,  7168, 128,   0,   0, 18432, 129280, true,  false, R"({"n_routed_experts": 256, "n_shared_experts": 1,
        "moe_intermediate_size": 2048, "num_experts_per_tok": 8, "first_k_dense_replace": 3, "q_lora_rank": 1536,
        "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128})"},
    {"ernie4_5",     18,  1024,  16,   2, 128,  3072, 103424, true,  true},
    {"ernie4_5_moe", 28,  2560,  20,   4,   0, 12288, 103424, true,  true, R"({"moe_num_experts": 64, "moe_k": 6,
        "moe_intermediate_size": 1536, "moe_num_shared_experts": 2, "moe_layer_start_index": 1})"},
    {"falcon",       32,  4544,  71,   0,   0,     0,  65024, false, true, R"({"multi_query": true})"},
    {"gemma",        28,  3072,  16,  16, 256, 24576, 256000, true,  true},
    {"gemma2",       26,  2304,   8,   4, 256,  9216, 256000, true,  true, R"({"sliding_window": 4096, "sliding_window_pattern": 2})"},
    {"gemma3_text",  26,  2304,   8,   4, 256,  9216, 262208, true,  true, R"({"sliding_window": 4096, "sliding_window_pattern": 6})"},
    {"gemma4_text",  30,  2304,   8,   4, 256,  9216, 262144, true,  true, R"({"sliding_window": 512, "sliding_window_pattern": 6})"},
    {"glm4",         40,  4096,  32,   2, 128, 13696, 151552, true,  false},
    {"glm4_moe",     46,  4096,  96,   8,   0, 10944, 151552, true,  false, R"({"n_routed_experts": 128, "n_shared_experts": 1,
        "moe_intermediate_size": 1408, "num_experts_per_tok": 8, "first_k_dense_replace": 1})"},
    {"gpt2",         12,   768,  12,   0,   0,     0,  50257, false, true},
    {"gpt_bigcode",  12,   768,  12,   0,   0,     0,  50257, false, true, R"({"multi_query": true})"},
    {"gpt_neox",     44,  6144,  64,   0,   0, 24576,  50432, false, false},
    {"gpt_oss",      36,  2880,  64,   8,  64,  2880, 201088, true,  false, R"({"num_local_experts": 128, "num_experts_per_tok": 4,
        "sliding_window": 128, "sliding_window_pattern": 2})"},
    {"gptj",         28,  4096,  16,   0,   0,     0,  50400, false, false},
    {"granite",      32,  4096,  32,   0,   0, 11008,  32000, true,  false},
    {"granitemoe",   32,  4096,  32,   0,   0, 11008,  32000, true,  false, R"({"num_local_experts": 8})"},
    {"llama",        32,  4096,  32,   0,   0, 11008,  32000, true,  false},
    {"llama4_text",  48,  5120,  40,   8, 128,  8192, 202048, true,  false, R"({"num_local_experts": 16, "num_experts_per_tok": 1,
        "n_shared_experts": 1, "intermediate_size_mlp": 16384, "attention_chunk_size": 8192, "sliding_window_pattern": 4})"},
    {"mistral",      32,  4096,  32,   8,   0, 14336,  32000, true,  false, R"({"sliding_window": 4096})"},
    {"mixtral",      32,  4096,  32,   8,   0, 14336,  32000, true,  false, R"({"num_local_experts": 8})"},
    {"mpt",          24,  2048,  16,   0,   0,     0,  50368, false, true},
    {"nemotron",     32,  6144,  48,   0,   0, 24576, 256000, false, false},
    {"olmo",         32,  4096,  32,   0,   0, 11008,  50304, true,  false},
    {"olmo2",        32,  4096,  32,   0,   0, 11008,  50304, true,  false},
    {"olmo3",        32,  4096,  32,   0,   0, 11008,  50304, true,  false, R"({"sliding_window": 4096, "sliding_window_pattern": 4})"},
    {"olmoe",        16,  2048,  16,   0,   0,  2048,  50304, true,  false, R"({"num_experts": 64, "num_experts_per_tok": 8})"},
    {"opt",          12,   768,  12,   0,   0,  3072,  50272, false, true},
    {"phi",          24,  2048,  32,   0,   0,  8192,  51200, false, false},
    {"phi3",         32,  3072,  32,   0,   0,  8192,  32064, true,  false},
    {"phimoe",       32,  4096,  32,   8,   0,  6400,  32064, true,  false, R"({"num_local_experts": 16})"},
    {"qwen2",        32,  4096,  32,  32,   0, 22016, 151936, true,  false, R"({"use_sliding_window": false})"},
    {"qwen2_moe",    24,  2048,  16,  16,   0,  5632, 151936, true,  false, R"({"num_experts": 60, "num_experts_per_tok": 4,
        "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632, "use_sliding_window": false})"},
    {"qwen3",        32,  4096,  32,  32, 128, 22016, 151936, true,  false, R"({"use_sliding_window": false})"},
    {"qwen3_moe",    24,  2048,  32,   4,   0,  6144, 151936, true,  false, R"({"num_experts": 128, "num_experts_per_tok": 8,
        "moe_intermediate_size": 768, "use_sliding_window": false})"},
    {"smollm3",      36,  2048,  16,   4,   0, 11008, 128256, true,  true, R"({"use_sliding_window": false})"},
    {"stablelm",     32,  2560,  32,  32,   0,  6912,  50304, true,  false},
    {"starcoder2",   30,  3072,  24,   2,   0, 12288,  49152, false, true}});
// clang-format on

}  // namespace

std::optional<Json> defaults_of_family(std::string_view model_type) {
  // The language part of a model that also takes images may go by the name of the whole.
  const auto* family = std::ranges::find_if(kFamilies, [&](const Family& each) {
    return each.model_type == model_type || each.model_type == std::string(model_type) + "_text";
  });
  if (family == kFamilies.end()) return std::nullopt;
  Json keys = Json::parse(family->other_keys);
  keys.update({{"gated", family->is_gated}, {"tie_word_embeddings", family->is_tied}});
  for (const auto& [name, value] : {std::pair("num_hidden_layers", family->layers),
                                    {"hidden_size", family->hidden},
                                    {"num_attention_heads", family->heads},
                                    {"num_key_value_heads", family->kv_heads},
                                    {"head_dim", family->head_dim},
                                    {"intermediate_size", family->ffn},
                                    {"vocab_size", family->vocabulary}}) {
    if (value > 0) keys[name] = static_cast<unsigned>(value);
  }
  return keys;
}

}  // namespace faultline
