#include "faultline/real/gpu/module.hpp"

#include <filesystem>

#include <dlfcn.h>

#include "faultline/core/error.hpp"
#include "faultline/core/installation.hpp"
#include "faultline/support/child_process.hpp"

namespace faultline::real {
namespace {

constexpr const char* kModule = "libfaultline-gpu.so";

// Exit statuses of the asking process; all others are a number of GPUs.
constexpr int kCannotLoad = 255;
constexpr int kNoNccl = 254;

}  // namespace

const GpuModule& gpu_module() {
  void* library = dlopen(installed_path(kModule).c_str(), RTLD_NOW);
  void* entry = library == nullptr ? nullptr : dlsym(library, "faultline_gpu_module");
  if (entry == nullptr) throw BackendError(dlerror());
  return *reinterpret_cast<const GpuModule* (*)()>(entry)();
}

int count_gpus(bool needs_nccl) {
  const std::string instead = "; --backend host runs real processes and needs no GPU";
  if (!std::filesystem::exists(installed_path(kModule)))
    throw BackendError("this build has no CUDA, so it can use no GPU" + instead);
  const ExitCause ending = ChildProcess([&] {
                             try {
                               return needs_nccl && gpu_module().nccl_factory == nullptr
                                          ? kNoNccl
                                          : std::min(gpu_module().device_count(), kNoNccl - 1);
                             } catch (const BackendError& error) {
                               std::fprintf(stderr, "faultline: %s\n", error.what());
                               return kCannotLoad;
                             }
                           }).wait();
  const int answer = ending.signal == 0 ? ending.status : kCannotLoad;
  if (answer == kCannotLoad) throw BackendError("the libraries for using a GPU cannot be loaded" + instead);
  if (answer == kNoNccl) throw BackendError("this build has no NCCL to run on a GPU" + instead);
  if (answer == 0) throw BackendError("there is no GPU on this machine, or no driver for it" + instead);
  return answer;
}

}  // namespace faultline::real
