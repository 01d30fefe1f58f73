// Stands in for libcuda.so.1 and libnvidia-ml.so.1, as NVIDIA's manuals describe their functions.
#include "real/fake_driver.hpp"

#include <cstdio>
#include <cstring>
#include <deque>
#include <string_view>
#include <utility>

namespace {

constexpr int kNotSupported = 3;
constexpr int kNotReady = 600;
constexpr int kCaptureUnsupported = 900;

FakeGpu gpu;
thread_local int capture_mode = 0;

double& time_of(void* event) { return *static_cast<double*>(event); }

template <class Value>
int give(Value* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

FakeGpu* fake_gpu() { return &gpu; }

int cuCtxGetCurrent(void** context) { return give<void*>(context, &gpu); }
int cuCtxSetCurrent(void* /*context*/) { return 0; }
int cuCtxGetDevice(int* device) { return give(device, 0); }
int cuDeviceGetPCIBusId(char* id, int length, int /*device*/) {
  std::strncpy(id, "0000:3B:00.0", length);
  return 0;
}
int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}
int cuStreamIsCapturing(void* /*stream*/, int* status) { return give(status, gpu.is_capturing ? 1 : 0); }
int cuEventCreate(void** event, unsigned /*flags*/) {
  static std::deque<double> events;
  ++gpu.events;
  return give<void*>(event, &events.emplace_back());
}
int cuEventRecord(void* event, void* /*stream*/) { return give(&time_of(event), gpu.queued_ms); }
int cuEventQuery(void* event) {
  if (gpu.is_capturing && capture_mode != 2) return kCaptureUnsupported;
  return time_of(event) <= gpu.done_ms ? 0 : kNotReady;
}
int cuEventElapsedTime(float* milliseconds, void* start, void* end) {
  return give(milliseconds, static_cast<float>(time_of(end) - time_of(start)));
}

int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** device) {
  constexpr int kNotFound = 6;
  return std::string_view(id) == "0000:3b:00.0" ? give<void*>(device, &gpu) : kNotFound;
}
int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* rates) { return give(rates, gpu.busy_percent); }
int nvmlDeviceGetMaxPcieLinkWidth(void* /*device*/, unsigned* width) { return give(width, 16U); }
int nvmlDeviceGetCurrPcieLinkWidth(void* /*device*/, unsigned* width) { return give(width, gpu.pcie_width); }
int nvmlDeviceGetNvLinkState(void* /*device*/, unsigned link, int* is_enabled) {
  return link < gpu.nvlinks.size() ? give(is_enabled, gpu.nvlinks[link]) : kNotSupported;
}
int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned size) {
  return std::snprintf(uuid, size, "GPU-1") < 0 ? 1 : 0;
}
int nvmlDeviceGetMaxClockInfo(void* /*device*/, int /*clock*/, unsigned* mhz) { return give(mhz, 2000U); }
int nvmlDeviceGetClockInfo(void* /*device*/, int /*clock*/, unsigned* mhz) { return give(mhz, gpu.clock_mhz); }
int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*device*/, std::uint64_t* reasons) {
  return give(reasons, gpu.clock_reasons);
}
int nvmlDeviceGetTotalEccErrors(void* /*device*/, int type, int counter, std::uint64_t* count) {
  return type == 1 && counter == 0 ? give(count, gpu.ecc_errors) : kNotSupported;
}
int nvmlEventSetCreate(void** set) { return give<void*>(set, &gpu); }
int nvmlDeviceRegisterEvents(void* /*device*/, std::uint64_t /*types*/, void* /*set*/) { return 0; }
int nvmlEventSetWait_v2(void* /*set*/, std::uint64_t* data, unsigned /*timeout_ms*/) {
  constexpr int kTimeout = 10;
  return gpu.xid != 0 ? give(data + 2, std::exchange(gpu.xid, 0)) : kTimeout;
}
}
// NOLINTEND(readability-identifier-naming)
