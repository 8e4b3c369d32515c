// Products of rounded activations with packed weights.
#pragma once

#include "packing.h"
#include "tile.h"

namespace {

constexpr int kProductRows = 6;  // rows in one tile, at most
constexpr int kWideningRows = 4;  // likewise, if each product is widened at once
// Up to this many rows, narrow weights are unpacked in registers. More rows share a copy in bytes.
constexpr int kUnpackingRows = 4;
constexpr int kCopiedInputs = 512;  // of a panel, in that copy
// Rows in one item of work, at most. Narrow weights take twice as many, to be unpacked less often.
constexpr int kBlockRows = 36;
// With this many rows for each, a few threads divide the rows and not the weights. All then read
// all the weights, but a row's activations stay in one core's cache.
constexpr int kOwnRows = 32;
constexpr int kMaxTeams = 4;
constexpr int kStreamDistance = 4096;  // how far a product that is limited by memory prefetches

// One row of int8 runs faster if it prefetches less far, and only into the L2 cache: by a tenth on
// Zen 3, and by a fifth on Zen 4. This is that distance, or 0 on other CPUs.
inline int l2_stream_distance() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amdfam19h")) return __builtin_cpu_supports("avx512f") ? 512 : 1024;
#endif
  return 0;
}

// Weights that are needed next. They are fetched at an even pace while the present ones are used.
struct Lookahead {
  const int8_t* next;
  int stride;  // bytes for each cell of a tile
  bool to_l1;
};

// The left side of a product, as round_activations leaves it.
struct RoundedRows {
  const uint8_t* bytes;
  const RowScale* scales;
  const int* order = nullptr;  // which rows to take, if not all in turn

  int index(int row) const { return order ? order[row] : row; }
};

// A few rows times the inputs from `begin` to `end` of one panel.
struct Tile {
  int first_row, panel, begin, end;
  const int8_t* cells;  // the first at `begin`
  Lookahead ahead;
  float* results;  // until the last input is in, these hold the integer sums
};

// A tile is `Streaming` if it is the only one to read its weights, so that memory limits it.
// It is `Widening` if its instruction set has short sums, but the products may not fit in them.
template <int Rows, int Bits, bool Streaming, bool Widening = false>
__attribute__((noinline)) void multiply_tile(const RoundedRows& rounded, const Matrix& matrix,
                                             const Tile& tile) {
  constexpr int kCellBytes = Bits * kVectorBytes;
  // A CPU fetches memory fastest when it is read in order, which is one cell at a time.
  constexpr int kWidth = Streaming ? 1 : kProductWidth;
  constexpr int kFetches = kWidth * (Streaming ? Bits : kCellSteps / 2);
  const size_t width = matrix.result_stride();
  float* results = tile.results;

  Ints sums[Rows][kPanelVectors];
  const uint8_t* inputs[Rows];
  UNROLLED_FOR (int row = 0; row < Rows; ++row) {
    const int index = rounded.index(tile.first_row + row);
    inputs[row] = rounded.bytes + index * rounded_bytes(matrix.inputs) + rounded_bytes(tile.begin);
    UNROLLED_FOR (int v = 0; v < kPanelVectors; ++v) {
      sums[row][v] = tile.begin ? load_ints(results + row * width + v * kLanes)
                                : splat_int(rounded.scales[index].correction);
    }
  }
  const int8_t *cells = tile.cells, *next = tile.ahead.next;
  const int8_t* end = cells + (tile.end - tile.begin) / kCellInputs * kPanelVectors * kCellBytes;
  const size_t stride = Streaming ? kVectorBytes : tile.ahead.stride * kWidth / kFetches;
  const bool to_l1 = Streaming && tile.ahead.to_l1;
  // The two cells of a rounded block start four bytes apart.
  for (size_t advance = 4; cells != end; advance = kRoundedBlock - advance) {
    ROLLED_FOR (int first = 0; first < kPanelVectors; first += kWidth) {
      Ints open[Rows][kWidth];
      UNROLLED_FOR (int row = 0; row < Rows; ++row) {
        __asm__("" : "+r"(inputs[row]) : "r"(first));  // or its loads are hoisted, and then spilled
        const Ints corrections = splat_bytes(inputs[row] + kPanel);
        UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
          const Ints sum = sums[row][first + v];
          open[row][v] = Widening ? sum : open_cell(sum, corrections);
        }
      }
      UNROLLED_FOR (int step = 0; step < kCellSteps; ++step) {
        const int fetches = kFetches * (step + 1) / kCellSteps - kFetches * step / kCellSteps;
        UNROLLED_FOR (int fetch = 0; fetch < fetches; ++fetch, next += stride) {
          if constexpr (!Streaming) __asm__("" : "+r"(next));  // likewise
          to_l1 ? prefetch(next) : prefetch_to_l2(next);
        }
        Ints weights[kWidth];
        UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
          weights[v] = unpack<Bits>(cells + v * kCellBytes, step);
          if constexpr (Widening) weights[v] = add_bytes(weights[v], splat_int(0x80808080));
        }
        UNROLLED_FOR (int row = 0; row < Rows; ++row) {
          const Ints activations = splat_bytes(inputs[row] + 8 * step);
          UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
            open[row][v] = Widening ? dot_bytes(open[row][v], activations, weights[v])
                                    : dot_weights(open[row][v], weights[v], activations);
          }
        }
      }
      UNROLLED_FOR (int row = 0; row < Rows; ++row) {
        UNROLLED_FOR (int v = 0; v < kWidth; ++v) {
          Ints& sum = sums[row][first + v];
          sum = Widening ? open[row][v] : close_cell(sum, open[row][v]);
        }
      }
      cells += kWidth * kCellBytes;
    }
    UNROLLED_FOR (const uint8_t*& input : inputs) input += advance;
  }

  const float* scales = matrix.scales.data() + tile.panel * kPanel;
  const float* biases = matrix.biases.data() + tile.panel * kPanel;
  const bool finished = tile.end == matrix.inputs;
  UNROLLED_FOR (int row = 0; row < Rows; ++row) {
    // Read only now. Held through the loop, the scales make GCC spill the sums.
    const Floats row_scale = splat(rounded.scales[rounded.index(tile.first_row + row)].scale);
    UNROLLED_FOR (int v = 0; v < kPanelVectors; ++v) {
      float* result = results + row * width + v * kLanes;
      if (finished) {
        const Floats product = to_floats(sums[row][v]) * row_scale;
        store(result, multiply_add(product, load(scales + v * kLanes), load(biases + v * kLanes)));
      } else {
        store_ints(result, sums[row][v]);
      }
    }
  }
}

