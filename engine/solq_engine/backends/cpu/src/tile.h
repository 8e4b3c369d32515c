// The step that all integer products share: a few rows times 64 columns, held in registers.
#pragma once

#include "rows.h"

namespace {

// How many of the four column vectors fit in registers at once.
constexpr int tile_width(int rows) {
  return 4 * rows <= kTileSums ? 4 : 2 * rows <= kTileSums ? 2 : 1;
}

// The same four bytes in every lane.
ALWAYS_INLINE Ints splat_bytes(const uint8_t* from) {
  int32_t bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return splat_int(bytes);
}

// Adds the products of four bytes of each row with one vector for each 16 columns.
template <Ints (*Dot)(Ints, Ints, Ints), int Rows, int Width>
ALWAYS_INLINE void accumulate(Ints (&sums)[Rows][Width], const uint8_t* left, size_t stride,
                              const Ints (&right)[Width]) {
  UNROLLED_FOR (int row = 0; row < Rows; ++row) {
    const Ints repeated = splat_bytes(left + row * stride);
    UNROLLED_FOR (int v = 0; v < Width; ++v) sums[row][v] = Dot(sums[row][v], repeated, right[v]);
  }
}

// Calls body(rows) with the number as a compile-time constant.
template <int Rows = kTileRows, class Body>
inline void with_tile_rows(int rows, const Body& body) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return with_tile_rows<Rows - 1>(rows, body);
  }
  body(std::integral_constant<int, Rows>{});
}

inline void prefetch(const void* address) { __builtin_prefetch(address, 0, 3); }
inline void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }
inline void prefetch_lines(const void* start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kVectorBytes) {
    prefetch(static_cast<const char*>(start) + at);
  }
}

}  // namespace
