// Products of int8 activations with int8 weights.
#pragma once

#include "tile.h"

namespace {

constexpr int kBlockRows = 24;  // rows in one item of work
constexpr int kMaxSpan = kMaxHeadSize;
constexpr int kStepBytes = kPanelVectors * kVectorBytes;  // a panel's weights for four inputs

void pack(Pool& pool, const float* weights, int outputs, Matrix& matrix) {
  const size_t inputs = matrix.inputs;
  std::vector<float> rotated(pool.threads() * inputs);
  std::vector<int8_t> rounded(pool.threads() * inputs);
  pool.run(matrix.outputs / kPanel, [&](int panel, int thread) {
    float* row = rotated.data() + thread * inputs;
    int8_t* bytes = rounded.data() + thread * inputs;
    for (int output = panel * kPanel; output < std::min(outputs, (panel + 1) * kPanel); ++output) {
      store_rotated(row, inputs, [&](int at) { return load(weights + output * inputs + at); });
      matrix.scales[output] = quantize_bytes(row, inputs, 0, bytes) / kRotationGain;
      matrix.corrections[output] = -kActivationOffset * std::accumulate(bytes, bytes + inputs, 0);
      int8_t* column = matrix.panels + panel * matrix.panel_bytes() + output % kPanel * 4;
      for (size_t at = 0; at < inputs; at += 4) std::memcpy(column + at * kPanel, bytes + at, 4);
    }
  });
}

// Weights that are needed next. They are fetched at an even pace while the present ones are used.
struct Lookahead {
  const int8_t* next;
  int stride;  // bytes for each step of a tile
};

template <int Rows>
__attribute__((noinline)) void multiply_tile(const uint8_t* rows, const float* row_scales,
                                             const Matrix& matrix, int panel, Lookahead ahead,
                                             float* results) {
  constexpr int kWidth = tile_width(Rows);
  const size_t inputs = matrix.inputs;
  for (int first = 0; first < kPanel; first += kWidth * kLanes) {
    const int column = panel * kPanel + first;
    const int8_t* weights = matrix.panels + panel * matrix.panel_bytes() + first * 4;
    Ints sums[Rows][kWidth];
    UNROLL for (int row = 0; row < Rows; ++row) {
      UNROLL for (int v = 0; v < kWidth; ++v) {
        sums[row][v] = load_ints(matrix.corrections.data() + column + v * kLanes);
      }
    }
    for (size_t at = 0; at < inputs; at += 4, weights += kStepBytes, ahead.next += ahead.stride) {
      prefetch(ahead.next);
      if (ahead.stride > kVectorBytes) {
        prefetch(ahead.next + kVectorBytes);
        if (ahead.stride > 2 * kVectorBytes) {
          prefetch(ahead.next + 2 * kVectorBytes);
          prefetch(ahead.next + 3 * kVectorBytes);
        }
      }
      Ints right[kWidth];
      UNROLL for (int v = 0; v < kWidth; ++v) right[v] = load_ints(weights + v * kVectorBytes);
      accumulate<dot_bytes>(sums, rows + at, inputs, right);
    }
    ahead.stride = 0;
    const float* scales = matrix.scales.data() + column;
    const float* biases = matrix.biases.data() + column;
    UNROLL for (int row = 0; row < Rows; ++row) {
      UNROLL for (int v = 0; v < kWidth; ++v) {
        const Floats product = to_floats(sums[row][v]) * splat(row_scales[row]);
        store(results + row * kMaxSpan + first + v * kLanes,
              multiply_add(product, load(scales + v * kLanes), load(biases + v * kLanes)));
      }
    }
  }
}

// Multiplies the decoder's quantized rows by `matrix`, and calls finish(row, span, results) while
// the results are still in the nearest cache. `following` is the matrix that will be used next.
template <class Finish>
void multiply(Decoder& decoder, int rows, const Matrix& matrix, const Matrix& following,
              const Finish& finish) {
  Pool& pool = decoder.pool;
  const int blocks = ceil_div(rows, kBlockRows), items = matrix.spans() * blocks;
  const int tiles = ceil_div(rows, kTileRows), stride = ceil_div(kStepBytes, tiles);
  pool.run(items, [&](int item, int thread) {
    const int span = item / blocks, first = item % blocks * kBlockRows;
    const int end = std::min(rows, first + kBlockRows);
    const int8_t* next = matrix.panels + (span + 1) * matrix.span * matrix.panel_bytes();
    if (span == (pool.first_item(items, thread + 1) - 1) / blocks) {
      const int next_span = pool.first_item(following.spans(), thread);
      next = following.panels + next_span * following.span * following.panel_bytes();
    }

    alignas(kVectorBytes) float results[kBlockRows][kMaxSpan];
    for (int part = 0; part < matrix.span; ++part, next += matrix.panel_bytes()) {
      for (int row = first; row < end; row += kTileRows) {
        const Lookahead ahead{next + size_t(row / kTileRows) * stride * matrix.inputs / 4, stride};
        with_tile_rows(end - row, [&](auto count) {
          multiply_tile<count.value>(decoder.quantized.data() + size_t(row) * matrix.inputs,
                                     decoder.row_scales.data() + row, matrix, span * matrix.span + part,
                                     ahead, results[row - first] + part * kPanel);
        });
      }
    }
    for (int row = first; row < end; ++row) finish(size_t(row), span, results[row - first]);
  });
}

}  // namespace
