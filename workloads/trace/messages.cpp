#include "faultline/workloads/trace/messages.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"

namespace faultline::trace {
namespace {

[[noreturn]] void refuse(const Profile& profile, std::string_view lack) {
  throw InputError(
      fmt::format("the trace of rank {} does not say {}; profile with PyTorch 2.4 or later and "
                  "record_shapes=True, or record the "
                  "job with 'faultline attach --record --out DIR'",
                  profile.rank, lack));
}

/// "nccl:_all_gather_base" and "AllGather" are spelled alike here.
std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
  return letters;
}

/// Gather, scatter and reduce have no kind of their own, and pass for their nearest kin.
std::optional<Op> op_named(std::string_view letters) {
  constexpr std::array<std::pair<std::string_view, Op>, 11> kOps{{{"allreduce", Op::kAllReduce},
                                                                  {"gather", Op::kAllGather},
                                                                  {"reduce", Op::kReduceScatter},
                                                                  {"broadcast", Op::kBroadcast},
                                                                  {"scatter", Op::kBroadcast},
                                                                  {"alltoall", Op::kAllToAll},
                                                                  {"barrier", Op::kBarrier},
                                                                  {"send", Op::kSendRecv},
                                                                  {"recv", Op::kSendRecv},
                                                                  {"batchop", Op::kSendRecv},
                                                                  {"coalesced", Op::kSendRecv}}};
  for (const auto& [part, op] : kOps) {
    if (letters.find(part) != std::string_view::npos) return op;
  }
  return std::nullopt;
}

DataType type_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, DataType>, 10> kTypes{{{"bfloat16", DataType::kBfloat16},
                                                                          {"half", DataType::kFloat16},
                                                                          {"float8", DataType::kUint8},
                                                                          {"double", DataType::kFloat64},
                                                                          {"long", DataType::kInt64},
                                                                          {"byte", DataType::kUint8},
                                                                          {"char", DataType::kUint8},
                                                                          {"bool", DataType::kUint8},
                                                                          {"short", DataType::kFloat16},
                                                                          {"int", DataType::kInt32}}};
  const std::string lower = lower_case(name);
  for (const auto& [part, type] : kTypes) {
    if (lower.find(part) != std::string::npos) return type;
  }
  return DataType::kFloat32;
}

}  // namespace

void MessageReader::add_descriptions(Profile::Message& transfer, double launched_at) const {
  // They nest only a few deep.
  constexpr int kDeepest = 4;
  auto around = std::ranges::upper_bound(profile_.descriptions, launched_at, {},
                                         [](const auto& each) { return each.span.start; });
  for (int depth = 0; depth < kDeepest && around != profile_.descriptions.begin(); ++depth) {
    const Profile::Message& more = *--around;
    if (more.span.end < launched_at) continue;
    if (transfer.collective.empty()) transfer.collective = more.collective.empty() ? more.name : more.collective;
    for (const auto text :
         {&Profile::Message::group, &Profile::Message::label, &Profile::Message::ranks, &Profile::Message::type}) {
      if ((transfer.*text).empty()) transfer.*text = more.*text;
    }
    for (const auto number :
         {&Profile::Message::elements_in, &Profile::Message::elements_out, &Profile::Message::group_size,
          &Profile::Message::first_rank, &Profile::Message::stride, &Profile::Message::peer})
      transfer.*number = transfer.*number > 0 ? transfer.*number : std::max(transfer.*number, more.*number);
  }
}

std::vector<Profile::Message> MessageReader::parts_of(const Profile::Message& transfer, double last_launch,
                                                      double launch) const {
  std::vector<Profile::Message> parts;
  for (auto each = std::ranges::upper_bound(profile_.descriptions, last_launch, {},
                                            [](const auto& message) { return message.span.start; });
       each != profile_.descriptions.end() && each->span.end < launch; ++each) {
    if (each->peer >= 0) parts.emplace_back(*each).span = transfer.span;
  }
  if (parts.empty()) parts.push_back(transfer);
  return parts;
}

const Ranks& MessageReader::members_of(const Profile::Message& message) {
  Ranks& members = groups_[message.group];
  if (members.empty()) members = sorted_set(numbers_in(message.ranks, profile_.world_size));
  // The profiler shortens a long list.
  const double size = std::min<double>(message.group_size, profile_.world_size);
  if (static_cast<double>(members.size()) < size && message.stride > 0 && message.first_rank >= 0) {
    members.resize(static_cast<std::size_t>(size));
    for (std::size_t i = 0; i < members.size(); ++i)
      members[i] = static_cast<Rank>(
          std::min<double>(message.first_rank + static_cast<double>(i) * message.stride, profile_.world_size));
  }
  if (members.empty()) {
    if (profile_.groups.size() > 1 || (size > 0 && size < profile_.world_size))
      refuse(profile_, "in which group each call is");
    if (profile_.groups.empty() && size == 0)
      assumptions_.insert(
          "the trace names no process groups, so every call is taken to be among all ranks; PyTorch 2.4 and later "
          "name them");
    members = all_ranks(profile_.world_size);
  }
  if (members.back() >= profile_.world_size || !contains(members, profile_.rank))
    throw InputError(fmt::format("the trace of rank {} of {} has a call among {}; these cannot be of one job",
                                 profile_.rank, profile_.world_size, describe_ranks(members)));
  return members;
}

std::optional<RankStep::TimedCall> MessageReader::call_of(Profile::Message transfer, double launched_at) {
  add_descriptions(transfer, launched_at);
  const std::string letters = letters_of(transfer.collective.empty() ? transfer.name : transfer.collective);
  const std::optional<Op> op = op_named(letters);
  if (!op) refuse(profile_, fmt::format("what kind of call '{}' is", letters));
  const Ranks& members = members_of(transfer);
  if (members.size() < 2) return std::nullopt;

  Signature signature = kBarrier;
  if (op != Op::kBarrier) {
    double elements = std::max(transfer.elements_in, transfer.elements_out);
    if (elements < 0) refuse(profile_, "how large its calls are");
    if (op == Op::kAllGather && transfer.elements_out < 0) elements *= static_cast<double>(members.size());
    const DataType type = type_named(transfer.type);
    signature = {*op, type, {static_cast<std::uint64_t>(std::clamp(elements, 1.0, 0x1p40)) * width_of(type)}};
  }
  TracedGroup group{transfer.group, transfer.label == "default_pg" || transfer.label.empty() ? "" : transfer.label,
                    members};
  if (op == Op::kSendRecv) {
    if (letters.find("send") == std::string::npos && letters.find("recv") == std::string::npos)
      throw InputError(fmt::format(
          "the trace of rank {} has batches of sends and receives, and does not name their peers; profile with "
          "record_shapes=True, or with single isend and irecv calls",
          profile_.rank));
    // The profiler gives a global rank, and our recordings a place in the group.
    auto peer = static_cast<Rank>(std::min<double>(transfer.peer, profile_.world_size));
    if (profile_.is_recorded) peer = peer >= 0 && peer < std::ssize(members) ? members[peer] : kNoRank;
    if (peer == profile_.rank || !contains(members, peer)) refuse(profile_, "with whom each send and receive is");
    group.ranks = sorted_set({profile_.rank, peer});
    group.sender = letters.find("send") != std::string::npos ? profile_.rank : peer;
  }
  return RankStep::TimedCall{table_.number_of(group), signature, transfer.span.start, transfer.span.end};
}

}  // namespace faultline::trace
