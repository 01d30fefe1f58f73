#pragma once

#include <array>
#include <csignal>

namespace faultline {

/// For as long as it lives, Ctrl-C and SIGTERM only raise a flag, so that finished work can be kept.
class Interrupts {
 public:
  Interrupts() {
    flag() = 0;
    for (std::size_t i = 0; i < kSignals.size(); ++i)
      earlier_[i] = std::signal(kSignals[i], [](int) { flag() = 1; });
  }
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], earlier_[i]);
    flag() = 0;
  }

  static bool have_come() { return flag() != 0; }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};

  static volatile std::sig_atomic_t& flag() {
    static volatile std::sig_atomic_t raised = 0;
    return raised;
  }

  std::array<void (*)(int), kSignals.size()> earlier_{};
};

}  // namespace faultline
