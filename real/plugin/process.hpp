#pragma once

#include "faultline/real/plugin/reporter.hpp"

namespace faultline::plugin {

// The probe's one state in a process, which NCCL's callbacks and the C interface share.

Tracks& tracks();

/// Only the first call starts it. From then on the probe also tells how the process ends. Throws.
Reporter& start_reporter(const Identity& identity);

/// So that the next start counts from 0. Other threads may still use the reporter, so it is never freed.
void stop_reporter();

/// Null before the start, and in a forked child such as a data loader, which has the memory but not the thread.
Reporter* running_reporter();

}  // namespace faultline::plugin
