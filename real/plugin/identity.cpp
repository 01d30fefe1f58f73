#include "faultline/real/plugin/identity.hpp"

#include <fstream>

#include <unistd.h>

#include "faultline/real/wire/address.hpp"

namespace faultline::plugin {
namespace {

using real::environment;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// A pod is not told its job's name, but operators name the first pod after it, as in llama-master-0.
std::string job_in_kubernetes(std::string master) {
  if (std::isdigit(static_cast<unsigned char>(master[0])) == 0)
    master.erase(std::min(master.find('.'), master.size()));
  for (const std::string_view ending : {"-master-0", "-worker-0", "-0"}) {
    if (master.ends_with(ending)) master.resize(master.size() - ending.size());
  }
  std::string space = "kubernetes";
  std::ifstream("/var/run/secrets/kubernetes.io/serviceaccount/namespace") >> space;
  return space + '/' + master;
}

std::string name_of_job() {
  if (const auto given = environment("FAULTLINE_JOB")) return *given;
  if (const auto id = environment("SLURM_JOB_ID")) return "slurm-" + *id;
  if (const auto lighthouse = environment("TORCHFT_LIGHTHOUSE"))
    return "torchft-" + lighthouse->substr(lighthouse->rfind('/') + 1);
  std::optional<std::string> master = environment("MASTER_ADDR");
  if (master == "localhost" || (master && master->starts_with("127."))) master = host_name();
  if (master && environment("KUBERNETES_SERVICE_HOST")) return job_in_kubernetes(*master);
  if (const auto id = environment("TORCHELASTIC_RUN_ID"); id && id != "none") return "torchrun-" + *id;
  if (const auto id = environment("PMIX_NAMESPACE")) return "mpi-" + *id;
  if (master) return *master + ':' + environment("MASTER_PORT").value_or("");
  return environment("FAULTLINE_ATTACH").value_or("");
}

}  // namespace

real::JobName job_from_launcher() {
  const std::string slurm_job = environment("SLURM_JOB_ID").value_or("");
  // Under torchft, each replica has a launcher of its own.
  const std::string launch = environment("TORCHFT_LIGHTHOUSE")
                                 .value_or(slurm_job + ' ' + environment("TORCHELASTIC_RUN_ID").value_or("") +
                                           ' ' + environment("MASTER_PORT").value_or(""));
  return {name_of_job(), slurm_job, std::hash<std::string>{}(launch), environment("FAULTLINE_END_ON_HANG") == "1"};
}

std::string node_name() {
  return environment("FAULTLINE_HOST").value_or(environment("SLURMD_NODENAME").value_or(host_name()));
}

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
