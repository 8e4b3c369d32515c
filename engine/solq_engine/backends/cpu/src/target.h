// Compiles the functions between the two macros for the named features of a CPU. A compiler flag
// would also apply to library code that other files share, and that any CPU must be able to run.
#pragma once

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

#ifdef __clang__
#define BEGIN_TARGET(features) \
  PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define UNROLLED_FOR PRAGMA(GCC unroll 16) for
#define ROLLED_FOR PRAGMA(GCC unroll 1) for
#define ALWAYS_INLINE __attribute__((always_inline)) inline
