#include "faultline/support/parallel.hpp"

#include <array>
#include <list>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "faultline/core/error.hpp"
#include "faultline/core/interrupts.hpp"
#include "faultline/support/child_process.hpp"

namespace faultline {
namespace {

enum Status { kDone = 0, kBadInput = 2, kBroke = 3 };

// A signal may come just before a wait begins, so no wait is longer than this.
constexpr int kLongestWaitMilliseconds = 200;

Status work(const std::function<std::string()>& task, int pipe) {
  Status status = kDone;
  std::string text;
  try {
    text = task();
  } catch (const std::exception& error) {
    status = dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kBroke;
    text = error.what();
  }
  for (std::string_view left = text; !left.empty();) {
    const ssize_t written = write(pipe, left.data(), left.size());
    if (written < 0) return kBroke;
    left.remove_prefix(written);
  }
  return status;
}

class TaskProcess {
 public:
  TaskProcess(std::size_t number, const std::function<std::string()>& task) : number_(number) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw BackendError("cannot make a pipe; use fewer --jobs");
    pipe_ = ends[0];
    process_.emplace([&] { return work(task, ends[1]); });
    close(ends[1]);
  }
  TaskProcess(const TaskProcess&) = delete;
  TaskProcess& operator=(const TaskProcess&) = delete;
  ~TaskProcess() { close(pipe_); }

  std::size_t number() const { return number_; }
  int pipe() const { return pipe_; }

  /// False at the end.
  bool read_more() {
    std::array<char, 1 << 14> bytes{};
    const ssize_t count = read(pipe_, bytes.data(), bytes.size());
    if (count > 0) text_.append(bytes.data(), count);
    return count != 0;
  }

  const std::string& result(const std::string& description) {
    const auto [status, signal] = process_->wait();
    if (signal != 0)
      throw BackendError(
          fmt::format("{} died of signal {}; if memory ran out, use fewer --jobs", description, signal));
    if (status == kBadInput) throw InputError(fmt::format("{}: {}", description, text_));
    if (status != kDone) throw BackendError(fmt::format("{}: {}", description, text_));
    return text_;
  }

 private:
  std::size_t number_;
  std::optional<ChildProcess> process_;
  int pipe_ = -1;
  std::string text_;
};

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool run_in_processes(std::size_t count, int jobs, const std::function<std::string(std::size_t)>& task,
                      const std::function<void(std::size_t, const std::string&)>& on_done,
                      const std::function<std::string(std::size_t)>& describe) {
  const Interrupts interrupts;
  std::list<TaskProcess> workers;
  for (std::size_t next = 0; next < count || !workers.empty();) {
    for (; next < count && std::ssize(workers) < jobs; ++next)
      workers.emplace_back(next, [&] { return task(next); });
    std::vector<pollfd> pipes;
    pipes.reserve(workers.size());
    for (const TaskProcess& worker : workers) pipes.push_back({worker.pipe(), POLLIN, 0});
    poll(pipes.data(), pipes.size(), kLongestWaitMilliseconds);
    if (Interrupts::have_come()) return false;
    auto state = pipes.begin();
    workers.remove_if([&](TaskProcess& worker) {
      if ((state++)->revents == 0 || worker.read_more()) return false;
      on_done(worker.number(), worker.result(describe(worker.number())));
      return true;
    });
  }
  return true;
}

}  // namespace faultline
