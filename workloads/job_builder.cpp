// Builds a Job in three passes: a program for each role, a communicator for each group that a program calls on,
// and each rank's binding to those. Unused slots are then squeezed out, since backends keep state for each.
#include "faultline/workloads/job_builder.hpp"

#include <cmath>
#include <map>

#include "faultline/core/error.hpp"
#include "faultline/workloads/program_builder.hpp"
#include "faultline/workloads/resharding.hpp"
#include "faultline/workloads/spelled_out_step.hpp"
#include "faultline/workloads/transformer.hpp"

namespace faultline {
namespace {

/// Null for a compute.
int* slot_in(Instruction& instruction) {
  if (auto* stretch = std::get_if<Stretch>(&instruction)) return &stretch->collective.slot;
  if (auto* collective = std::get_if<Collective>(&instruction)) return &collective->slot;
  if (auto* exchange = std::get_if<Exchange>(&instruction)) return &exchange->slot;
  auto* wait = std::get_if<Wait>(&instruction);
  return wait != nullptr ? &wait->slot : nullptr;
}

class JobBuilder {
 public:
  JobBuilder(const Workload& workload, const Survivors& survivors, const Roles& roles, Job& job)
      : workload_(workload), layout_(workload.layout), survivors_(survivors), roles_(roles), job_(job) {}

  void build() {
    ensure(layout_.ranks() == job_.cluster.ranks(), "the layout fills the cluster");
    if (!workload_.training) step_ = spell_out(workload_, survivors_);
    if (workload_.training && !job_.cluster.nic.is_calibrated()) leave_network_untuned(*workload_.training);
    job_.uneven_sizes = step_.uneven_sizes;
    write_programs();
    number_slots();
    for (const auto& [slot, use] : slots_) {
      if (const std::optional<Group> group = group_in(slot); group && use.has_calls)
        add_named_communicators(slot, *group);
    }
    add_listed_communicators();
    settle_roles();
  }

 private:
  struct SlotUse {
    int number = 0;  ///< in the finished job
    bool has_calls = false;
  };

  /// A fabric that nobody has tuned for the job falls further below its line rate the more nodes there are.
  void leave_network_untuned(const Training& training) {
    const Framework& framework = training.framework;
    // No run that was fitted shows a further loss beyond this.
    constexpr int kMostNodes = 32;
    Nic& nic = job_.cluster.nic;
    const double lost = to_seconds(framework.fabric_time) / 1e9 *
                        std::log2(std::min(job_.cluster.nodes(), kMostNodes)) * nic.bandwidth.bytes_per_second *
                        nic.per_node;
    nic.efficiency /= 1 + lost;
    nic.send_efficiency /= 1 + lost;
    job_.latencies.emplace(name_of(Group::kTp), framework.tp_latency);
    const int zero = Stage{training, layout_, roles_.roles.front()}.zero();
    if (framework.overlaps_zero || zero == 0 || zero == 3) return;
    for (const Group group : {Group::kDp, Group::kDpCp, Group::kDpShard, Group::kExpertDp})
      job_.latencies.emplace(name_of(group), framework.zero_latency);
  }

  Program transformer_step(const Role& role, const Training& training) const {
    const auto group_of = [&](Group group) { return layout_.group_of(role.first_rank, group); };
    const auto seconds = [&](const Ranks& ranks, const Signature& signature) {
      return Communicator(job_.cluster, ranks, job_.communicator_settings).cost(signature).seconds();
    };
    const auto healthy_time = [&](Group group, const Signature& signature) {
      return from_seconds(job_.communicator_among(group_of(group), name_of(group)).cost(signature).seconds());
    };
    // Where a scenario draws each GPU's speed, the slowest shows by itself.
    const double spread = std::max(training.framework.straggling - workload_.noise.gpu_spread, 0.0);
    const Ranks experts = group_of(Group::kEp);
    StageHardware hardware{job_.cluster.pools[role.pool].gpu, healthy_time,
                           1 + spread * std::sqrt(2 * std::log(layout_.ranks())), job_.cluster.nodes(),
                           topology_of(job_.cluster, experts).domains};
    const Ranks near = those_of(experts, [&](Rank rank) {
      return job_.cluster.domain_of(rank) == job_.cluster.domain_of(role.first_rank);
    });
    if (hardware.expert_domains > 1 && near.size() > 1) {
      constexpr Signature kLarge{Op::kAllToAll, DataType::kUint8, Bytes{256 << 20}};
      hardware.forwarding_time = seconds(near, kLarge) / seconds(experts, kLarge);
    }
    return transformer_program({training, layout_, role}, hardware);
  }

