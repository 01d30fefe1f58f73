#include <fmt/core.h>

#include "faultline/config/hugging_face.hpp"
#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

void declare_latent_attention(Keys& keys, LatentAttention& mla) {
  keys.add("q_lora", mla.q_lora, type::count(0, kLargestDimension), "The queries' latent width; 0 for none");
  keys.add("kv_lora", mla.kv_lora, type::count(1, kLargestDimension), "That of keys and values").required();
  keys.add("qk_nope", mla.qk_nope, type::count(1, kLargestDimension), "A head's query and key, without position")
      .required();
  keys.add("qk_rope", mla.qk_rope, type::count(0, kLargestDimension), "Their rotary part").required();
  keys.add("v", mla.v, type::count(1, kLargestDimension), "A head's value").required();
}

void declare_model(Keys& keys, Model& model) {
  const auto at_most = [](const int& value, const int& limit) {
    return [&](const Field& field) {
      if (value > limit) field.fail(fmt::format("{} is out of range; use 1 to {}", value, limit));
    };
  };
  const ValueType<int> dimension = type::count(1, kLargestDimension);
  keys.add("layers", model.layers, type::count(1, 10'000), "Transformer layers").required();
  keys.add("hidden", model.hidden, type::count(1, 1 << 20), "The hidden size").required();
  keys.add("heads", model.heads, dimension, "Attention heads")
      .by_default("hidden / 128", [&] { model.heads = std::max(model.hidden / 128, 1); })
      .then(at_most(model.heads, model.hidden));
  keys.add("kv_heads", model.kv_heads, dimension, "Heads of keys and values")
      .by_default("heads", [&] { model.kv_heads = model.heads; })
      .then(at_most(model.kv_heads, model.heads));
  keys.add("head_dim", model.head_dim, dimension, "The width of a head").by_default("hidden / heads", [&] {
    model.head_dim = model.hidden / model.heads;
  });
  keys.add("ffn", model.ffn, dimension, "The feed-forward width").by_default("4 x hidden", [&] {
    model.ffn = 4 * model.hidden;
  });
  keys.add("vocabulary", model.vocabulary, dimension, "Tokens").by_default("`128000`", [&] {
    model.vocabulary = 128'000;
  });
  keys.add("experts", model.experts, type::count(0, kLargestAllToAll), "In each layer").then([&](const Field&) {
    model.experts = std::max(model.experts, 1);
  });
  keys.add("experts_per_token", model.experts_per_token, dimension, "How many a token is sent to")
      .by_default("`2`, with several experts", [&] { model.experts_per_token = std::min(model.experts, 2); })
      .then(at_most(model.experts_per_token, model.experts));
  keys.add("expert_ffn", model.expert_ffn, dimension, "The width of an expert").by_default("ffn", [&] {
    model.expert_ffn = model.ffn;
  });
  keys.add("shared_experts", model.shared_experts, type::count(0, kLargestAllToAll),
           "Further experts that every token passes");
  keys.add("dense_layers", model.dense_layers, type::count(0, 10'000), "Layers before the first one with experts")
      .then(at_most(model.dense_layers, model.layers));
  keys.add("experts_every", model.experts_every, type::count(1, 10'000),
           "Of so many layers, only the last has experts")
      .written_if([&] { return model.experts_every > 1; });
  keys.add("mla", model.mla, type::maybe(type::map_of<LatentAttention>(declare_latent_attention)),
           "Multi-head latent attention, as in DeepSeek's models");
  keys.add("sliding_window", model.sliding_window, type::count(0, kLargestDimension),
           "How many tokens some layers look back; 0 for all");
  keys.add("sliding_layers", model.sliding_layers, type::count(0, 10'000), "How many layers those are")
      .by_default("all, with a window",
                  [&] { model.sliding_layers = model.sliding_window > 0 ? model.layers : 0; })
      .then([&](const Field& field) {
        if (model.sliding_layers > (model.sliding_window > 0 ? model.layers : 0))
          field.fail("use at most the model's layers, and give a sliding_window");
      });
  keys.add("tied_embeddings", model.tied_embeddings, type::flag(),
           "The output layer shares the embedding's weights");
  keys.add("gated", model.gated, type::flag(), "Three feed-forward matrices, as in Llama, rather than GPT's two")
      .by_default("true unless ffn is 4 x hidden", [&] { model.gated = model.ffn != 4 * model.hidden; });
}

void declare_framework(Keys& keys, Framework& framework, const ValueType<Framework>& preset) {
  keys.add("preset", framework, preset, "The framework whose figures the other keys change");
  const auto add = [&](std::string_view name, auto& figure, const auto& of_type, std::string_view help) {
    keys.add(name, figure, of_type, help).by_default("the preset's");
  };
  add("speed", framework.speed, type::number(0.01, 100),
      "A factor on the speed of all its compute, which calibrate --step-time fits");
  add("attention_efficiency", framework.attention_efficiency, type::percentage(2, 0.01),
      "Of flash attention, relative to a large matrix product");
  add("memory_traffic", framework.memory_traffic, type::number(0, 100),
      "Outside matrix products, over what fully fused kernels need");
  add("kernel_time", framework.kernel_time, type::time({}, 1s), "What each kernel takes to start and to drain");
  add("interference", framework.interference, type::percentage(1),
      "Compute that is lost to overlapped traffic, as a share of that traffic's time");
  add("launch_time", framework.launch_time, type::time({}, 1s),
      "What the host needs to launch a dense layer without calls, forward and backward");
  add("straggling", framework.straggling, type::percentage(0.25),
      "The standard deviation of the ranks' speeds, of which the slowest decides");
  add("fabric_time", framework.fabric_time, type::time({}, 1s),
      "What a GB loses on leaving a node, for each doubling of the nodes. Not on a calibrated cluster");
  add("tp_latency", framework.tp_latency, type::time({}, 1s),
      "For each rank of a tensor-parallel call across nodes. Not on a calibrated cluster");
  add("zero_latency", framework.zero_latency, type::time({}, 1s),
      "The same of a sharded optimizer's call that is not overlapped");
  add("sync_time", framework.sync_time, type::time({}, 10s),
      "What a step waits for the last of its hosts, for each doubling of the nodes");
  add("activation_memory", framework.activation_memory, type::number(0.01, 100),
      "A factor on the memory of its activations, which calibrate --peak-memory fits");
  add("memory_slack", framework.memory_slack, type::percentage(1), "What its allocator holds beyond the tensors");
  add("error", framework.error, type::percentage(1),
      "How far off a plain job's step is, as a standard deviation. It gives the range, and calibrate narrows it");
  add("selective_share", framework.selective_share, type::percentage(1),
      "What selective recomputation repeats of the forward pass; 0% is attention alone");
  add("flash_attention", framework.flash_attention, type::flag(),
      "Otherwise all scores are computed, and pass through memory");
  add("fused_layers", framework.fused_layers, type::flag(), "Norms and activations keep nothing but their inputs");
  add("fused_loss", framework.fused_loss, type::flag(), "The loss takes 4 bytes a logit, and not 13");
  add("overlaps_dp", framework.overlaps_dp, type::flag(), "Gradients and weights travel during compute");
  add("overlaps_zero", framework.overlaps_zero, type::flag(),
      "So do those of a sharded optimizer, with zero 1 and 2");
  add("overlaps_sends", framework.overlaps_sends, type::flag(), "So do the sends of an interleaved pipeline");
  add("balances_stages", framework.balances_stages, type::flag(),
      "A pipeline's stages are split by cost, with the output layer counted");
  add("merges_dispatch", framework.merges_dispatch, type::flag(),
      "A token crosses to each node once, however many of its experts are there, as with DeepEP");
}

}  // namespace

ValueType<Model> model_type(const std::string& folder) {
  const ValueType<Model> dimensions = type::map_of<Model>(declare_model);
  const auto file = type::map_of<std::string>([](Keys& keys, std::string& path) {
    keys.add("config", path, type::text(), "In place of all dimensions: a Hugging Face config.json").required();
  });
  const auto read = [=](const Field& field) {
    if (!field.is_map()) return field.parsed(model_preset);
    if (!field["config"]) return dimensions.read(field);
    const std::filesystem::path path = std::filesystem::path(folder) / file.read(field);
    const ModelConfig config = field["config"].parsed([&](std::string_view) { return read_model_config(path); });
    Model model = dimensions.read(Field(config.dimensions));
    model.warnings = config.warnings;
    return model;
  };
  return {read,
          [=](const Model& model) { return model.preset.empty() ? dimensions.write(model) : Json(model.preset); },
          [=] {
            Form presets{Form::Kind::kChoice};
            for (const Model& model : model_presets()) presets.choices.push_back(model.preset);
            return type::any_of({presets, dimensions.form(), file.form()});
          }};
}

ValueType<Framework> framework_type() {
  const auto preset_of = [](const Framework& framework) {
    return &find_by_name(framework_presets(), framework.name, "framework");
  };
  const auto preset = type::converted<Framework>(
      type::row_of(framework_presets(), "framework"), [](const Framework* row) { return *row; }, preset_of);
  const auto figures = type::map_of<Framework>([=](Keys& keys, Framework& framework) {
    if (framework.name.empty()) framework = framework_presets().front();
    declare_framework(keys, framework, preset);
  });
  return {[=](const Field& field) { return (field.is_map() ? figures : preset).read(field); },
          [=](const Framework& framework) {
            return (framework == *preset_of(framework) ? preset : figures).write(framework);
          },
          [=] {
            return type::any_of({preset.form(), figures.form()});
          }};
}

}  // namespace faultline
