#pragma once

/// Before a function whose loops gain from wide registers. It is compiled twice, and the processor picks one when
/// the program starts. Both give the same results.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FAULTLINE_VECTORISED [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define FAULTLINE_VECTORISED
#endif
