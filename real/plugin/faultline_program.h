/* What the probe's Python part calls in libnccl-profiler-faultline.so. The two ship together, so this is no
 * promise to others. An op, a type and a kind of stack are the numbers of Op, DataType and StackKind. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts reporting. Returns null, or why it cannot. */
const char* faultline_program_join(int rank, int world_size, int runs_on_cpus, int store_port);

/* Returns the group's number, or -1. `hash` is the same on all members, and not 0. */
int faultline_program_add_group(const char* label, uint64_t hash, const int* ranks, int size, int member);

/* The NCCL communicator that is used next belongs to a group with this label, which must never be freed. */
void faultline_program_name_nccl_calls(const char* label);

/* `call` is a new number above 0, and peers are members or -1. Returns 1 if the call departs from the job's
 * pattern. */
int faultline_program_issue(uint64_t call, int group, int op, int type, uint64_t bytes, int send_to,
                            int receive_from, int is_in_background);

/* Either takes 0 for no call in particular. */
void faultline_program_begin_wait(uint64_t call);
void faultline_program_complete(uint64_t call, int ends_wait);

void faultline_program_end_step(int is_inferred);
void faultline_program_offer_stack(int kind, const char* frames);

/* The process is about to end with this status. */
void faultline_program_exit(int status);

#ifdef __cplusplus
}
#endif
