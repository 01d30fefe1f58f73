#pragma once

#include <filesystem>
#include <mutex>

#include "faultline/core/telemetry/report.hpp"
#include "faultline/real/plugin/library.hpp"

namespace faultline::plugin {

/// The PCI address of the calling thread's GPU, as in "0000:3b:00.0". Empty if it has none.
std::string bus_id_of_current_gpu(const char* driver = "libcuda.so.1");

/// The model of this host's first NVIDIA GPU, without starting CUDA. Empty if it has none.
std::string gpu_model(const std::filesystem::path& proc = "/proc");

/// What NVML and sysfs tell, without root, of one GPU and of the InfiniBand or RoCE ports nearest to it. What
/// cannot be read is left out of the reports. Errors, NVLink and InfiniBand have only been tested with stand-ins,
/// written from NVIDIA's and Linux's documentation.
class Devices {
 public:
  explicit Devices(const std::string& bus_id, const char* nvml = "libnvidia-ml.so.1",
                   const std::filesystem::path& sys = "/sys");

  /// NVML can block while a GPU is broken, so this needs a thread of its own. `elapsed` is the time since the last
  /// sample that the job has spent outside of marked phases.
  void sample(Duration elapsed);

  void add_to(Report& report) const;

 private:
  struct Utilization {
    unsigned gpu = 0;  ///< the percentage of the last moments in which any kernel ran
    unsigned memory = 0;
  };

  /// nvmlEventData_t
  struct Event {
    void* device = nullptr;
    std::uint64_t type = 0;
    std::uint64_t xid = 0;
    std::array<unsigned, 2> instances{};
  };

  struct Readings {
    std::optional<Duration> idle_time;
    int pcie_percent = 100;
    std::array<std::optional<PortState>, 2> ports;
    Symptoms symptoms;
  };

  bool is_nvlink_up(unsigned link) const;
  PortState read_network_ports() const;
  std::uint64_t count_ecc_errors() const;
  void read_symptoms(Symptoms& symptoms) const;

  Library nvml_;
  Library::Function<void*, Utilization*> get_utilization_{nvml_, "nvmlDeviceGetUtilizationRates"};
  Library::Function<void*, unsigned*> get_pcie_width_{nvml_, "nvmlDeviceGetCurrPcieLinkWidth"};
  Library::Function<void*, unsigned, int*> get_nvlink_state_{nvml_, "nvmlDeviceGetNvLinkState"};
  Library::Function<void*, int, unsigned*> get_clock_{nvml_, "nvmlDeviceGetClockInfo"};
  Library::Function<void*, std::uint64_t*> get_clock_reasons_{nvml_, "nvmlDeviceGetCurrentClocksThrottleReasons"};
  Library::Function<void*, int, int, std::uint64_t*> get_ecc_errors_{nvml_, "nvmlDeviceGetTotalEccErrors"};
  Library::Function<void*, Event*, unsigned> wait_for_event_{nvml_, "nvmlEventSetWait_v2"};
  void* gpu_ = nullptr;
  void* xid_events_ = nullptr;
  std::uint64_t gpu_id_ = 0;
  unsigned full_clock_ = 0;
  std::uint64_t earlier_ecc_errors_ = 0;
  unsigned full_pcie_width_ = 0;
  // Those that were up at the start, as others are not in use.
  std::vector<unsigned> nvlinks_;
  std::vector<std::filesystem::path> network_ports_;
  std::uint64_t earlier_outages_ = 0;

  mutable std::mutex mutex_;
  Readings readings_;
};

}  // namespace faultline::plugin
