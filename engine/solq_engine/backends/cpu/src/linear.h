// Products of int8 activations with int8 weights.
#pragma once

#include "tile.h"

namespace {

constexpr int kBlockRows = 36;  // rows in one item of work, at most
// With this many rows for each, a few threads divide the rows and not the weights. All then read
// all the weights, but a row's activations stay in one core's cache.
constexpr int kOwnRows = 32;
constexpr int kMaxTeams = 4;
constexpr int kStreamDistance = 4096;  // how far a product that is limited by memory prefetches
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
    UNROLLED_FOR (int row = 0; row < Rows; ++row) {
      UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
        sums[row][v] = load_ints(matrix.corrections.data() + column + v * kLanes);
      }
    }
    for (size_t at = 0; at < inputs; at += 4, weights += kStepBytes, ahead.next += ahead.stride) {
      if (ahead.stride == kStepBytes) {
        prefetch_lines(ahead.next, kStepBytes);
      } else {
        prefetch_to_l2(ahead.next);
        if (ahead.stride > kVectorBytes) prefetch_to_l2(ahead.next + kVectorBytes);
      }
      Ints right[kWidth];
      UNROLLED_FOR (int v = 0; v < kWidth; ++v) right[v] = load_ints(weights + v * kVectorBytes);
      accumulate<dot_bytes>(sums, rows + at, inputs, right);
    }
    ahead.stride = 0;
    const float* scales = matrix.scales.data() + column;
    const float* biases = matrix.biases.data() + column;
    const size_t width = matrix.result_stride();
    UNROLLED_FOR (int row = 0; row < Rows; ++row) {
      UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
        const Floats product = to_floats(sums[row][v]) * splat(row_scales[row]);
        store(results + row * width + first + v * kLanes,
              multiply_add(product, load(scales + v * kLanes), load(biases + v * kLanes)));
      }
    }
  }
}

// Where part `index` begins when `count` things are divided evenly into `parts`.
inline int part_start(unsigned count, unsigned parts, unsigned index) {
  return count * index / parts;
}

// Multiplies the decoder's quantized rows by `matrix`; `following` is the matrix that is used next.
// For each row and span, calls begin(row, span) beforehand, and finish(row, span, results) while
// the results are still in the nearest cache.
template <class Begin, class Finish>
void multiply(Decoder& decoder, int rows, const Matrix& matrix, const Matrix& following,
              const Begin& begin, const Finish& finish) {
  Pool& pool = decoder.pool;
  // Items are ordered by team, then span, then block of the team's rows.
  const int teams = pool.threads() <= std::min(kMaxTeams, rows / kOwnRows) ? pool.threads() : 1;
  const int blocks = ceil_div(rows, teams * kBlockRows), spans = matrix.spans();
  const int tiles = ceil_div(rows, teams * blocks * kTileRows), items = teams * spans * blocks;
  const int stride = ceil_div(kStepBytes, blocks * tiles);
  pool.run(items, [&](int item, int thread) {
    const int block = item % blocks, span = item / blocks % spans, team = item / blocks / spans;
    const int first = part_start(rows, teams * blocks, team * blocks + block);
    const int count = part_start(rows, teams * blocks, team * blocks + block + 1) - first;
    const int8_t* next = matrix.span_start(span + 1);
    if (stride == kStepBytes) {
      next = matrix.span_start(span) + kStreamDistance;
    } else if (item / blocks == (pool.first_item(items, thread + 1) - 1) / blocks) {
      next = following.span_start(pool.first_item(teams * following.spans(), thread) %
                                  following.spans());
    }

    alignas(kVectorBytes) float results[kBlockRows * kMaxHeadSize];
    const size_t width = matrix.result_stride();
    for (int part = 0; part < matrix.span; ++part, next += matrix.panel_bytes()) {
      for (int tile = 0; tile < tiles; ++tile) {
        const size_t from = part_start(count, tiles, tile), to = part_start(count, tiles, tile + 1);
        for (size_t row = from; part == 0 && row < to; ++row) begin(first + row, span);
        const Lookahead ahead{next + size_t(block * tiles + tile) * stride * matrix.inputs / 4,
                              stride};
        with_tile_rows(to - from, [&](auto n) {
          multiply_tile<n.value>(decoder.quantized.data() + (first + from) * matrix.inputs,
                                 decoder.row_scales.data() + first + from, matrix,
                                 span * matrix.span + part, ahead,
                                 results + from * width + part * kPanel);
        });
      }
    }
    for (int row = 0; row < count; ++row) finish(size_t(first + row), span, results + row * width);
  });
}

}  // namespace
