#include "faultline/workloads/program_builder.hpp"

#include "faultline/core/error.hpp"

namespace faultline {
namespace {

constexpr std::size_t kMostInstructions = 2'000'000;

bool same_pace(const Compute& a, const Compute& b) {
  return a.pass == b.pass && a.micro_batch == b.micro_batch && a.experts == b.experts;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Layout& layout) {
  for (std::size_t group = 0; group < is_alone_.size(); ++group)
    is_alone_[group] = layout.size_of(static_cast<Group>(group)) == 1;
}

bool ProgramBuilder::is_alone_in(int slot) const {
  const std::optional<Group> group = group_in(slot);
  return group && is_alone_.at(static_cast<std::size_t>(*group));
}

void ProgramBuilder::append(const Instruction& instruction) {
  if (program_.size() == kMostInstructions) {
    throw InputError("one step has more than 2,000,000 ops on a rank; use fewer micro-batches or layers");
  }
  program_.push_back(instruction);
}

void ProgramBuilder::add(const Compute& compute) {
  if (compute.time == 0s) return;
  auto* last = program_.empty() ? nullptr : std::get_if<Compute>(&program_.back());
  if (last != nullptr && same_pace(*last, compute)) {
    last->time += compute.time;
  } else {
    append(compute);
  }
}

void ProgramBuilder::add(const Collective& collective) {
  if (is_alone_in(collective.slot)) return;
  if (collective.async || program_.empty() || !std::holds_alternative<Compute>(program_.back())) {
    append(collective);
    return;
  }
  const auto compute = std::get<Compute>(program_.back());
  program_.pop_back();
  auto* last = program_.empty() ? nullptr : std::get_if<Stretch>(&program_.back());
  if (last != nullptr && same_pace(last->compute, compute) && last->compute.time == compute.time &&
      last->collective == collective) {
    ++last->count;
  } else {
    append(Stretch{1, compute, collective});
  }
}

void ProgramBuilder::add(const Exchange& exchange) {
  const bool has_peer = exchange.send_offset != 0 || exchange.receive_offset != 0;
  if (has_peer && !is_alone_in(exchange.slot)) append(exchange);
}

void ProgramBuilder::add(const Wait& wait) {
  if (!is_alone_in(wait.slot)) append(wait);
}

Program with_legacy_groups(const Program& program) {
  Program legacy;
  for (const Instruction& instruction : program) {
    const auto* exchange = std::get_if<Exchange>(&instruction);
    if (exchange == nullptr) {
      legacy.push_back(instruction);
      continue;
    }
    // A collective that can race with this call must stand by itself.
    auto* before = legacy.empty() ? nullptr : std::get_if<Stretch>(&legacy.back());
    if (before != nullptr && before->collective.slot == exchange->slot) {
      const Stretch last = *before;
      if (--before->count == 0) legacy.pop_back();
      legacy.insert(legacy.end(), {last.compute, last.collective});
    }
    legacy.emplace_back(Exchange{second_slot_of(exchange->slot), exchange->signature, exchange->send_offset,
                                 exchange->receive_offset});
  }
  return legacy;
}

void mark_races(Program& program) {
  const auto lone_call = [&](std::size_t at) {
    return std::holds_alternative<Stretch>(program[at]) ? std::nullopt : call_in(program[at]);
  };
  for (std::size_t index = 0; index + 1 < program.size(); ++index) {
    const std::optional<Collective> first = lone_call(index);
    const std::optional<Collective> second = lone_call(index + 1);
    if (!first || !second || first->slot == second->slot ||
        first_slot_of(first->slot) != first_slot_of(second->slot))
      continue;
    if (auto* collective = std::get_if<Collective>(&program[index])) collective->races_with_next = true;
    if (auto* exchange = std::get_if<Exchange>(&program[index])) exchange->races_with_next = true;
  }
}

}  // namespace faultline