// Where part `index` begins when `count` things are divided evenly into `parts`.
inline int part_start(unsigned count, unsigned parts, unsigned index) {
  return count * index / parts;
}

// The rows of one item of work, which are multiplied in `tiles` parts.
struct RowBlock {
  int first, count, tiles;
};

// Each tile fetches its share of what lies `ahead`. Calls announce(row) before a row's first tile.
template <class Announce>
void multiply_panel(RoundedRows rounded, const Matrix& matrix, int panel, RowBlock rows,
                    Lookahead ahead, bool streaming, float* results, const Announce& announce) {
  alignas(kVectorBytes) int8_t copy[kCopiedInputs * kPanel];
  const bool copied = matrix.bits < 8 && !streaming;
  const int length = copied ? kCopiedInputs : matrix.inputs;
  for (int begin = 0; begin < matrix.inputs; begin += length) {
    const int end = std::min(matrix.inputs, begin + length);
    const int8_t* cells = matrix.cell(panel * kPanel, begin);
    const int cell_count = (end - begin) / kCellInputs * kPanelVectors;
    if (copied) unpack_cells(matrix.bits, cells, cell_count, copy);
    for (int index = 0; index < rows.tiles; ++index, ahead.next += cell_count * ahead.stride) {
      const int from = part_start(rows.count, rows.tiles, index);
      const int count = part_start(rows.count, rows.tiles, index + 1) - from;
      for (int row = from; begin == 0 && row < from + count; ++row) announce(rows.first + row);
      const Tile tile{rows.first + from,
                      panel,
                      begin,
                      end,
                      copied ? copy : cells,
                      ahead,
                      results + from * matrix.result_stride()};
      if constexpr (kShortSums) {
        if (!matrix.bounded) {
          with_tile_rows<kWideningRows>(count, [&](auto n) {
            streaming ? multiply_tile<n.value, 8, true, true>(rounded, matrix, tile)
                      : multiply_tile<n.value, 8, false, true>(rounded, matrix, tile);
          });
          continue;
        }
      }
      if (!streaming) {
        with_tile_rows<kProductRows>(
            count, [&](auto n) { multiply_tile<n.value, 8, false>(rounded, matrix, tile); });
        continue;
      }
      with_bits(matrix.bits, [&](auto bits) {
        constexpr int kBits = bits.value, kMost = kBits < 8 ? kUnpackingRows : kProductRows;
        with_tile_rows<kMost>(
            count, [&](auto n) { multiply_tile<n.value, kBits, true>(rounded, matrix, tile); });
      });
    }
  }
}