  void write_programs() {
    std::map<std::pair<int, int>, int> numbers;
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      const int spelled_out = step_.program_by_rank.empty() ? 0 : step_.program_by_rank[rank];
      const auto [known, is_new] =
          numbers.try_emplace({roles_.by_rank[rank], spelled_out}, static_cast<int>(numbers.size()));
      job_.ranks.push_back({.program = known->second, .replica = layout_.replica_of(rank)});
      if (!is_new) continue;
      const Role& role = roles_.roles[roles_.by_rank[rank]];
      Program program =
          workload_.training ? transformer_step(role, *workload_.training) : step_.programs[spelled_out];
      if (!survivors_.losses().gpus.empty()) program = with_nonuniform_tp(program, role, layout_.tp);
      if (workload_.process_groups == ProcessGroups::kLegacy) program = with_legacy_groups(program);
      mark_races(program);
      job_.programs.push_back(std::move(program));
    }
  }

  std::vector<int> slots_of_listed_group(int number) const {
    const int first = slot_of_listed_group(number);
    if (workload_.process_groups == ProcessGroups::kLegacy) return {first, second_slot_of(first)};
    return {first};
  }

  void number_slots() {
    for (Program& program : job_.programs) {
      for (Instruction& instruction : program) {
        if (const int* slot = slot_in(instruction)) slots_[*slot].has_calls |= call_in(instruction).has_value();
      }
    }
    // The small model that real backends train makes calls of its own.
    for (const Group group : {Group::kWorld, Group::kTp, Group::kDp}) {
      if (workload_.train_steps > 0) slots_[slot_of(group)].has_calls = true;
    }
    // A rank has slots for all of its listed groups, though sends and receives may leave it out.
    std::vector<int> groups_so_far(layout_.ranks());
    for (const Ranks& members : step_.listed_groups) {
      for (const Rank rank : members) {
        for (const int slot : slots_of_listed_group(groups_so_far[rank]++)) slots_.try_emplace(slot);
      }
    }
    for (auto& [slot, use] : slots_) use.number = job_.slots++;
    for (Program& program : job_.programs) {
      for (Instruction& instruction : program) {
        if (int* slot = slot_in(instruction)) *slot = slots_.at(*slot).number;
      }
    }
    job_.communicators_in_slots.assign(static_cast<std::size_t>(layout_.ranks()) * job_.slots, Job::kNone);
  }

  int& communicator_in(Rank rank, int slot) {
    return job_.communicators_in_slots[static_cast<std::size_t>(rank) * job_.slots + slots_.at(slot).number];
  }

  int add_communicator(std::string_view name, int slot, const Ranks& members) {
    const auto in_first_replica = [&](Rank rank) {
      return layout_.replica_of(rank) == layout_.replica_of(members.front());
    };
    job_.communicators.push_back({std::string(name) + (first_slot_of(slot) == slot ? "" : " p2p"), members,
                                  std::ranges::all_of(members, in_first_replica)});
    return static_cast<int>(job_.communicators.size()) - 1;
  }

  void add_named_communicators(int slot, Group group) {
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      if (communicator_in(rank, slot) != Job::kNone) continue;
      const Ranks members = survivors_.group_of(rank, group);
      if (members.size() < 2) continue;
      const int id = add_communicator(name_of(group), slot, members);
      for (const Rank member : members) communicator_in(member, slot) = id;
    }
  }

  void add_listed_communicators() {
    std::vector<int> groups_so_far(layout_.ranks());
    for (const Ranks& members : step_.listed_groups) {
      const std::vector<int> kinds = slots_of_listed_group(0);
      for (std::size_t kind = 0; kind < kinds.size() && members.size() > 1; ++kind) {
        const int id = add_communicator("listed", kinds[kind], members);
        for (const Rank rank : members)
          communicator_in(rank, slots_of_listed_group(groups_so_far[rank])[kind]) = id;
      }
      for (const Rank rank : members) ++groups_so_far[rank];
    }
  }

  /// Ranks with one program make different calls if they are in different kinds of group.
  void settle_roles() {
    std::map<std::pair<int, std::vector<bool>>, int> roles;
    std::vector<bool> is_in(job_.slots + 1);
    for (Rank rank = 0; rank < layout_.ranks(); ++rank) {
      Job::Binding& binding = job_.ranks[rank];
      for (int slot = 0; slot < job_.slots; ++slot) is_in[slot] = job_.communicator_of(rank, slot) != Job::kNone;
      is_in.back() = survivors_.has(rank);
      binding.role = roles.try_emplace({binding.program, is_in}, static_cast<int>(roles.size())).first->second;
      if (!survivors_.has(rank)) binding.program = Job::kNone;
    }
  }

  const Workload& workload_;
  const Layout& layout_;
  const Survivors& survivors_;
  const Roles& roles_;
  Job& job_;
  SpelledOutStep step_;
  std::map<int, SlotUse> slots_;
};

}  // namespace

void fill_in_job(const Workload& workload, const Survivors& survivors, const Roles& roles, Job& job) {
  JobBuilder(workload, survivors, roles, job).build();
}

}  // namespace faultline
