// A process that ends without a word looks dead, so every other way of ending must say goodbye: an exit with its
// status, the SIGTERM by which launchers end a job, the abort by which Gloo and NCCL's watchdog give up, and a
// crash of its own code.
#include "faultline/real/plugin/process.hpp"

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <tuple>

#include <pthread.h>
#include <unistd.h>

namespace faultline::plugin {
namespace {

constinit Tracks all_tracks;
constinit std::atomic<Reporter*> the_reporter = nullptr;
constinit std::array<struct sigaction, NSIG> earlier_actions{};

void on_exit_status(int status, void* /*unused*/) {
  Reporter* reporter = running_reporter();
  if (reporter != nullptr) reporter->say_goodbye(ending_of(status));
}

void on_signal(int number) {
  // A later handler that chains to ours has taken over the decision to end.
  struct sigaction current {};
  sigaction(number, nullptr, &current);
  if (current.sa_handler != on_signal) return;
  if (Reporter* reporter = running_reporter()) {
    reporter->say_goodbye(number == SIGABRT ? Phase::kFailed : Phase::kCancelled);
    // The peers should get their own signal before they find our connections closed, and call that a failure.
    constexpr timespec kHeadStart{.tv_nsec = Duration(50ms).count()};
    if (number != SIGABRT) nanosleep(&kHeadStart, nullptr);
  }
  sigaction(number, &earlier_actions[number], nullptr);
  raise(number);
}

void watch_signal(int number) {
  sigaction(number, nullptr, &earlier_actions[number]);
  // A job that handles a request to end may well go on, and says goodbye when it exits.
  if (number != SIGABRT && earlier_actions[number].sa_handler != SIG_DFL) return;
  struct sigaction action {};
  action.sa_handler = on_signal;
  sigaction(number, &action, nullptr);
}

/// An earlier handler comes first, since some, such as a Java runtime's, mend the fault and go on.
void on_crash(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[number];
  const bool is_unhandled = earlier.sa_handler == SIG_DFL;
  if (is_unhandled) {
    sigaction(number, &earlier, nullptr);
  } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
  struct sigaction current {};
  sigaction(number, nullptr, &current);
  if (current.sa_handler != SIG_DFL) return;
  Reporter* reporter = running_reporter();
  // Otherwise the rank's log would end without a word.
  if (reporter != nullptr && is_unhandled) {
    const std::string_view last_words = number == SIGSEGV  ? "faultline: Fatal signal: Segmentation fault\n"
                                        : number == SIGBUS ? "faultline: Fatal signal: Bus error\n"
                                        : number == SIGILL ? "faultline: Fatal signal: Illegal instruction\n"
                                                           : "faultline: Fatal signal: Floating point exception\n";
    std::ignore = write(STDERR_FILENO, last_words.data(), last_words.size());
  }
  if (reporter != nullptr) reporter->say_goodbye(Phase::kFailed, number);
  // A true fault comes again by itself on return, and leaves the core dump that it would without us.
  if (is_unhandled && (info == nullptr || info->si_code <= 0)) raise(number);
}

void watch_crash(int number) {
  sigaction(number, nullptr, &earlier_actions[number]);
  if (earlier_actions[number].sa_handler == SIG_IGN) return;
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(number, &action, nullptr);
}

void on_fork_in_child() {
  if (Reporter* parents = the_reporter.exchange(nullptr)) parents->close_in_child();
}

}  // namespace

Tracks& tracks() { return all_tracks; }
Reporter* running_reporter() { return the_reporter; }

void stop_reporter() {
  if (Reporter* reporter = the_reporter.exchange(nullptr)) reporter->say_goodbye(Phase::kCancelled);
}

Reporter& start_reporter(const Identity& identity) {
  static std::mutex starting;
  const std::lock_guard lock(starting);
  if (the_reporter != nullptr) return *the_reporter;
  the_reporter = new Reporter(all_tracks, identity);
  static std::once_flag once;
  std::call_once(once, [] {
    on_exit(on_exit_status, nullptr);
    pthread_atfork(nullptr, nullptr, on_fork_in_child);
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGABRT}) watch_signal(number);
    for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) watch_crash(number);
  });
  return *the_reporter;
}

}  // namespace faultline::plugin
