// FlashAttention in integers, straight over the pages: no gather and no score matrix.
//
// Keys are taken in blocks that start at fixed positions, so a query's result does not depend on how
// its prompt was chunked. A value's scale is folded into its score as a logarithm. That makes each
// block's softmax weights fill 0 to 255 exactly where they matter to the weighted sum.
#pragma once

#include "tile.h"

namespace {

constexpr int kBlockPages = 8;
constexpr int kBlockKeys = kBlockPages * kPageTokens;
constexpr float kValueLimit = 63;  // times a weight of 255, twice, fits in 16 bits
constexpr float kLog2Of255 = 7.99435344f;
constexpr float kNever = -1e30f;

inline const PageHeader& header(const int8_t* part) { return *reinterpret_cast<const PageHeader*>(part); }

inline void store_key(const Shape& shape, const float* key, int8_t* part, int token) {
  auto& scales = *reinterpret_cast<PageHeader*>(part);
  int8_t bytes[2 * kMaxHeadSize];
  const int size = shape.head_size, length = shape.key_bytes();
  scales.key_scales[token] =
      shape.wide_keys ? quantize_shorts(key, size, bytes) : quantize_bytes(key, size, 0, bytes);
  scales.key_corrections[token] =
      shape.wide_keys ? 0 : -kActivationOffset * std::accumulate(bytes, bytes + size, 0);
  int8_t* keys = part + sizeof(PageHeader) + token * 4;
  for (int at = 0; at < length; at += 4) std::memcpy(keys + at * kPageTokens, bytes + at, 4);
}

inline void store_value(const Decoder& decoder, const float* value, int8_t* part, int token) {
  const int size = decoder.shape.head_size;
  // A float's bits, read as an integer, are its logarithm less at most 0.087.
  const float least_scale = largest_magnitude(value, size) / kValueLimit;
  int32_t bits;
  std::memcpy(&bits, &least_scale, sizeof bits);
  const float log_scale = bits * 0x1p-23f - (127 - 0.087f);
  const float inverse_scale = first_lane(power_of_two(splat(-log_scale)));
  auto& scales = *reinterpret_cast<PageHeader*>(part);
  scales.value_log_scales[token] = log_scale;
  scales.value_inverse_scales[token] = inverse_scale;

  int8_t bytes[kMaxHeadSize];
  round_to_bytes(value, size, inverse_scale, 0, bytes);
  // Byte by byte: another thread may be writing the neighbouring token.
  int8_t* values = part + decoder.values_offset() + token / 4 * 4 * size + token % 4;
  for (int at = 0; at < size; ++at) values[4 * at] = bytes[at];
}

struct KeyBlock {
  const int8_t* parts[kBlockPages];
  const int8_t* upcoming[kBlockPages];  // each line that is read prefetches its twin here
  int count;
};

// One query's running softmax.
struct alignas(kVectorBytes) Softmax {
  float output[kMaxHeadSize];
  float total[kLanes];
  float peak;
  float keep, gain;  // what the output so far, and the latest block's sum, are multiplied by
};

template <int Rows, Ints (*Dot)(Ints, Ints, Ints)>
__attribute__((noinline)) void score_tile(const uint8_t* queries, size_t key_bytes, const KeyBlock& block,
                                          int pages, int32_t (*scores)[kBlockKeys]) {
  constexpr int kWidth = tile_width(Rows);
  for (int page = 0; page < pages; page += kWidth) {
    Ints sums[Rows][kWidth];
    UNROLL for (int v = 0; v < kWidth; ++v) {
      const Ints corrections = load_ints(header(block.parts[page + v]).key_corrections);
      UNROLL for (int row = 0; row < Rows; ++row) sums[row][v] = corrections;
      UNROLL for (size_t at = 0; at < sizeof(PageHeader); at += kVectorBytes) {
        prefetch(block.upcoming[page + v] + at);
      }
    }
    for (size_t at = 0; at < key_bytes; at += 4) {
      const size_t offset = sizeof(PageHeader) + at * kPageTokens;
      Ints keys[kWidth];
      UNROLL for (int v = 0; v < kWidth; ++v) {
        keys[v] = load_ints(block.parts[page + v] + offset);
        prefetch(block.upcoming[page + v] + offset);
      }
      accumulate<Dot>(sums, queries + at, key_bytes, keys);
    }
    UNROLL for (int row = 0; row < Rows; ++row) {
      UNROLL for (int v = 0; v < kWidth; ++v) store_ints(scores[row] + (page + v) * kLanes, sums[row][v]);
    }
  }
}

// Turns one query's scores for the keys from `first` to `end` into weights. Other slots may hold
// anything, even NaN.
template <bool Whole>
inline void weigh(const int32_t* scores, float query_scale, const KeyBlock& block, int first, int end,
                  Softmax& softmax, uint8_t* weights) {
  const int first_page = Whole ? 0 : first / kLanes;
  const int end_page = Whole ? kBlockPages : ceil_div(end, kLanes);
  const auto visible = [&](int page, Floats yes, Floats no) {
    if (Whole || (page != first_page && page != end_page - 1)) return yes;
    const int from = std::max(0, first - page * kLanes), to = std::min(kLanes, end - page * kLanes);
    return choose((1u << to) - (1u << from), yes, no);
  };

  Floats exponents[kBlockPages], peak = splat(kNever);
  UNROLL for (int page = first_page; page < end_page; ++page) {
    const PageHeader& scales = header(block.parts[page]);
    const Floats score = to_floats(load_ints(scores + page * kLanes)) * load(scales.key_scales);
    const Floats exponent = multiply_add(score, splat(query_scale), load(scales.value_log_scales));
    exponents[page] = visible(page, exponent, splat(kNever));
    peak = larger(peak, exponents[page]);
  }
  peak = lane_max(peak);

  Floats total = splat(0);
  UNROLL for (int page = first_page; page < end_page; ++page) {
    const Floats weight = power_of_two<true>(exponents[page] - peak + splat(kLog2Of255));
    const Floats inverse_scales = load(header(block.parts[page]).value_inverse_scales);
    total = multiply_add(weight, visible(page, inverse_scales, splat(0)), total);
    store_bytes(weights + page * kLanes, to_ints(weight));
  }

  const float rise = first_lane(peak) - softmax.peak;
  const float factors[] = {1, first_lane(power_of_two<true>(splat(-std::fabs(rise))))};
  softmax.keep = factors[rise > 0];
  softmax.gain = factors[!(rise > 0)];
  softmax.peak = std::max(softmax.peak, first_lane(peak));
  store(softmax.total, multiply_add(total, splat(softmax.gain), load(softmax.total) * splat(softmax.keep)));
}

template <int Rows>
__attribute__((noinline)) void value_tile(const Decoder& decoder, const uint8_t* weights,
                                          const KeyBlock& block, int pages, Softmax* softmaxes) {
  constexpr int kWidth = tile_width(Rows);
  const int size = decoder.shape.head_size;
  for (int column = 0; column < size; column += kWidth * kLanes) {
    Ints sums[Rows][kWidth];
    UNROLL for (int row = 0; row < Rows; ++row) {
      UNROLL for (int v = 0; v < kWidth; ++v) sums[row][v] = splat_int(0);
    }
    const size_t start = decoder.values_offset() + column * 4;
    for (int token = 0; token < pages * kPageTokens; token += 4) {
      const size_t page = unsigned(token) / kPageTokens;
      const size_t offset = start + unsigned(token) % kPageTokens * size;
      Ints values[kWidth];
      UNROLL for (int v = 0; v < kWidth; ++v) {
        values[v] = load_ints(block.parts[page] + offset + v * kVectorBytes);
        prefetch(block.upcoming[page] + offset + v * kVectorBytes);
      }
      accumulate<dot_unsigned>(sums, weights + token, kBlockKeys, values);
    }
    UNROLL for (int row = 0; row < Rows; ++row) {
      const Floats keep = splat(softmaxes[row].keep), gain = splat(softmaxes[row].gain);
      UNROLL for (int v = 0; v < kWidth; ++v) {
        float* output = softmaxes[row].output + column + v * kLanes;
        store(output, multiply_add(to_floats(sums[row][v]), gain, load(output) * keep));
      }
    }
  }
}

// The pages of one KV head that a run of queries reads.
struct PageWalk {
  const QueryRun& run;
  int kv_head, first_page, end_page;

