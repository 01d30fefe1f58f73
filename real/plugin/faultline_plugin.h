/* What a job can call in libnccl-profiler-faultline.so, from any thread. None of it blocks. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* "checkpoint", "evaluation" or "compilation" until the next call, which ends it with "training".
 * Returns 0, or -1 for another name. */
int faultline_mark_phase(const char* phase);

/* A training step has ended. */
void faultline_mark_step(void);

/* For injecting faults. `hook` runs on NCCL's proxy thread for each network send, and delays it by not returning.
 * `peer` is a rank of the communicator called `label`. */
void faultline_set_send_hook(void (*hook)(void* user, const char* label, int peer, size_t bytes), void* user);

#ifdef __cplusplus
}
#endif
