#include "faultline/real/plugin/devices.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "faultline/core/names.hpp"

namespace faultline::plugin {
namespace {

namespace fs = std::filesystem;

// From nvml.h.
constexpr unsigned kMostNvlinks = 18;
constexpr unsigned kUuidSize = 96;
constexpr int kSmClock = 1;
constexpr int kUncorrected = 1;
constexpr int kSinceDriverLoad = 0;
constexpr std::uint64_t kXidEvents = 0x8;

/// 0 if there is none.
std::uint64_t number_in(const fs::path& file) {
  std::uint64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

bool is_active(const fs::path& port) {
  constexpr std::uint64_t kActive = 4;
  return number_in(port / "state") == kActive;
}

/// NCCL too gives a GPU the NICs that share the most of its path through the PCI tree.
std::vector<fs::path> ports_nearest_to(const fs::path& device, const fs::path& adapters) {
  std::error_code absent;
  const fs::path gpu = fs::canonical(device, absent);
  if (absent) return {};
  std::vector<fs::path> nearest;
  std::ptrdiff_t most_shared = 0;
  for (const fs::path& adapter : fs::directory_iterator(adapters, absent)) {
    const fs::path nic = fs::canonical(adapter / "device", absent);
    const std::ptrdiff_t shared =
        std::distance(gpu.begin(), std::mismatch(gpu.begin(), gpu.end(), nic.begin(), nic.end()).first);
    for (const fs::path& port : fs::directory_iterator(adapter / "ports", absent)) {
      if (shared < most_shared || !is_active(port)) continue;
      if (std::exchange(most_shared, shared) < shared) nearest.clear();
      nearest.push_back(port);
    }
  }
  return nearest;
}

}  // namespace

std::string bus_id_of_current_gpu(const char* driver) {
  const Library cuda(driver);
  int device = 0;
  std::array<char, 32> id{};
  const bool is_known =
      Library::Function<int*>(cuda, "cuCtxGetDevice")(&device) &&
      Library::Function<char*, int, int>(cuda, "cuDeviceGetPCIBusId")(id.data(), id.size(), device);
  return is_known ? lower_case(id.data()) : "";
}

std::string gpu_model(const fs::path& proc) {
  std::error_code absent;
  std::string model;
  // The first line is "Model:" and its name.
  if (const fs::directory_iterator gpus(proc / "driver/nvidia/gpus", absent); gpus != fs::directory_iterator{})
    std::getline(std::ifstream(gpus->path() / "information").ignore(8, ':') >> std::ws, model);
  return model;
}

Devices::Devices(const std::string& bus_id, const char* nvml, const fs::path& sys)
    : nvml_(nvml), network_ports_(ports_nearest_to(sys / "bus/pci/devices" / bus_id, sys / "class/infiniband")) {
  earlier_outages_ = read_network_ports().down_events;
  if (!Library::Function<>(nvml_, "nvmlInit_v2")() ||
      !Library::Function<const char*, void**>(nvml_, "nvmlDeviceGetHandleByPciBusId_v2")(bus_id.c_str(), &gpu_))
    return;
  if (std::array<char, kUuidSize> uuid{};
      Library::Function<void*, char*, unsigned>(nvml_, "nvmlDeviceGetUUID")(gpu_, uuid.data(), uuid.size()))
    gpu_id_ = std::hash<std::string_view>{}(uuid.data());
  Library::Function<void*, unsigned*>(nvml_, "nvmlDeviceGetMaxPcieLinkWidth")(gpu_, &full_pcie_width_);
  for (unsigned link = 0; link < kMostNvlinks; ++link) {
    if (is_nvlink_up(link)) nvlinks_.push_back(link);
  }
  Library::Function<void*, int, unsigned*>(nvml_, "nvmlDeviceGetMaxClockInfo")(gpu_, kSmClock, &full_clock_);
  earlier_ecc_errors_ = count_ecc_errors();
  if (Library::Function<void**>(nvml_, "nvmlEventSetCreate")(&xid_events_))
    Library::Function<void*, std::uint64_t, void*>(nvml_, "nvmlDeviceRegisterEvents")(gpu_, kXidEvents,
                                                                                      xid_events_);
}

std::uint64_t Devices::count_ecc_errors() const {
  std::uint64_t count = 0;
  return get_ecc_errors_(gpu_, kUncorrected, kSinceDriverLoad, &count) ? count : 0;
}

/// What a broken GPU no longer tells stays as it was.
void Devices::read_symptoms(Symptoms& symptoms) const {
  if (unsigned clock = 0; full_clock_ > 0 && get_clock_(gpu_, kSmClock, &clock))
    symptoms.clock_percent = static_cast<int>(100 * std::min(clock, full_clock_) / full_clock_);
  if (std::uint64_t reasons = 0; get_clock_reasons_(gpu_, &reasons)) symptoms.clock_reasons = reasons;
  const std::uint64_t errors = count_ecc_errors();
  symptoms.ecc_errors = std::max(symptoms.ecc_errors, errors - std::min(errors, earlier_ecc_errors_));
  if (Event event; xid_events_ != nullptr && wait_for_event_(xid_events_, &event, 0)) symptoms.xid = event.xid;
}

bool Devices::is_nvlink_up(unsigned link) const {
  int is_enabled = 0;
  return get_nvlink_state_(gpu_, link, &is_enabled) && is_enabled != 0;
}

PortState Devices::read_network_ports() const {
  PortState all;
  for (const fs::path& port : network_ports_) {
    all.up = all.up && is_active(port);
    all.down_events += number_in(port / "counters/link_downed");
    all.retries += number_in(port / "hw_counters/local_ack_timeout_err");
  }
  // An administrator may reset the counters.
  all.down_events -= std::min(all.down_events, earlier_outages_);
  return all;
}

void Devices::sample(Duration elapsed) {
  Readings next = readings_;
  if (Utilization utilization; gpu_ != nullptr && get_utilization_(gpu_, &utilization))
    next.idle_time = next.idle_time.value_or(0s) + elapsed * (100 - std::min(utilization.gpu, 100U)) / 100;
  else if (next.idle_time)  // A GPU that does not answer is not known to compute.
    *next.idle_time += elapsed;
  // Only the width, since an idle link lowers its speed to save power.
  if (unsigned width = 0; full_pcie_width_ > 0 && get_pcie_width_(gpu_, &width))
    next.pcie_percent = static_cast<int>(100 * std::min(width, full_pcie_width_) / full_pcie_width_);
  if (std::optional<PortState>& port = next.ports[static_cast<std::size_t>(Transport::kNvlink)];
      !nvlinks_.empty()) {
    port = port.value_or(PortState{});
    port->set_up(std::ranges::all_of(nvlinks_, [&](unsigned link) { return is_nvlink_up(link); }));
  }
  if (gpu_ != nullptr) read_symptoms(next.symptoms);
  if (!network_ports_.empty()) next.ports[static_cast<std::size_t>(Transport::kNic)] = read_network_ports();
  const std::lock_guard lock(mutex_);
  readings_ = next;
}

void Devices::add_to(Report& report) const {
  const std::lock_guard lock(mutex_);
  report.idle_time = readings_.idle_time;
  report.pcie_percent = readings_.pcie_percent;
  report.ports = readings_.ports;
  report.symptoms = readings_.symptoms;
  report.gpu_id = gpu_id_;
}

}  // namespace faultline::plugin
