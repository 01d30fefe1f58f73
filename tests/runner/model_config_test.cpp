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
           {'{' + std::string(kSmall) + R"(, "num_key_value_heads": 5})", "kv_heads"}})
    EXPECT_THAT([&text = text] { model_of(text); }, testing::ThrowsMessage<InputError>(HasSubstr(cause)));
}

}  // namespace
}  // namespace faultline
