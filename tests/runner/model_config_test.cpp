// Models from Hugging Face's config.json.
#include <gmock/gmock.h>

#include "faultline/config/load.hpp"
#include "faultline/config/write.hpp"
#include "faultline/core/files.hpp"
#include "scratch_folder.hpp"

namespace faultline {
namespace {

using testing::HasSubstr;

Scenario scenario_with(const std::string& config) {
  const ScratchFolder folder;
  replace_file(folder / "config.json", config);
  replace_file(folder / "job.yaml", "{cluster: {nodes: 1}, workload: {model: {config: config.json}}}");
  return load_scenario(folder / "job.yaml");
}

Model model_of(const std::string& config) { return scenario_with(config).workload.training.value().model; }

constexpr const char* kSmall =
    R"("num_hidden_layers": 4, "hidden_size": 256, "num_attention_heads": 4, "vocab_size": 100)";

TEST(ModelConfig, DeepSeekEqualsItsPresetAndNamesWhatIsLeftOut) {
  const Scenario scenario =
      scenario_with(R"({"model_type": "deepseek_v3", "num_hidden_layers": 61, "hidden_size": 7168,
      "num_attention_heads": 128, "num_key_value_heads": 128, "vocab_size": 129280, "intermediate_size": 18432, "hidden_act": "silu",
      "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "moe_layer_freq": 1,
      "first_k_dense_replace": 3, "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
      "v_head_dim": 128, "num_nextn_predict_layers": 1, "rms_norm_eps": 1e-6, "bos_token_id": 0, "novel_width": 7})");
  for (const Scenario& read : {scenario, parse_scenario(to_yaml(scenario), "written")})
    EXPECT_EQ(read.workload.training.value().model.forward_flops(4096),
              model_preset("deepseek-v3").forward_flops(4096));
  const Model& model = scenario.workload.training.value().model;
  EXPECT_EQ(model.parameters(), model_preset("deepseek-v3").parameters());
  EXPECT_THAT(model.warnings, testing::ElementsAre(HasSubstr("without num_nextn_predict_layers, novel_width;")));
}

TEST(ModelConfig, Gpt2HasItsOwnNamesAndTiedEmbeddings) {
  const Model model =
      model_of(R"({"n_layer": 12, "n_embd": 768, "n_head": 12, "n_inner": null, "vocab_size": 50257,
      "activation_function": "gelu_new", "n_positions": 1024, "attn_pdrop": 0.1})");
  EXPECT_NEAR(model.parameters(), 124e6, 1e6);
  EXPECT_THAT(model.warnings, testing::IsEmpty());
}

TEST(ModelConfig, AFamilysDefaultsGiveTheParametersThatTransformersCounts) {
  // In millions, of each family's default model on the meta device, with Transformers 5.
  for (const auto& [family, millions] : std::initializer_list<std::pair<std::string, double>>{
           {"llama", 6738},      {"mistral", 7242},       {"mixtral", 46703},   {"qwen2", 12050},
           {"qwen3", 12049},     {"qwen2_moe", 14316},    {"qwen3_moe", 15351}, {"gemma", 8538},
           {"gemma2", 2614},     {"gemma3_text", 2629},   {"phi", 1418},        {"phi3", 3821},
           {"phimoe", 41873},    {"gpt2", 124},           {"gpt_neox", 20555},  {"gptj", 6051},
           {"opt", 125},         {"bloom", 16},           {"falcon", 6922},     {"gpt_bigcode", 111},
           {"starcoder2", 3030}, {"olmo", 6888},          {"olmo2", 6889},      {"olmo3", 6889},
           {"olmoe", 13362},     {"deepseek_v3", 671026}, {"glm4", 9400},       {"glm4_moe", 103481},
           {"gpt_oss", 116829},  {"llama4_text", 107770}, {"ernie4_5", 361},    {"ernie4_5_moe", 21825},
           {"cohere", 34981},    {"cohere2", 34981},      {"granite", 6738},    {"granitemoe", 37039},
           {"smollm3", 3075},    {"stablelm", 2795},      {"mpt", 1311}})
    EXPECT_NEAR(model_of(R"({"model_type": ")" + family + R"("})").parameters() / 1e6, millions,
                2 + millions / 500)
        << family;
}

TEST(ModelConfig, AFileMayLeaveOutWhatItsFamilyImplies) {
  const std::string gemma = R"("head_dim": 128, "hidden_size": 5376, "intermediate_size": 21504,
      "num_attention_heads": 32, "num_hidden_layers": 62, "num_key_value_heads": 16, "sliding_window": 1024}})";
  for (const auto& [text, billions] : std::initializer_list<std::pair<std::string, double>>{
           {R"({"model_type": "gemma3", "text_config": {"model_type": "gemma3_text", )" + gemma, 27.0},
           {R"({"model_type": "gemma4", "text_config": {"model_type": "gemma4_text", "vocab_size": 262208,
               "hidden_activation": "gelu_pytorch_tanh", )" +
                gemma,
            27.0},
           {R"({"model_type": "llava", "text_config": {"model_type": "llama", "intermediate_size": 14336,
               "num_key_value_heads": 8, "vocab_size": 128256}})",
            8.0},
           {R"({"model_type": "llama4_text", "num_local_experts": 128, "interleave_moe_layer_step": 2})", 400.7},
           {R"({"model_type": "ernie4_5_moe", "moe_k": 6, "moe_num_experts": 64, "moe_num_shared_experts": 2,
               "moe_layer_start_index": 1, "moe_layer_end_index": 27, "moe_layer_interval": 1})",
            21.8}}) {
    const Model model = model_of(text);
    EXPECT_NEAR(model.parameters() / 1e9, billions, 0.05) << text;
    EXPECT_THAT(model.warnings, testing::IsEmpty()) << text;
  }
}

TEST(ModelConfig, AWindowCountsOnlyWhereItIsUsed) {
  const auto keys = [](const std::string& more) {
    return model_of('{' + (kSmall + more) + '}').keys_attended(8192);
  };
  EXPECT_EQ(keys(R"(, "sliding_window": 4096)"), 3072);
  EXPECT_EQ(keys(R"(, "sliding_window": 4096, "use_sliding_window": false)"), 4096);
  EXPECT_EQ(
      keys(
          R"(, "sliding_window": 4096, "layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"])"),
      3584);
}

TEST(ModelConfig, OtherFilesAreRefusedWithTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"weights", "not a JSON object"},
           {"{}", "has no num_hidden_layers"},
           {std::string(5000, '['), "nested"},
           {R"({"n_layer": -3})", "is -3"},
           {'{' + std::string(kSmall) + R"(, "mamba_d_state": 16})", "cannot be simulated, as mamba_d_state"},
           {'{' + std::string(kSmall) + R"(, "layer_types": ["linear_attention"]})", "cannot be simulated"},
           {'{' + std::string(kSmall) + R"(, "model_type": "novel", "hidden_act": "gelu"})", "is not known"},
           {'{' + std::string(kSmall) + R"(, "num_key_value_heads": 5})", "kv_heads"}})
    EXPECT_THAT([&text = text] { model_of(text); }, testing::ThrowsMessage<InputError>(HasSubstr(cause)));
}

}  // namespace
}  // namespace faultline
