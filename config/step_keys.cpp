#include <fmt/core.h>

#include "faultline/config/sections.hpp"

namespace faultline {
namespace {

using EntryKind = StepEntry::Kind;

constexpr int kMostOpsInAStep = 1'000'000;

/// The ops that a user names: compute, each of `Op`, and the two halves of a send_recv.
void declare_op_name(Keys& keys, StepEntry& entry) {
  constexpr auto kCalls = names_of(Op{});
  std::vector<std::string_view> names{"compute"};
  names.insert(names.end(), kCalls.begin(), kCalls.end());
  names.insert(names.end(), {"send", "recv"});
  std::vector<std::pair<EntryKind, Op>> meanings{{EntryKind::kCompute, Op::kBarrier}};
  for (std::size_t op = 0; op < kCalls.size(); ++op) meanings.emplace_back(EntryKind::kCall, static_cast<Op>(op));
  meanings.insert(meanings.end(), {{EntryKind::kSend, Op::kSendRecv}, {EntryKind::kReceive, Op::kSendRecv}});

  std::size_t& index = keys.local<std::size_t>(
      std::ranges::find(meanings, std::pair(entry.kind, entry.signature.op)) - meanings.begin());
  keys.add("op", index, type::index_among(names, "op"),
           "A send_recv sends to the group's next rank and receives from the previous one. A broadcast starts at "
           "the first")
      .required()
      .then([&, meanings](const Field&) { std::tie(entry.kind, entry.signature.op) = meanings[index]; });
}

ValueType<std::pair<Group, Ranks>> group_type(const Cluster& cluster) {
  const ValueType<Group> named = type::choice<Group>();
  const ValueType<Ranks> listed = type::ranks(cluster);
  const auto read = [=](const Field& field) {
    const bool is_named = !field.is_list() && std::isdigit(static_cast<unsigned char>(field.text()[0])) == 0;
    if (is_named) return std::pair(named.read(field), Ranks{});
    if (listed.read(field).empty()) field.fail("the list is empty; name the group's ranks");
    return std::pair(Group::kWorld, listed.read(field));
  };
  return {read,
          [=](const auto& group) {
            return group.second.empty() ? named.write(group.first) : listed.write(group.second);
          },
          [=] {
            return type::any_of({named.form(), listed.form()});
          }};
}

ValueType<StepEntry::Peer> peer_type(const Cluster& cluster) {
  const auto read = [&cluster](const Field& field) -> StepEntry::Peer {
    if (field.is("next") || field.is("previous")) return {.offset = field.is("next") ? 1 : -1};
    if (std::isalpha(static_cast<unsigned char>(field.text()[0])) != 0) field.fail("use one of: next, previous");
    const Ranks ranks = type::ranks(cluster).read(field);
    if (ranks.size() != 1) field.fail("name one rank, or next or previous");
    return {ranks.front()};
  };
  const auto write = [](const StepEntry::Peer& peer) {
    return peer.rank != kNoRank ? Json(peer.rank) : Json(peer.offset > 0 ? "next" : "previous");
  };
  return {
      read, write, [] {
        return type::any_of({type::count(0, kMostRanks).form(), type::choice_of(name_list("next", "previous"))});
      }};
}

void declare_restriction(Keys& keys, StepEntry& entry, const Cluster& cluster) {
  keys.add("ranks", entry.ranks, type::maybe(type::ranks(cluster)), "Only these ranks make it")
      .by_default("all of the group")
      .then([&](const Field& field) {
        if (!entry.ranks) return;
        if (entry.ranks->empty()) field.fail("the list is empty; name at least one rank");
        const Ranks outside =
            those_of(*entry.ranks, [&](Rank rank) { return !contains(entry.listed_group, rank); });
        if (!entry.listed_group.empty() && !outside.empty())
          field.fail(fmt::format("the group does not have {}; list only its members", describe_ranks(outside)));
      });
}

void declare_op(Keys& keys, StepEntry& entry, const Layout& layout, const Cluster& cluster) {
  Signature& signature = entry.signature;
  const auto is_call = [&] { return entry.kind != EntryKind::kCompute; };
  const auto has_data = [&] { return signature.op != Op::kBarrier; };
  declare_op_name(keys, entry);
  keys.add("time", entry.time, type::time(1us), "How long a compute takes")
      .required()
      .only_if(std::not_fn(is_call), "only a compute has a time; a call takes what its size needs");
  auto& group = keys.local(std::pair(entry.group, entry.listed_group));
  keys.add("group", group, group_type(cluster),
           "A kind of group, of which each rank uses its own, or a list of ranks. A call in a group of one does "
           "nothing")
      .only_if(is_call, "a compute has no group; restrict it with 'ranks'")
      .then([&](const Field&) { std::tie(entry.group, entry.listed_group) = group; });
  keys.add("size", signature.size, type::size({1}),
           "As in nccl-tests: the whole gathered buffer of an all-gather or a reduce-scatter, and all that a rank "
           "sends in an all-to-all")
      .required()
      .only_if(has_data, "this op moves no data; remove its size");
  keys.add("dtype", signature.type, type::choice<DataType>(), "Of its elements")
      .by_default("`float32`, or `uint8` if the size is no multiple of 4",
                  [&] {
                    signature.type = signature.size.count % width_of(DataType::kFloat32) == 0 ? DataType::kFloat32
                                                                                              : DataType::kUint8;
                  })
      .only_if(has_data, "this op moves no data; remove its dtype");
  declare_restriction(keys, entry, cluster);
  keys.add("to", entry.peer, peer_type(cluster), "Of a send: a rank, or a neighbour in the group")
      .by_default("`next`", [&] { entry.peer.offset = 1; })
      .only_if([&] { return entry.kind == EntryKind::kSend; }, "only a send has 'to'");
  keys.add("from", entry.peer, peer_type(cluster), "The same of a recv")
      .by_default("`previous`", [&] { entry.peer.offset = -1; })
      .only_if([&] { return entry.kind == EntryKind::kReceive; }, "only a recv has 'from'");
  keys.finally([&](const Field& field) {
    if (signature.size.count % width_of(signature.type) != 0)
      field["size"].fail("this is not a whole number of elements of that dtype");
    const auto members = entry.listed_group.empty() ? layout.size_of(entry.group) : std::ssize(entry.listed_group);
    if (signature.op == Op::kAllToAll && members > kLargestAllToAll)
      field.fail(fmt::format("an all_to_all among {} ranks is above the limit of {}; use a smaller group", members,
                             kLargestAllToAll));
  });
}

void declare_repeat(Keys& keys, StepEntry& entry, const Layout& layout, const Cluster& cluster) {
  entry.kind = EntryKind::kRepeat;
  keys.add("repeat", entry.repeat, type::count(1, kMostOpsInAStep),
           "In place of an op: how often the inner step runs")
      .required();
  keys.add("step", entry.body, type::referred_to("step", step_type(layout, cluster)), "The ops that are repeated")
      .required();
  declare_restriction(keys, entry, cluster);
}

double unrolled_ops(const std::vector<StepEntry>& step) {
  double ops = 0;
  for (const StepEntry& entry : step)
    ops += entry.kind == EntryKind::kRepeat ? entry.repeat * unrolled_ops(entry.body) : 1;
  return ops;
}

}  // namespace

ValueType<std::vector<StepEntry>> step_type(const Layout& layout, const Cluster& cluster) {
  const auto op =
      type::map_of<StepEntry>([&](Keys& keys, StepEntry& entry) { declare_op(keys, entry, layout, cluster); });
  const auto repeat =
      type::map_of<StepEntry>([&](Keys& keys, StepEntry& entry) { declare_repeat(keys, entry, layout, cluster); });
  ValueType<std::vector<StepEntry>> step = type::list_of<StepEntry>(
      {[=](const Field& field) { return (field["repeat"] || field["step"] ? repeat : op).read(field); },
       [=](const StepEntry& entry) { return (entry.kind == EntryKind::kRepeat ? repeat : op).write(entry); },
       [=] {
         return type::any_of({op.form(), repeat.form()});
       }});
  step.read = [read = step.read](const Field& field) {
    std::vector<StepEntry> entries = read(field);
    if (entries.empty()) field.fail("a step needs at least one op, such as {op: compute, time: 20ms}");
    if (unrolled_ops(entries) > kMostOpsInAStep)
      field.fail("the step unrolls to more than 1,000,000 ops; repeat less");
    return entries;
  };
  return step;
}

}  // namespace faultline
