#include <set>

#include "faultline/config/kind_settings.hpp"
#include "faultline/config/sections.hpp"
#include "faultline/faults/common_settings.hpp"

namespace faultline {
namespace {

ValueType<int> index_below(std::function<int()> count, const char* things) {
  ValueType<int> index = type::count(0, kMostRanks);
  index.read = [count = std::move(count), things](const Field& field) {
    if (field.parsed(parse_number) >= count())
      field.fail(fmt::format("the cluster has {} {}, so there is no {}; use 0 to {}", count(), things,
                             field.text(), count() - 1));
    return field.integer(0, count() - 1);
  };
  return index;
}

void declare_target(Keys& keys, Target& target, const Cluster& cluster) {
  const auto add = [&](std::string_view name, Target::Kind kind, auto& variable, const auto& of_type,
                       std::string_view help) -> Key& {
    return keys.add(name, variable, of_type, help)
        .by_default(" ")
        .written_if([&target, kind] {
          return target.kind == kind && (kind != Target::Kind::kRanks || !target.ranks.empty());
        })
        .then([&target, kind](const Field& field) {
          if (!field) return;
          target.kind = kind;
          if (kind == Target::Kind::kRanks && target.ranks.empty())
            field.fail("the list is empty; name at least one rank");
        });
  };
  add("rank", Target::Kind::kRanks, target.ranks, type::ranks(cluster),
      "The target. A fault has exactly one of this key and the next three; storage_degrade, preempt and disk_full "
      "need none")
      .written_if([] { return false; });
  add("ranks", Target::Kind::kRanks, target.ranks, type::ranks(cluster), "Several ranks");
  add("node", Target::Kind::kNode, target.index, index_below([&] { return cluster.nodes(); }, "nodes"),
      "All ranks of that node");
  add("switch", Target::Kind::kSwitch, target.index,
      index_below([&] { return cluster.leaves(); }, "leaf switches"),
      "For a link fault: all ports of that leaf switch, and its uplink");
}

/// Its own settings come first, so that they are written in its order.
void declare_fault_settings(Keys& keys, Fault& fault, const Cluster& cluster) {
  std::vector<const Setting*> all = settings_of_all(std::span(fault.kind, 1), &FaultKind::settings);
  for (const Setting* other : settings_of_all(fault_kinds(), &FaultKind::settings)) {
    if (!has_setting(fault.kind->settings, other->name)) all.push_back(other);
  }
  for (const Setting* setting : all) {
    add_setting(keys, *setting, fault.settings, cluster)
        .only_if([&fault, setting] { return has_setting(fault.kind->settings, setting->name); },
                 [&fault, setting] {
                   std::vector<std::string_view> own(fault.kind->settings.size());
                   std::ranges::transform(fault.kind->settings, own.begin(), &Setting::name);
                   return refusal_of_setting(fault.kind->name, setting->name, own);
                 });
  }
}

void check_fault(const Field& field, const Fault& fault) {
  const auto is_given = [&](std::string_view key) { return static_cast<bool>(field[key]); };
  const auto targets = std::ranges::count_if(name_list("rank", "ranks", "node", "switch"), is_given);
  if (targets > 1 || (targets == 0 && !fault.kind->hits_all_ranks && !fault.kind->needs_no_target))
    field.fail("a fault needs exactly one target: rank, ranks, node or switch");
  if (!is_given("at") && !fault.step && !fault.during && !fault.kind->is_of_start)
    field.fail("'at' is required: when the fault begins, as in at: 30s; or give a step, as in step: 50");
  if (fault.step && fault.at > 0s) field["step"].fail("the fault has both a time and a step; remove one");
  if (waits_for_job(fault) && fault.kind->is_of_start)
    field.fail("this fault begins with the job; remove 'step' and 'during'");
  if (fault.during && fault.during != activity_of(fault))
    field["during"].fail("'place' says otherwise; remove that");
  if (fault.lasts && fault.kind->happens_once)
    field["for"].fail(fmt::format("{} happens once; remove 'for'", fault.kind->name));
  for (const char* key : {"ramp", "duty"}) {
    if (is_given(key) && !is_slowness(fault.kind->fault_class))
      field[key].fail(fmt::format("only a slow fault has a {}, and {} is none; remove it", key, fault.kind->name));
  }
  if (fault.ramp && fault.kind->cycle != nullptr)
    field["ramp"].fail("a link that is down cannot be so by degrees; use link_degrade");
  if (fault.duty == 0) field["duty"].fail("the fault would never be there; use more than 0%");
  const Field leaf = field["switch"];
  if (leaf && (fault.kind->site != Site::kLink || fault.kind->component == Component::kGpu))
    leaf.fail(fmt::format("only a link fault can hit a switch, and {} is none; give a rank or a node",
                          fault.kind->name));
  if (leaf && link_of(fault.settings) == Transport::kNvlink)
    leaf.fail("a leaf switch has no NVLink ports; give a rank or a node, or remove 'link'");
  if (const auto objection =
          fault.kind->objection != nullptr ? fault.kind->objection(fault.settings) : std::nullopt)
    field[objection->setting].fail(objection->why);
}

void declare_fault(Keys& keys, Fault& fault, const Scenario& scenario) {
  if (fault.kind == nullptr) fault.kind = fault_kinds().data();
  keys.add("kind", fault.kind, type::row_of(fault_kinds(), "fault kind"), "What goes wrong").required();
  declare_target(keys, fault.target, scenario.cluster);
  keys.add("at", fault.at, type::time(),
           "When it begins. All kinds but init_hang need this or one of the next two")
      .by_default(" ")
      .then([&](const Field& field) {
        if (fault.at >= scenario.duration)
          field.fail(
              fmt::format("the fault begins at {}, but the run ends at {}; begin earlier or raise the duration",
                          to_string(fault.at), to_string(scenario.duration)));
      });
  keys.add("step", fault.step, type::maybe(type::count(0, 1 << 30)),
           "In place of `at`: it begins once the job has done this many steps")
      .by_default(" ");
  keys.add("during", fault.during, type::maybe(type::choice<Activity>()),
           "It waits from then on until the job is in one of these")
      .by_default(" ");
  keys.add("for", fault.lasts, type::maybe(type::time(1us)),
           "It ends after this long, and the job goes on from where it was")
      .by_default("for ever");
  keys.add("ramp", fault.ramp, type::maybe(type::time(1ms)),
           "A slow fault grows evenly to its strength in this time")
      .by_default("at once");
  keys.add("duty", fault.duty, type::maybe(type::percentage(1)),
           "A slow fault comes and goes at random, in spells of 10 s, and is there for this share of them")
      .by_default("always");
  declare_fault_settings(keys, fault, scenario.cluster);
  keys.finally([&](const Field& field) { check_fault(field, fault); });
}

}  // namespace

ValueType<Fault> fault_type(const Scenario& scenario) {
  ValueType<Fault> fault =
      type::map_of<Fault>([&](Keys& keys, Fault& each) { declare_fault(keys, each, scenario); });
  // Two kinds may each have a setting of one name, so the kind must be known before the keys are declared.
  fault.read = [&scenario](const Field& field) {
    Fault read{.kind = field["kind"] ? type::row_of(fault_kinds(), "fault kind").read(field["kind"]) : nullptr};
    Keys keys;
    declare_fault(keys, read, scenario);
    if (!field) field.fail("a fault needs a kind, a target and a time");
    keys.read(field);
    return read;
  };
  fault.form = [&scenario, first = fault.form] {
    Form form = first();
    std::set<std::string> helps;
    for (const KeyForm& key : form.keys) helps.emplace(key.help);
    for (const FaultKind& kind : fault_kinds()) {
      Fault example{.kind = &kind};
      Keys keys;
      declare_fault(keys, example, scenario);
      for (const KeyForm& key : keys.form().keys) {
        if (!helps.emplace(key.help).second) continue;
        KeyForm& shared = *std::ranges::find(form.keys, key.name, &KeyForm::name);
        shared.form = type::any_of({shared.form, key.form});
        shared.help += fmt::format(". For {}: {}", kind.name, key.help);
      }
    }
    return form;
  };
  return fault;
}

}  // namespace faultline
