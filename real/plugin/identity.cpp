#include "faultline/real/plugin/identity.hpp"

#include "faultline/real/wire/address.hpp"

namespace faultline::plugin {

int local_rank() {
  return real::environment_number({"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}).value_or(0);
}

Identity identity_from_launcher(int member, int size) {
  using real::environment_number;
  const int launched =
      environment_number({"FAULTLINE_WORLD_SIZE", "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"})
          .value_or(size);
  // With fewer tasks than members, each task has spawned several ranks, which all inherit its number.
  if (launched < size) return {member, size, member % (size / std::max(launched, 1))};
  return {environment_number({"FAULTLINE_RANK", "RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}).value_or(member),
          launched, local_rank()};
}

}  // namespace faultline::plugin
