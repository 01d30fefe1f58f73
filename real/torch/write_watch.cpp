// Preloaded into a job whose checkpoints a fault is to hit. While a callback is set, each write to a regular file
// goes to it afterwards, and fails if it says so. python/faultline_probe/saves.py decides.
#include <atomic>
#include <cerrno>

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

namespace {

using AfterWrite = int (*)(int file, size_t written);

constinit std::atomic<AfterWrite> callback = nullptr;

ssize_t result_of(int file, ssize_t written) {
  const AfterWrite after_write = callback;
  struct stat status {};
  if (after_write == nullptr || written <= 0 || file <= STDERR_FILENO || fstat(file, &status) != 0 ||
      !S_ISREG(status.st_mode))
    return written;
  const int error = after_write(file, written);
  if (error == 0) return written;
  errno = error;
  return -1;
}

// Found before the program starts, as a signal handler may be the first to write.
template <class Function>
Function* next(Function*& known, const char* name) {
  if (known == nullptr) known = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  return known;
}
ssize_t (*next_write)(int, const void*, size_t) = next(next_write, "write");
ssize_t (*next_writev)(int, const iovec*, int) = next(next_writev, "writev");

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

void faultline_watch_writes(AfterWrite after_write) { callback = after_write; }

ssize_t write(int file, const void* bytes, size_t count) {
  return result_of(file, next(next_write, "write")(file, bytes, count));
}

ssize_t writev(int file, const iovec* parts, int count) {
  return result_of(file, next(next_writev, "writev")(file, parts, count));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
