#pragma once

#include <functional>
#include <string>

namespace faultline {

/// How many processes this one may run at once.
int usable_cores();

/// Runs `task(0)` to `task(count - 1)`, each in a process of its own and `jobs` at once, since SimGrid has one
/// engine in a process. `on_done` gets each task's text as it ends.
///
/// If a task throws or dies, the others are ended, and this throws InputError or BackendError with
/// `describe(task)`. After Ctrl-C it ends them and returns false.
bool run_in_processes(std::size_t count, int jobs, const std::function<std::string(std::size_t)>& task,
                      const std::function<void(std::size_t, const std::string&)>& on_done,
                      const std::function<std::string(std::size_t)>& describe);

}  // namespace faultline
