#include <filesystem>
#include <numeric>

#include <fmt/core.h>

#include "faultline/config/failure_trace.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/config/write.hpp"
#include "faultline/core/files.hpp"

namespace faultline {
namespace {

constexpr int kMostTrials = 100'000;
constexpr double kMostFailuresInATrial = 1e6;
constexpr double kMostFailuresInAPoint = 1e9;

void declare_mix(Keys& keys, FailureModel::Mix& mix) {
  std::vector<double>& shares = keys.local(std::vector<double>(fault_kinds().size()));
  for (const auto& [kind, share] : mix) shares[kind - fault_kinds().data()] = share;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (!can_be_studied(fault_kinds()[i])) continue;
    keys.add(fault_kinds()[i].name, shares[i], type::percentage(1), "The share of this kind")
        .written_if([&shares, i] { return shares[i] > 0; });
  }
  keys.finally([&](const Field& field) {
    const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
    // Three thirds may be written as 33% each.
    if (std::abs(sum - 1) > 0.0101)
      field.fail(fmt::format("the shares add up to {:.4g}%; make that 100%", 100 * sum));
    for (std::size_t i = 0; i < shares.size(); ++i) {
      if (shares[i] > 0) mix.emplace_back(&fault_kinds()[i], shares[i] / (std::abs(sum - 1) > 1e-9 ? sum : 1));
    }
  });
}

ValueType<FailureModel::Mix> mix_type() {
  using Mix = FailureModel::Mix;
  return type::converted<Mix>(
      type::or_word("llama3", type::map_of<Mix>(declare_mix)),
      [](const std::optional<Mix>& mix) { return mix.value_or(llama3_mix()); },
      [](const Mix& mix) { return std::optional(mix); });
}

void declare_block(Keys& keys, BlockFailures& block, const FailureModel& model, const char* nodes_words,
                   const std::function<int()>& nodes) {
  keys.add("per_1000_days", block.per_1000_days, type::number(0, 1e6), "Failures of each one").required();
  keys.add("nodes", block.nodes, type::count(1, kMostRanks), "How many it takes down")
      .by_default(nodes_words, [&block, nodes] { block.nodes = nodes(); });
  keys.add("repair", block.repair, type::time(), "Until they are back").by_default("that of a node", [&] {
    block.repair = model.repair;
  });
}

void declare_trace(Keys& keys, FailureModel& model, const std::string& folder) {
  auto& path = keys.local(model.trace ? std::optional(model.trace->path) : std::nullopt);
  auto& population = keys.local(model.trace ? model.trace->population : std::nullopt);
  auto& rules = keys.local(model.trace ? model.trace->rules : std::vector<CauseRule>{});
  const auto rule = type::map_of<CauseRule>([](Keys& inner, CauseRule& each) {
    inner.add("words", each.words, type::text(), "A cause that has all of these words, or words that begin so")
        .required();
    inner.add("kind", each.kind, type::row_of(fault_kinds(), "fault kind"), "Is this kind of fault")
        .required()
        .then([&](const Field& field) {
          if (!can_be_studied(*each.kind))
            field.fail("a study counts failures that stop or slow a job; use another kind, such as exception");
        });
  });
  keys.add("causes", rules, type::list_of(rule),
           "How the causes in a trace are read, before the usual words are tried")
      .written_if([&] { return !rules.empty(); });
  keys.add("trace", path, type::maybe(type::text()), "A file of real failures, in place of the rate and the mix")
      .then([&](const Field& field) {
        if (path)
          model.trace = field.parsed(
              [&](std::string_view) { return read_trace(path_beside(*path, folder), model.repair, rules); });
      });
  keys.add("trace_nodes", population, type::maybe(type::count(1, kMostRanks)), "How many nodes the trace watched")
      .by_default("as many as the cluster has")
      .only_if([&] { return model.trace.has_value(); }, "there is no trace; name one, or remove this")
      .then([&](const Field& field) {
        if (field && model.trace)
          model.trace->population = field.integer(std::max(model.trace->servers, 1), kMostRanks);
      });
}

void declare_failures(Keys& keys, StudySettings& study, const Cluster& cluster, const std::string& folder) {
  FailureModel& model = study.failures;
  constexpr const char* kNotWithATrace = "a trace has its own failures; remove this key or the trace";
  const auto has_no_trace = [&] { return !model.trace; };
  keys.first([&](const Field&) { model.mix = llama3_mix(); });
  declare_trace(keys, model, folder);
  keys.add("per_1000_node_days", model.per_1000_node_days, type::number(0, 1e6), "The rate of failures")
      .only_if(has_no_trace, kNotWithATrace);
  keys.add("mix", model.mix, mix_type(), "The shares of the fault kinds, which add up to 100%")
      .by_default("`llama3`")
      .only_if(has_no_trace, kNotWithATrace);
  keys.add("repeats", model.repeats, type::percentage(0.9),
           "The share of failures that come back to a node within a week of its last")
      .only_if(has_no_trace, kNotWithATrace);
  keys.add("repair", model.repair, type::time(), "Until a failed node is back")
      .by_default("the recovery's, or else `20h`",
                  [&] { model.repair = study.recovery.repair.value_or(model.repair); })
      .read_first();
  keys.add("repair_times", model.repair_times, type::choice<RepairTimes>(),
           "Whether each repair takes that long, or that long on average");
  keys.add("slow_factor", model.slow_factor, type::number(1.01, 100),
           "How many times slower a slow fault makes its part");
  keys.add_map("racks", [&](Keys& inner) {
    declare_block(inner, model.racks, model, "an NVLink domain, and at least 4",
                  [&] { return std::max(cluster.nvlink_domain / cluster.gpus_per_node, 4); });
  });
  keys.add_map("switches", [&](Keys& inner) {
    declare_block(inner, model.switches, model, "those of a leaf switch",
                  [&] { return cluster.fabric.nodes_per_leaf; });
  });
}

void check_size_of_study(const Field& field, const StudySettings& study, const Cluster& cluster) {
  const double failures = expected_failures(study.failures, cluster, study.horizon);
  if (failures > kMostFailuresInATrial || failures * study.trials > kMostFailuresInAPoint) {
    field.fail(
        fmt::format("{} trials of {:.0f} failures each are above the limits of 1,000,000 in a trial and "
                    "1,000,000,000 in all; lower the rate, the horizon or the trials",
                    study.trials, failures));
  }
}

ValueType<double> token_count() {
  const ValueType<double> number = type::number(1, 1e18);
  const auto read = [=](const Field& field) {
    const std::string text = lower_case(field.text());
    const std::size_t power = text.empty() ? std::string::npos : std::string_view("mbt").find(text.back());
    if (power == std::string::npos) return number.read(field);
    const double count = field.parsed([&](std::string_view all) {
      return parse_number(all.substr(0, all.size() - 1));
    }) * std::pow(1e3, power + 2);
    if (std::isnan(count) || count < 1 || count > 1e18) field.fail("this is out of range; use 1 to 1e18");
    return count;
  };
  return {read, number.write, [=] { return type::any_of({number.form(), type::text().form()}); }};
}

void declare_study(Keys& keys, StudySettings& study, const Scenario& scenario, const std::string& folder) {
  keys.add("tokens", study.tokens, type::maybe(token_count()),
           "In place of a horizon: a trial lasts until so many are trained, such as 3e12 or 3T")
      .by_default("none")
      .only_if([&] { return scenario.workload.training.has_value(); },
               "only a model's job has tokens; give a horizon")
      .written_if([&] { return study.tokens.has_value(); });
  keys.add("horizon", study.horizon, type::time(1s), "The length of each trial")
      .only_if([&] { return !study.tokens; },
               "a trial lasts for a horizon or until its tokens are trained; remove either");
  keys.add("trials", study.trials, type::count(1, kMostTrials),
           "How often that time is lived through, with other failures");
  keys.add_map("failures", [&](Keys& inner) { declare_failures(inner, study, scenario.cluster, folder); });
  keys.add("recovery", study.recovery, type::referred_to("recovery", recovery_type(scenario, folder)),
           "The policy and its times")
      .by_default(
          "the scenario's",
          [&] { study.recovery = scenario.recovery ? *scenario.recovery : default_recovery(scenario, folder); })
      .read_first();
  keys.add("rehearsal_ranks", study.rehearsal_ranks, type::count(1, kMostRanks),
           "A larger job's step is timed with fewer replicas");
  keys.add("rehearsals", study.rehearsals, type::count(1, 100),
           "Short simulations of each kind of fault, with the detector");
  keys.add("false_alarms_per_1000_node_days", study.false_alarms, type::maybe(type::number(0, 1e4)),
           "Each has a healthy node drained")
      .by_default("none, unless they recur in a healthy rehearsal")
      .written_if([&] { return study.false_alarms.has_value(); });
  keys.add("price_per_gpu_hour", study.price_per_gpu_hour, type::maybe(type::number(1e-6, 1e9)),
           "In any currency; it adds costs to the result");
  keys.add("currency", study.currency, type::text(), "That currency's name, for the report")
      .by_default("none")
      .written_if([&] { return !study.currency.empty(); });
  keys.add<Node>("sweep", study.sweep, {&Field::node, value_of, [] { return Form{Form::Kind::kAnyMap}; }},
                 "Any keys of the file, each with a list of values")
      .written_if([&] { return !study.sweep.children.empty(); });
  keys.finally([&](const Field& field) {
    study.recovery.repair.reset();
    check_size_of_study(field, study, scenario.cluster);
  });
}

}  // namespace

ValueType<StudySettings> study_type(const Scenario& scenario, const std::string& folder) {
  return type::map_of<StudySettings>(
      [&](Keys& keys, StudySettings& study) { declare_study(keys, study, scenario, folder); });
}

}  // namespace faultline
