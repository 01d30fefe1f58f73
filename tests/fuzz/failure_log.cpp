#include <string>

#include <sys/mman.h>
#include <unistd.h>

#include "faultline/config/failure_trace.hpp"
#include "faultline/core/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  // The reader takes a path, so the input goes to a file in memory.
  static const int kFile = memfd_create("failures", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, data, size, 0) < 0) __builtin_trap();
  faultline::read_trace("/proc/self/fd/" + std::to_string(kFile), std::chrono::hours(1), {});
  return 0;
} catch (const faultline::InputError&) {
  return 0;
}
