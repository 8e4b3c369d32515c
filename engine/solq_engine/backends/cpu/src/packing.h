// Packs weights into cells of 8, 6 or 5 bits, and unpacks a cell into bytes.
//
// A cell holds 32 inputs of 16 outputs. Unpacked, it is [8 steps][16 outputs][4 inputs], one vector
// for each step. A narrower cell starts with four vectors that each hold four bits of two steps,
// which index a table. The rest is one bit of all eight steps, or two bits of four steps twice.
#pragma once

#include "rounding.h"

namespace {

constexpr int kNibbleVectors = kCellSteps / 2;
// With 5 bits, a weight is one of these or, by its fifth bit, one less than its negative. They are
// the whole numbers that suit a normal distribution best, here with a deviation of 13.75.
constexpr int kFiveBitLevels[16] = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 21, 24, 27, 31, 36, 44};
static_assert(4 * 45 <= kWeightLength, "narrow weights keep within that bound by their range");

template <int Bits>
struct NarrowFormat {
  static constexpr float kDeviation = Bits == 5 ? 13.75f : 9.6f;  // of a row, in levels
  // A row whose peak would come out above this gets a coarser scale, so that little is clipped.
  static constexpr float kPeak = 4.5f * kDeviation;

  // A code is its four bits, plus 16 times the others. With 6 bits, levels are evenly spaced.
  static constexpr int level(int code) {
    if (Bits == 6) return 4 * (code % 16) + code / 16 - 32;
    return code < 16 ? kFiveBitLevels[code] : -1 - kFiveBitLevels[code - 16];
  }

  uint8_t table[16] = {};
  uint8_t nearest[256] = {};  // the code for each half of a level, from -64 up

  constexpr NarrowFormat() {
    for (int code = 0; code < 16; ++code) table[code] = level(code) + kWeightOffset;
    for (int half = 0; half < 256; ++half) {
      const auto error = [half](int code) {
        const int quarters = 4 * level(code) - (2 * (half - 128) + 1);
        return quarters * quarters;
      };
      for (int code = 1; code < 1 << Bits; ++code) {
        if (error(code) < error(nearest[half])) nearest[half] = code;
      }
    }
  }
};

template <int Bits>
constexpr NarrowFormat<Bits> kFormat;

// Calls body(bits) with the number as a compile-time constant.
template <class Body>
inline void with_bits(int bits, const Body& body) {
  if (bits == 5) return body(std::integral_constant<int, 5>{});
  if (bits == 6) return body(std::integral_constant<int, 6>{});
  body(std::integral_constant<int, 8>{});
}

// One step's weights, plus kWeightOffset.
template <int Bits>
ALWAYS_INLINE Ints unpack(const int8_t* cell, int step) {
  if constexpr (Bits == 8) {
    return load_ints(cell + step * kVectorBytes);
  } else {
    const Ints nibbles = shift_right(load_ints(cell + step / 2 * kVectorBytes), step % 2 * 4);
    const Ints levels = look_up(kFormat<Bits>.table, mask_bytes(nibbles, 0xF));
    const int8_t* rest = cell + kNibbleVectors * kVectorBytes;
    if constexpr (Bits == 5) {
      return invert_where_negative(levels, shift_left(load_ints(rest), step));
    } else {
      const Ints low_bits = shift_right(load_ints(rest + step / 4 * kVectorBytes), step % 4 * 2);
      return add_bytes(levels, mask_bytes(low_bits, 3));
    }
  }
}

__attribute__((noinline)) void unpack_cells(int bits, const int8_t* cells, int count, int8_t* to) {
  with_bits(bits, [=](auto bits) {
    for (int cell = 0; cell < count; ++cell) {
      UNROLLED_FOR (int step = 0; step < kCellSteps; ++step) {
        store_ints(to + (cell * kCellSteps + step) * kVectorBytes,
                   unpack<bits.value>(cells + cell * bits.value * kVectorBytes, step));
      }
    }
  });
}

// Where the four inputs of a step lie in their row. The cell is named by its first input.
inline int step_start(int input, int step) {
  return input / kPanel * kPanel + input % kPanel / kCellInputs * 4 + 8 * step;
}

