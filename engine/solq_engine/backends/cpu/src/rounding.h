// Rounds both sides of a matrix product to bytes, within bounds that let AVX2 add in 16 bits.
//
// A block of 64 inputs is multiplied in two cells, which take four inputs each in turn. AVX2 has
// two 16-bit sums for each output of a cell, and adds a pair of products to each in each of eight
// steps. Those 16 inputs are a strand. By the Cauchy-Schwarz inequality, its sum is at most the
// product of its two Euclidean lengths, so each row's scale is chosen to bound the lengths of all
// its strands. That costs about half a bit, so a small model in int8 is not bounded, and uses the
// whole range of a byte.
#pragma once

#include "rows.h"

namespace {

constexpr float kActivationLength = 150, kWeightLength = 213;
// Rounding moves each of 16 values by at most a half, which adds at most 2 to their length.
static_assert((kActivationLength + 2.01f) * (kWeightLength + 2.01f) <= INT16_MAX);
constexpr int kMixedBlocks = 8;

// The Hadamard transform across `Count` blocks. It is normalised, and so its own inverse.
template <int Count>
inline void mix_blocks(float* blocks) {
  for (int at = 0; at < kPanel; at += kLanes) {
    Floats v[Count];
    UNROLLED_FOR (int block = 0; block < Count; ++block) {
      v[block] = load(blocks + block * kPanel + at) * splat(1 / std::sqrt(float(Count)));
    }
    UNROLLED_FOR (int level = 0; level < __builtin_ctz(Count); ++level) {
      UNROLLED_FOR (int low = 0; low < Count; ++low) {
        const int high = low | 1 << level;
        if (high == low) continue;
        const Floats sum = v[low] + v[high];
        v[high] = v[low] - v[high], v[low] = sum;
      }
    }
    UNROLLED_FOR (int block = 0; block < Count; ++block) {
      store(blocks + block * kPanel + at, v[block]);
    }
  }
}

// Spreads a rotated row's outliers over several blocks, or undoes that. The last run of blocks
// overlaps the one before it, unless they come out even.
template <int Count = kMixedBlocks>
inline void mix(float* row, int size, bool undo = false) {
  if constexpr (Count > 1) {
    if (size < Count * kPanel) return mix<Count / 2>(row, size, undo);
    const int runs = ceil_div(size, Count * kPanel);
    for (int run = 0; run < runs; ++run) {
      const int start = (undo ? runs - 1 - run : run) * Count * kPanel;
      mix_blocks<Count>(row + std::min(start, size - Count * kPanel));
    }
  }
}

// Takes each lane's sum over a block, and gives it the sum over its strand.
inline Floats strand_sums(Floats v) {
  v = v + exchange<8>(v);
  return v + exchange<1>(v);
}

struct RowSizes {
  float peak;    // the largest magnitude, or the largest sum of two in a pair; never zero
  float length;  // of the longest strand
  float rms;
};

template <bool OfPairs>
inline RowSizes measure(const float* row, int size) {
  Floats peaks = splat(0x1p-24f), longest = splat(0), total = splat(0);
  for (int block = 0; block < size; block += kPanel) {
    Floats squares = splat(0), sizes[kPanelVectors];
    UNROLLED_FOR (int v = 0; v < kPanelVectors; ++v) {
      const Floats x = magnitude(load(row + block + v * kLanes));
      squares = multiply_add(x, x, squares);
      sizes[v] = OfPairs ? x + exchange<1>(x) : x;
    }
    peaks = larger(peaks, larger(larger(sizes[0], sizes[1]), larger(sizes[2], sizes[3])));
    longest = larger(longest, strand_sums(squares));
    total = total + squares;
  }
  const float rms = std::sqrt(lane_sum(total) / size);
  // A maximum can lose a NaN, which has to reach the logits for its request to fail.
  const float peak = std::isfinite(rms) ? first_lane(lane_max(peaks)) : NAN;
  return {peak, std::sqrt(first_lane(lane_max(longest))), rms};
}

// Mixes a rotated row in place, and writes it in rounded blocks. If it is bounded, the magnitudes
// of a pair come to at most 128, so that vpmaddubsw cannot saturate.
inline RowScale round_activations(float* row, int size, bool bounded, uint8_t* to) {
  mix(row, size);
  const RowSizes sizes = bounded ? measure<true>(row, size) : measure<false>(row, size);
  const float scale = std::max(sizes.peak / 127, bounded ? sizes.length / kActivationLength : 0);
  const Floats inverse = splat(1 / scale);
  Ints total = splat_int(0);
  for (int block = 0; block < size; block += kPanel, to += kRoundedBlock) {
    Ints sums = splat_int(0);
    UNROLLED_FOR (int at = 0; at < kPanel; at += kLanes) {
      const Ints rounded = to_ints(load(row + block + at) * inverse);
      store_bytes(to + at, rounded);
      sums = add(sums, rounded);
    }
    if (kShortSums && bounded) {
      int32_t lanes[kLanes];
      store_ints(lanes, to_ints(strand_sums(to_floats(sums)) * splat(-kWeightOffset)));
      UNROLLED_FOR (int strand = 0; strand < 4; ++strand) {
        const uint16_t correction = lanes[2 * strand];
        std::memcpy(to + kPanel + 2 * strand, &correction, sizeof correction);
      }
    } else if (!kShortSums) {
      total = add(total, sums);
    }
  }
  const Floats correction = splat(lane_sum(to_floats(total)) * -kWeightOffset);
  int32_t lanes[kLanes];
  store_ints(lanes, to_ints(correction));
  return {scale, lanes[0]};
}

}  // namespace
