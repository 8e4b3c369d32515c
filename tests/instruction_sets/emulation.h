// Included before avx512.cpp or avxvnni.cpp, this makes them run on AVX2. SIMDe stands in for the
// instructions that it has, and the others are written out from Intel's definitions.
#include <immintrin.h>

#include "instruction_sets.h"

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef BEGIN_TARGET
#undef END_TARGET
#undef ALWAYS_INLINE
#define BEGIN_TARGET(features)
#define END_TARGET
#define ALWAYS_INLINE inline  // for a quick build

// The kernels' assembly is all dot products, whose operands have the same names.
#define asm(...) sum = emulation::dot(#__VA_ARGS__, sum, left, right)
#define _mm512_cvtepi32_epi8(v) (__m128i) __builtin_convertvector((__v16si)(v), __v16qi)
#define _mm512_cvtepi32_epi16(v) (__m256i) __builtin_convertvector((__v16si)(v), __v16hi)
#define _mm512_cvtepi32_ps(v) __builtin_convertvector((__v16si)(v), __m512)
#define _mm512_cvtss_f32(v) (v)[0]
#define _mm512_cvtps_epi32 emulation::round
#define _mm512_mask_storeu_epi8 emulation::store_chosen_bytes
#undef _mm512_permute_ps
#undef _mm512_shuffle_f32x4
#define _mm512_permute_ps emulation::permute
#define _mm512_shuffle_f32x4 emulation::shuffle_quarters

namespace emulation {

inline __m512i dot(const char* assembly, __m512i sum, __m512i left, __m512i right) {
  return __builtin_strstr(assembly, "vpdpbusd") ? simde_mm512_dpbusd_epi32(sum, left, right)
                                                : simde_mm512_dpwssd_epi32(sum, left, right);
}
inline __m256i dot(const char* assembly, __m256i sum, __m256i left, __m256i right) {
  return __builtin_strstr(assembly, "vpdpbusd") ? simde_mm256_dpbusd_epi32(sum, left, right)
                                                : simde_mm256_dpwssd_epi32(sum, left, right);
}

inline __m512i round(__m512 v) {
  __v16si result;
  for (int lane = 0; lane < 16; ++lane) result[lane] = _mm_cvtss_si32(_mm_set_ss(v[lane]));
  return (__m512i)result;
}

inline void store_chosen_bytes(int8_t* to, uint64_t mask, __m512i v) {
  for (int at = 0; at < 64; ++at) {
    if (mask >> at & 1) to[at] = ((__v64qi)v)[at];
  }
}

inline __m512 permute(__m512 v, int order) {
  __m512 result;
  for (int lane = 0; lane < 16; ++lane)
    result[lane] = v[lane / 4 * 4 + (order >> lane % 4 * 2 & 3)];
  return result;
}

inline __m512 shuffle_quarters(__m512 low, __m512 high, int order) {
  __m512 result;
  for (int lane = 0; lane < 16; ++lane) {
    result[lane] = (lane < 8 ? low : high)[(order >> lane / 4 * 2 & 3) * 4 + lane % 4];
  }
  return result;
}

}  // namespace emulation
