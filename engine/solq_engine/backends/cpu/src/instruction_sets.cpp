#include "instruction_sets.h"

#if defined(__x86_64__)

#include <cpuid.h>

std::vector<InstructionSet> instruction_sets() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512vnni") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
#if defined(AVXVNNI_AS_AVX512)  // a build that tries those kernels on a CPU with only AVX-512
  const bool avxvnni = avx512;
#elif defined(BUILDS_AVXVNNI)
  // Only recent versions of clang have a name for this feature.
  unsigned eax, ebx, ecx, edx;
  const bool avxvnni =
      avx2 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
#endif
  return {
      {"avx512", "AVX-512 VNNI", avx512, 6, &kAvx512Kernels},
#ifdef BUILDS_AVXVNNI
      {"avxvnni", "AVX-VNNI", avxvnni, 4, &kAvxVnniKernels},
#endif
      {"avx2", "AVX2 with FMA", avx2, 3, &kAvx2Kernels},
  };
}

#elif defined(__aarch64__)

#if defined(__APPLE__)
static bool has_dot_product() { return true; }  // Every Mac with an Arm processor does.
#elif defined(__linux__)
#include <sys/auxv.h>
static bool has_dot_product() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#else
static bool has_dot_product() { return false; }
#endif

std::vector<InstructionSet> instruction_sets() {
  return {{"neon", "NEON with dot products", has_dot_product(), 3, &kNeonKernels}};
}

#endif
