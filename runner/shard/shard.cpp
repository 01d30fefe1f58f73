#include "faultline/runner/shard/shard.hpp"

#include <charconv>

#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/names.hpp"
#include "faultline/core/units.hpp"
#include "faultline/real/wire/address.hpp"

namespace faultline {
namespace {

std::string from_environment() {
  const auto number = [](const char* name, const char* fallback) {
    return parse_number(real::environment(name).value_or(fallback));
  };
  if (real::environment("SLURM_ARRAY_TASK_ID")) {
    return fmt::format("{}/{}",
                       (number("SLURM_ARRAY_TASK_ID", "0") - number("SLURM_ARRAY_TASK_MIN", "0")) /
                           number("SLURM_ARRAY_TASK_STEP", "1"),
                       number("SLURM_ARRAY_TASK_COUNT", "0"));
  }
  for (const auto& [rank, size] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), std::pair("PMI_RANK", "PMI_SIZE"),
        std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")}) {
    if (real::environment(rank) && real::environment(size))
      return fmt::format("{}/{}", number(rank, "0"), number(size, "0"));
  }
  throw InputError("--shard auto: this is no task of a Slurm job array, of srun or of mpirun; write I/N");
}

}  // namespace

Shard parse_shard(const std::string& text) {
  const std::string pair = same_name(text, "auto") ? from_environment() : text;
  const char* const end = pair.data() + pair.size();
  Shard shard{.count = 0};
  const auto [slash, error] = std::from_chars(pair.data(), end, shard.index);
  const bool is_pair =
      error == std::errc{} && *slash == '/' && std::from_chars(slash + 1, end, shard.count).ptr == end;
  if (!is_pair || shard.count == 0 || shard.index > shard.count)
    throw InputError(fmt::format("--shard {}: write I/N, with I from 0 to N - 1 or from 1 to N", pair));
  shard.index %= shard.count;
  return shard;
}

}  // namespace faultline
