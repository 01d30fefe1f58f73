#include "faultline/real/launcher.hpp"

#include <random>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/random.hpp"
#include "faultline/core/units.hpp"

namespace faultline::real {
namespace {

struct Launcher {
  const char* name;
  const char* rank;
  const char* size;
  const char* local_size;
  std::array<const char*, 2> job;
};

// Innermost first: torchrun is often started by srun, and mpirun inside a Slurm job.
constexpr std::array<Launcher, 4> kLaunchers{{
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {"mpirun",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {"PMI_JOBID", "PMI_KVSNAME"}},
}};

/// The first of "gpu[03-07,09]-ib,cpu1".
std::string first_host(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    const std::size_t close = list.find(']');
    if (list.front() == '[' && close != std::string_view::npos) {
      host += list.substr(1, list.find_first_of("-,]") - 1);
      list.remove_prefix(close);
    } else {
      host += list.front();
    }
    list.remove_prefix(1);
  }
  return host;
}

Address coordinator_of(const Launcher& launcher, const std::string& job, const Environment& variable) {
  if (const auto given = variable("FAULTLINE_COORDINATOR")) return parse_address(*given);
  // Below the ports that Linux hands out by itself, and below torchrun's own.
  std::uint64_t hash = 0;
  for (const char c : job) hash = hash_of(hash, c);
  const int port = 20000 + static_cast<int>(hash % 9000);
  if (variable(launcher.local_size) == variable(launcher.size)) return {.port = port};
  if (const auto host = variable("MASTER_ADDR")) return {*host, port};
  for (const char* name : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"}) {
    if (const auto list = variable(name)) return {first_host(*list), port};
  }
  throw InputError(fmt::format("{} does not tell where rank 0 runs; set MASTER_ADDR to that machine on all ranks",
                               launcher.name));
}

}  // namespace

std::string random_token() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", device(), device(), device(), device());
}

std::optional<Launched> launched(const Environment& variable) {
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<std::string> rank = variable(launcher.rank);
    const std::optional<std::string> size = variable(launcher.size);
    if (!rank || !size) continue;
    const double ranks = parse_number(*size);
    if (ranks > 1e6 || parse_number(*rank) >= ranks)
      throw InputError(fmt::format("{} and {} do not fit together", launcher.rank, launcher.size));
    if (ranks < 2) continue;
    std::string job = launcher.name;
    for (const char* name : launcher.job) job += ' ' + variable(name).value_or("");
    return Launched{launcher.name, static_cast<Rank>(parse_number(*rank)), static_cast<int>(ranks),
                    coordinator_of(launcher, job, variable), job + variable("FAULTLINE_TOKEN").value_or("")};
  }
  return std::nullopt;
}

}  // namespace faultline::real