// How rows are cut into blocks and tiles, and how the weights are fetched meanwhile.
struct Tiling {
  int rows, parts;  // Each of the teams takes `blocks` of the parts.
  int blocks, tiles, stride;
  bool streaming;
  int l2_distance;

  Tiling(const Matrix& matrix, int rows, int teams) : rows(rows) {
    const bool narrow = matrix.bits < 8;
    const int tile_rows = kShortSums && !matrix.bounded ? kWideningRows : kProductRows;
    blocks = ceil_div(rows, teams * (kBlockRows << narrow)), parts = teams * blocks;
    tiles = ceil_div(rows, parts * tile_rows);
    stride = ceil_div(matrix.bits * kVectorBytes, 4 * blocks * tiles) * 4;
    streaming = rows <= (narrow ? kUnpackingRows : tile_rows);
    l2_distance = rows == 1 && !narrow ? l2_stream_distance() : 0;
  }
};

// One part of the rows from `first_row` on, times one span. `next` is the span that is used next.
// For each row, calls begin(row) beforehand, and finish(row, results) while the results are still
// in the nearest cache.
template <class Begin, class Finish>
void multiply_span(RoundedRows rounded, const Matrix& matrix, int span, const int8_t* next,
                   const Tiling& tiling, int first_row, int part, const Begin& begin,
                   const Finish& finish) {
  const int skipped = part_start(tiling.rows, tiling.parts, part), first = first_row + skipped;
  const int count = part_start(tiling.rows, tiling.parts, part + 1) - skipped;
  const bool to_l1 = tiling.l2_distance == 0;
  if (tiling.streaming) {
    next = matrix.span_start(span) + (to_l1 ? kStreamDistance : tiling.l2_distance);
  }
  next += matrix.panel_bytes() * (part % tiling.blocks) / tiling.blocks;

  alignas(kVectorBytes) float results[2 * kBlockRows * kMaxHeadSize];
  for (int panel = 0; panel < matrix.span; ++panel, next += matrix.panel_bytes()) {
    multiply_panel(rounded, matrix, span * matrix.span + panel, {first, count, tiling.tiles},
                   {next, tiling.stride, to_l1}, tiling.streaming, results + panel * kPanel,
                   [&](size_t row) {
                     if (panel == 0) begin(row);
                   });
  }
  const size_t width = matrix.result_stride();
  for (int row = 0; row < count; ++row) finish(size_t(first + row), results + row * width);
}

// Multiplies the decoder's rounded rows by `matrix`; `following` is the matrix that is used next.
// Calls begin(row, span) and finish(row, span, results).
template <class Begin, class Finish>
void multiply(Decoder& decoder, int rows, const Matrix& matrix, const Matrix& following,
              const Begin& begin, const Finish& finish) {
  Pool& pool = decoder.pool;
  const int own_rows = kOwnRows << (matrix.bits < 8);
  // Items are ordered by team, then span, then block of the team's rows.
  const int teams = pool.threads() <= std::min(kMaxTeams, rows / own_rows) ? pool.threads() : 1;
  const Tiling tiling(matrix, rows, teams);
  const int blocks = tiling.blocks, spans = matrix.spans(), items = teams * spans * blocks;
  const RoundedRows rounded{decoder.rounded.data(), decoder.row_scales.data()};
  pool.run(items, [&](int item, int thread) {
    const int block = item % blocks, span = item / blocks % spans, team = item / blocks / spans;
    const int8_t* next = matrix.span_start(span + 1);
    if (!tiling.streaming && item / blocks == (pool.first_item(items, thread + 1) - 1) / blocks) {
      next = following.span_start(pool.first_item(teams * following.spans(), thread) %
                                  following.spans());
    }
    multiply_span(
        rounded, matrix, span, next, tiling, 0, team * blocks + block,
        [&](size_t row) { begin(row, span); },
        [&](size_t row, float* results) { finish(row, span, results); });
  });
}

}  // namespace