// Writes a byte for each weight of a rotated and mixed row, and returns the scale.
template <int Bits>
inline float encode(const float* row, int size, bool bounded, uint8_t* codes) {
  const RowSizes sizes = measure<false>(row, size);
  if constexpr (Bits == 8) {
    const float scale = std::max(sizes.peak / 127, bounded ? sizes.length / kWeightLength : 0);
    for (int at = 0; at < size; at += kLanes) {
      const Ints rounded = to_ints(load(row + at) * splat(1 / scale));
      store_bytes(codes + at, add(rounded, splat_int(kWeightOffset)));
    }
    return scale;
  } else {
    using Format = NarrowFormat<Bits>;
    const float scale = std::max(sizes.peak / Format::kPeak, sizes.rms / Format::kDeviation);
    for (int at = 0; at < size; at += kLanes) {
      store_bytes(codes + at,
                  to_ints(multiply_add(load(row + at), splat(2 / scale), splat(127.5))));
    }
    for (int at = 0; at < size; ++at) codes[at] = kFormat<Bits>.nearest[codes[at]];
    return scale;
  }
}

// Writes one output's four bytes in each vector of a cell.
template <int Bits>
inline void store_codes(const uint8_t* codes, int input, int8_t* to) {
  uint32_t words[Bits] = {};
  UNROLLED_FOR (int step = 0; step < kCellSteps; ++step) {
    uint32_t four;
    std::memcpy(&four, codes + step_start(input, step), sizeof four);
    if constexpr (Bits == 8) {
      words[step] = four;
    } else {
      words[step / 2] |= (four & 0x0F0F0F0F) << step % 2 * 4;
      const uint32_t rest = four >> 4 & 0x03030303;
      if constexpr (Bits == 5) words[kNibbleVectors] |= rest << (7 - step);
      if constexpr (Bits == 6) words[kNibbleVectors + step / 4] |= rest << step % 4 * 2;
    }
  }
  UNROLLED_FOR (int v = 0; v < Bits; ++v) std::memcpy(to + v * kVectorBytes, &words[v], 4);
}

void pack(Pool& pool, const float* weights, int outputs, Matrix& matrix) {
  const size_t inputs = matrix.inputs;
  std::vector<float> rotated(pool.threads() * inputs);
  std::vector<uint8_t> encoded(pool.threads() * inputs);
  pool.run(matrix.outputs / kPanel, [&](int panel, int thread) {
    float* row = rotated.data() + thread * inputs;
    uint8_t* codes = encoded.data() + thread * inputs;
    for (int output = panel * kPanel; output < std::min(outputs, (panel + 1) * kPanel); ++output) {
      store_rotated(row, inputs, [&](int at) { return load(weights + output * inputs + at); });
      mix(row, inputs);
      with_bits(matrix.bits, [&](auto bits) {
        matrix.scales[output] =
            encode<bits.value>(row, inputs, matrix.bounded, codes) / kRotationGain;
        for (size_t input = 0; input < inputs; input += kCellInputs) {
          store_codes<bits.value>(codes, input, matrix.cell(output, input) + output % kLanes * 4);
        }
      });
    }
  });
}

// The weights of one output, as they were before packing but for their rounding, times `gain`.
void read_row(const Matrix& matrix, int output, float gain, float* row) {
  alignas(kVectorBytes) int8_t bytes[kCellSteps][kLanes][4];
  const float scale = matrix.scales[output] * gain;
  for (int input = 0; input < matrix.inputs; input += kCellInputs) {
    unpack_cells(matrix.bits, matrix.cell(output, input), 1, &bytes[0][0][0]);
    for (int step = 0; step < kCellSteps; ++step) {
      for (int at = 0; at < 4; ++at) {
        const int8_t level = bytes[step][output % kLanes][at] - kWeightOffset;
        row[step_start(input, step) + at] = level * scale;
      }
    }
  }
  mix(row, matrix.inputs, true);
  store_rotated(row, matrix.inputs, [&](int at) { return load(row + at); });
}

}  // namespace
