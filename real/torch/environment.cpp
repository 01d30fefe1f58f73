#include "faultline/real/torch/environment.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/installation.hpp"
#include "faultline/core/telemetry/flight_dump.hpp"
#include "faultline/real/launcher.hpp"

namespace faultline::real {
namespace {

std::string installed(std::string_view name) {
  const std::filesystem::path path = installed_path(name);
  if (!std::filesystem::exists(path))
    throw BackendError("the probe's " + path.string() +
                       " is missing; install the whole of faultline, not only the program");
  return path;
}

std::string absolute_or_empty(const std::filesystem::path& folder, std::string_view name) {
  return folder.empty() ? "" : std::filesystem::absolute(folder / name).string();
}

}  // namespace

Variables probe_variables(const ProbeSetup& setup) {
  const std::optional<std::string> own_path = environment("PYTHONPATH");
  // Empty values override what an outer run may have left.
  Variables variables{{"PYTHONPATH", installed("python") + (own_path ? ':' + *own_path : "")},
                      {"FAULTLINE_PROBE", installed("libnccl-profiler-faultline.so")},
                      {"FAULTLINE_ADDRESS", to_string(setup.analyzer)},
                      {"FAULTLINE_TOKEN", setup.token},
                      {"FAULTLINE_FAULT_DRIVER", setup.fault_driver ? to_string(*setup.fault_driver) : ""},
                      {"FAULTLINE_FAULT_TOKEN", setup.fault_token},
                      {"FAULTLINE_INJECTS", setup.injects ? "1" : ""},
                      {"FAULTLINE_DUMP_PREFIX", absolute_or_empty(setup.flight_folder, kFlightDumpPrefix)},
                      {"FAULTLINE_CALLS_PREFIX", absolute_or_empty(setup.calls_folder, "rank-")},
                      {"FAULTLINE_LOG_PREFIX", absolute_or_empty(setup.log_folder, "rank-")}};
  // Otherwise an injected mismatch can block while it connects, before the plugin hears of the call.
  if (setup.injects) variables["NCCL_RUNTIME_CONNECT"] = environment("NCCL_RUNTIME_CONNECT").value_or("0");
  if (setup.watches_writes) {
    const std::optional<std::string> preloaded = environment("LD_PRELOAD");
    variables["LD_PRELOAD"] = (preloaded ? *preloaded + ':' : "") + installed("libfaultline-writes.so");
  }
  if (setup.ends_on_hang) variables["FAULTLINE_END_ON_HANG"] = "1";
  variables["FAULTLINE_ATTACH"] = "attach-" + random_token().substr(0, 8);
  if (setup.period) variables["FAULTLINE_PERIOD"] = faultline::to_string(*setup.period);
  if (!setup.flight_folder.empty() && !environment("TORCH_NCCL_TRACE_BUFFER_SIZE"))
    variables["TORCH_FR_BUFFER_SIZE"] = environment("TORCH_FR_BUFFER_SIZE").value_or("2000");
  return variables;
}

Variables torchrun_variables(Rank rank, int world_size, int store_port) {
  Variables variables{{"MASTER_ADDR", "127.0.0.1"},
                      {"MASTER_PORT", std::to_string(store_port)},
                      {"GROUP_RANK", "0"},
                      {"GROUP_WORLD_SIZE", "1"},
                      {"ROLE_NAME", "default"},
                      {"TORCHELASTIC_RUN_ID", "faultline"},
                      {"TORCHELASTIC_RESTART_COUNT", "0"},
                      {"TORCHELASTIC_MAX_RESTARTS", "0"},
                      {"TORCHELASTIC_USE_AGENT_STORE", "False"},
                      {"PYTHONUNBUFFERED", "1"},
                      {"OMP_NUM_THREADS", environment("OMP_NUM_THREADS").value_or("1")},
                      {"GLOO_SOCKET_IFNAME", environment("GLOO_SOCKET_IFNAME").value_or("lo")}};
  for (const char* name : {"RANK", "LOCAL_RANK", "ROLE_RANK"}) variables[name] = std::to_string(rank);
  for (const char* name : {"WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"})
    variables[name] = std::to_string(world_size);
  return variables;
}

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket_, generic, size) != 0 || getsockname(socket_, generic, &size) != 0)
    throw BackendError("cannot find a free port: " + std::generic_category().message(errno));
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { close(socket_); }

}  // namespace faultline::real
