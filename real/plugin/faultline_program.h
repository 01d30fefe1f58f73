/* What the probe's Python part calls in libnccl-profiler-faultline.so. The two ship together, so this is no
 * promise to others. An op, a type and a kind of stack are the numbers of Op, DataType and StackKind. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts reporting. Returns null, or why it cannot. A rebuilt job takes the place of the one before it. */
const char* faultline_program_join(int rank, int world_size, int runs_on_cpus, int store_port, int is_rebuilt);

/* Stops reporting, and forgets all groups and counts. */
void faultline_program_leave(void);

/* Returns the group's number, or -1. `hash` is the same on all members, and not 0. */
int faultline_program_add_group(const char* label, uint64_t hash, const int* ranks, int size, int member);

/* One struct, as Python pays for each argument. */
struct faultline_program_call {  // NOLINT(readability-identifier-naming): C
  uint64_t bytes;                /* 0 if members need not agree on them */
  int number;                    /* new, and above 0 */
  int group, op, type;
  int send_to, receive_from; /* members, or -1 */
  int is_in_background;
};

/* Returns 1 if the call departs from the job's pattern. */
int faultline_program_issue(const struct faultline_program_call* call);

/* The same for a call that NCCL will run, so with no number and no group. The label must never be freed. */
int faultline_program_issue_on_nccl(const struct faultline_program_call* call, const char* label);

/* Either takes 0 for no call in particular. */
void faultline_program_begin_wait(int call);
void faultline_program_complete(int call, int ends_wait);

/* Around whatever makes the GPU's compute stream, a CUstream, wait for NCCL. */
void faultline_program_begin_stream_wait(void* stream);
void faultline_program_end_stream_wait(void);

void faultline_program_end_step(int is_inferred);
void faultline_program_offer_stack(int kind, const char* frames);

/* Each of these two reads `count` floating-point numbers in the host's memory, spread evenly over all `size`. */
void faultline_program_sample(const void* data, uint64_t size, uint64_t count, int type, float* sample);
int faultline_program_are_finite(const void* data, uint64_t size, uint64_t count, int type);

uint32_t faultline_program_sum_bits(const void* data, uint64_t bytes);

/* As in Numerics. */
void faultline_program_note_spoiled(uint64_t step, uint64_t calls);
void faultline_program_note_checksum(uint64_t step, uint64_t calls, uint64_t hash);

/* For how long the garbage collector has run so far. */
void faultline_program_set_collecting(double seconds);

/* The process is about to end with this status. */
void faultline_program_exit(int status);

#ifdef __cplusplus
}
#endif