  PageWalk(const QueryRun& run, int kv_head, int window)
      : run(run),
        kv_head(kv_head),
        first_page(window ? std::max(0, run.position + 1 - window) / kBlockKeys * kBlockPages : 0),
        end_page(ceil_div(run.position + run.count, kPageTokens)) {}

  const int8_t* part(const Decoder& decoder, int layer, int page) const {
    return decoder.part(run.block_table[std::min(page, end_page - 1)], layer, kv_head);
  }
};

inline KeyBlock key_block(const Decoder& decoder, int layer, const PageWalk& walk, const PageWalk& next,
                          int first_page) {
  KeyBlock block;
  block.count = std::min(kBlockPages, walk.end_page - first_page);
  const int distance = std::min(kBlockPages, walk.end_page - walk.first_page);
  for (int index = 0; index < kBlockPages; ++index) {
    const int page = first_page + std::min(index, block.count - 1), later = page + distance;
    block.parts[index] = walk.part(decoder, layer, page);
    block.upcoming[index] = later < walk.end_page
                                ? walk.part(decoder, layer, later)
                                : next.part(decoder, layer, next.first_page + later - walk.end_page);
  }
  return block;
}

// The result is in the values' rotated basis, which is what the output projection expects.
void attend_run(Decoder& decoder, int layer, const PageWalk& walk, const PageWalk& next) {
  const Shape& shape = decoder.shape;
  const QueryRun& run = walk.run;
  const int group = shape.group(), count = run.count * group, window = shape.windows[layer];
  const size_t first_query = (walk.kv_head * decoder.tokens.size() + run.row) * group;
  const size_t key_bytes = shape.key_bytes();

  Softmax softmaxes[kRunQueries];
  int ends[kRunQueries];  // one past the last key that each query sees
  for (int query = 0; query < count; ++query) {
    for (int at = 0; at < shape.head_size; at += kLanes) store(softmaxes[query].output + at, splat(0));
    store(softmaxes[query].total, splat(0));
    softmaxes[query].peak = kNever;
    ends[query] = run.position + query / group + 1;
  }

  for (int page = walk.first_page; page < walk.end_page; page += kBlockPages) {
    const KeyBlock block = key_block(decoder, layer, walk, next, page);
    const int start = page * kPageTokens;
    for (int tile = 0; tile < count; tile += kTileRows) {
      const int rows = std::min(kTileRows, count - tile);
      const int pages = std::min(block.count, ceil_div(ends[tile + rows - 1], kPageTokens) - page);
      if (pages <= 0) continue;
      alignas(kVectorBytes) int32_t scores[kTileRows][kBlockKeys];
      alignas(kVectorBytes) uint8_t weights[kTileRows][kBlockKeys];
      const uint8_t* queries = decoder.queries.data() + (first_query + tile) * key_bytes;
      with_tile_rows(rows, [&](auto n) {
        if (shape.wide_keys) return score_tile<n.value, dot_shorts>(queries, key_bytes, block, pages, scores);
        score_tile<n.value, dot_bytes>(queries, key_bytes, block, pages, scores);
      });
      for (int row = 0; row < rows; ++row) {
        Softmax& softmax = softmaxes[tile + row];
        const float scale = decoder.query_scales[first_query + tile + row];
        const int first = window ? std::max(0, ends[tile + row] - window - start) : 0;
        const int end = std::min(kBlockKeys, ends[tile + row] - start);
        if (first == 0 && end == kBlockKeys) {
          weigh<true>(scores[row], scale, block, first, end, softmax, weights[row]);
          continue;
        }
        std::memset(weights[row], 0, kBlockKeys);
        softmax.keep = 1, softmax.gain = 0;
        if (first < end) weigh<false>(scores[row], scale, block, first, end, softmax, weights[row]);
      }
      with_tile_rows(rows, [&](auto n) {
        value_tile<n.value>(decoder, weights[0], block, pages, softmaxes + tile);
      });
    }
  }

  for (int query = 0; query < count; ++query) {
    const size_t row = run.output_row + query / group, head = walk.kv_head * group + query % group;
    float* output = decoder.activations.data() + (row * shape.heads + head) * shape.head_size;
    const Floats share = splat(1 / lane_sum(load(softmaxes[query].total)));
    for (int at = 0; at < shape.head_size; at += kLanes) {
      store(output + at, load(softmaxes[query].output + at) * share);
    }
  }
}

void attend(Decoder& decoder, int layer, const std::vector<QueryRun>& runs) {
  const int count = runs.size(), items = count * decoder.shape.kv_heads;
  const auto walk = [&](int item) {
    return PageWalk(runs[item % count], item / count, decoder.shape.windows[layer]);
  };
  decoder.pool.run(items, [&](int item, int) {
    attend_run(decoder, layer, walk(item), walk(std::min(item + 1, items - 1)));
  });
}

}  // namespace
