// The table of instruction sets. Python and the build learn their names from nowhere else.
#pragma once

#include "decoder.h"

struct InstructionSet {
  const char* name;     // the value of the `kernels` setting
  const char* feature;  // what the CPU must have, as error messages name it
  bool available;       // whether this CPU has it
  // Up to this many rows, a step is limited by reading the weights and not by arithmetic.
  int speculative_rows;
  const Kernels* kernels;
};

// Each is defined in the source file of the same name.
extern const Kernels kAvx512Kernels, kAvx2Kernels;

// The fastest comes first, and the one that asks least of the CPU comes last.
inline std::vector<InstructionSet> instruction_sets() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512vnni") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return {
      {"avx512", "AVX-512 VNNI", avx512, 6, &kAvx512Kernels},
      {"avx2", "AVX2 with FMA", avx2, 3, &kAvx2Kernels},
  };
}
