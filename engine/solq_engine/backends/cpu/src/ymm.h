// The operations of avx512.cpp on pairs of 256-bit registers, all but the dot products.
#pragma once

namespace {

struct Floats {
  __m256 low, high;
};
struct Ints {
  __m256i low, high;
};

inline Floats splat(float value) { return {_mm256_set1_ps(value), _mm256_set1_ps(value)}; }
inline Ints splat_int(int32_t value) {
  return {_mm256_set1_epi32(value), _mm256_set1_epi32(value)};
}
inline Floats load(const float* from) { return {_mm256_loadu_ps(from), _mm256_loadu_ps(from + 8)}; }
inline Ints load_ints(const void* from) {
  return {_mm256_loadu_si256((const __m256i*)from), _mm256_loadu_si256((const __m256i*)from + 1)};
}
inline void store(float* to, Floats v) {
  _mm256_storeu_ps(to, v.low);
  _mm256_storeu_ps(to + 8, v.high);
}
inline void store_ints(void* to, Ints v) {
  _mm256_storeu_si256((__m256i*)to, v.low);
  _mm256_storeu_si256((__m256i*)to + 1, v.high);
}
inline __m256i to_shorts(Ints v) {
  return _mm256_permute4x64_epi64(_mm256_packs_epi32(v.low, v.high), 0xD8);
}
inline void store_shorts(void* to, Ints v) { _mm256_storeu_si256((__m256i*)to, to_shorts(v)); }
inline void store_bytes(void* to, Ints v) {
  const __m256i low_bytes = _mm256_and_si256(to_shorts(v), _mm256_set1_epi16(0xFF));
  _mm_storeu_si128((__m128i*)to, _mm_packus_epi16(_mm256_castsi256_si128(low_bytes),
                                                  _mm256_extracti128_si256(low_bytes, 1)));
}
inline void store_lane_bytes(int8_t* to, int index, Ints v) {
  int32_t lanes[kLanes];
  store_ints(lanes, v);
  for (int lane = 0; lane < kLanes; ++lane) to[4 * lane + index] = lanes[lane];
}

inline Floats operator+(Floats a, Floats b) { return {a.low + b.low, a.high + b.high}; }
inline Floats operator-(Floats a, Floats b) { return {a.low - b.low, a.high - b.high}; }
inline Floats operator*(Floats a, Floats b) { return {a.low * b.low, a.high * b.high}; }
inline Floats operator/(Floats a, Floats b) { return {a.low / b.low, a.high / b.high}; }
inline Floats multiply_add(Floats a, Floats b, Floats c) {
  return {_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
}
inline Floats larger(Floats a, Floats b) {
  return {_mm256_max_ps(a.low, b.low), _mm256_max_ps(a.high, b.high)};
}
inline Floats magnitude(Floats v) {
  const __m256 sign = _mm256_set1_ps(-0.0f);
  return {_mm256_andnot_ps(sign, v.low), _mm256_andnot_ps(sign, v.high)};
}
inline Ints add(Ints a, Ints b) {
  return {_mm256_add_epi32(a.low, b.low), _mm256_add_epi32(a.high, b.high)};
}
inline Ints to_ints(Floats v) { return {_mm256_cvtps_epi32(v.low), _mm256_cvtps_epi32(v.high)}; }
inline Floats to_floats(Ints v) { return {_mm256_cvtepi32_ps(v.low), _mm256_cvtepi32_ps(v.high)}; }
inline float first_lane(Floats v) { return _mm256_cvtss_f32(v.low); }

inline __m256 shift_exponent(__m256 v, __m256 whole) {
  return (__m256)_mm256_add_epi32((__m256i)v, _mm256_slli_epi32((__m256i)whole, 23));
}
inline Floats shift_exponent(Floats v, Floats whole) {
  return {shift_exponent(v.low, whole.low), shift_exponent(v.high, whole.high)};
}

inline uint32_t at_least(Floats a, Floats b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a.low, b.low, _CMP_GE_OQ)) |
         _mm256_movemask_ps(_mm256_cmp_ps(a.high, b.high, _CMP_GE_OQ)) << 8;
}
inline __m256 choose(uint32_t lanes, __m256 yes, __m256 no) {
  const __m256i to_sign_bit = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
  return _mm256_blendv_ps(no, yes,
                          (__m256)_mm256_sllv_epi32(_mm256_set1_epi32(lanes), to_sign_bit));
}
inline Floats choose(uint32_t lanes, Floats yes, Floats no) {
  return {choose(lanes, yes.low, no.low), choose(lanes >> 8, yes.high, no.high)};
}

template <int Distance>
inline Floats exchange(Floats v) {
  if constexpr (Distance == 1)
    return {_mm256_permute_ps(v.low, 0xB1), _mm256_permute_ps(v.high, 0xB1)};
  if constexpr (Distance == 2)
    return {_mm256_permute_ps(v.low, 0x4E), _mm256_permute_ps(v.high, 0x4E)};
  if constexpr (Distance == 4) {
    return {_mm256_permute2f128_ps(v.low, v.low, 1), _mm256_permute2f128_ps(v.high, v.high, 1)};
  }
  return {v.high, v.low};
}

inline Ints shift_left(Ints v, int bits) {
  return {_mm256_slli_epi32(v.low, bits), _mm256_slli_epi32(v.high, bits)};
}
inline Ints shift_right(Ints v, int bits) {
  return {_mm256_srli_epi32(v.low, bits), _mm256_srli_epi32(v.high, bits)};
}
inline Ints mask_bytes(Ints v, int8_t mask) {
  return {v.low & _mm256_set1_epi8(mask), v.high & _mm256_set1_epi8(mask)};
}
inline Ints add_bytes(Ints a, Ints b) {
  return {_mm256_add_epi8(a.low, b.low), _mm256_add_epi8(a.high, b.high)};
}
inline Ints look_up(const uint8_t* table, Ints indices) {
  const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table));
  return {_mm256_shuffle_epi8(twice, indices.low), _mm256_shuffle_epi8(twice, indices.high)};
}
inline Ints invert_where_negative(Ints v, Ints signs) {
  const __m256i zero = _mm256_setzero_si256();
  return {v.low ^ _mm256_cmpgt_epi8(zero, signs.low), v.high ^ _mm256_cmpgt_epi8(zero, signs.high)};
}

}  // namespace
