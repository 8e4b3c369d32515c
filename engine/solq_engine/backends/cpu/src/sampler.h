// Chooses a token from one row of logits, as backends/torch/sampler.py defines it.
// Nothing is sorted. The row is padded with -inf to whole panels, and is overwritten.
#pragma once

#include "rows.h"

namespace {

constexpr float kLightest = 0x1p-40f;  // relative to the likeliest token; lighter ones are dropped

inline void constrain(float* logits, int vocab, const Draw& draw) {
  for (int token : draw.repeated) {
    const float value = logits[token], penalty = draw.repetition_penalty;
    if (value != 0) {
      logits[token] = std::clamp(value > 0 ? value / penalty : value * penalty, -1e30f, 1e30f);
    }
  }
  for (size_t index = 0; index < draw.charged.size(); ++index) {
    logits[draw.charged[index]] -= draw.charges[index];
  }
  for (int at = 0; draw.allowed && at < vocab; at += kLanes) {
    uint16_t lanes;
    std::memcpy(&lanes, draw.allowed + at / 8, sizeof lanes);
    store(logits + at, choose(lanes, load(logits + at), splat(-INFINITY)));
  }
}

// NaN if any is.
inline float largest_logit(const float* logits, int count) {
  Floats best = splat(-INFINITY);
  uint32_t numbers = kAllLanes;
  for (int at = 0; at < count; at += kPanel) {
    const Floats a = load(logits + at), b = load(logits + at + kLanes);
    const Floats c = load(logits + at + 2 * kLanes), d = load(logits + at + 3 * kLanes);
    best = larger(best, larger(larger(a, b), larger(c, d)));
    numbers &= at_least(a + b + c + d, splat(-INFINITY));
  }
  return numbers == kAllLanes ? first_lane(lane_max(best)) : NAN;
}

inline int first_at_least(const float* values, float floor) {
  for (int at = 0;; at += kLanes) {
    if (const uint32_t lanes = at_least(load(values + at), splat(floor))) {
      return at + __builtin_ctz(lanes);
    }
  }
}

// Exact, so sums of it do not depend on their order.
inline uint64_t mass(float weight) { return static_cast<int64_t>(weight / kLightest); }

inline uint64_t total_mass(const float* begin, const float* end) {
  uint64_t total = 0;
  for (; begin != end; ++begin) total += mass(*begin);
  return total;
}

template <class Visit>
inline void for_each_at_least(const float* weights, int count, float floor, const Visit& visit) {
  for (int at = 0; at < count; at += kLanes) {
    for (uint32_t lanes = at_least(load(weights + at), splat(floor)); lanes; lanes &= lanes - 1) {
      visit(at + __builtin_ctz(lanes));
    }
  }
}

// The lightest weight among the heaviest that add up to `wanted`, by halving.
inline float nucleus_edge(float* begin, float* end, uint64_t wanted) {
  while (end - begin > 1) {
    float* middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, std::greater<float>());
    const uint64_t heavier = total_mass(begin, middle);
    if (heavier >= wanted) {
      end = middle;
    } else {
      wanted -= heavier;
      begin = middle;
    }
  }
  return *begin;
}

// Top-k and top-p look only at the weights above a floor, which sinks until they are enough.
inline float lightest_kept(const float* weights, int count, float lowest, float total,
                           const Draw& draw, float* candidates) {
  uint64_t wanted = draw.top_p * mass(total);
  for (float floor = 0x1p-8f;; floor *= 0x1p-3f) {
    floor = std::max(floor, lowest);
    float* end = candidates;
    for_each_at_least(weights, count, floor, [&](int token) { *end++ = weights[token]; });
    if (draw.top_k && end - candidates >= draw.top_k) {
      std::nth_element(candidates, candidates + draw.top_k - 1, end, std::greater<float>());
      floor = candidates[draw.top_k - 1];
      end = std::partition(candidates, end, [=](float weight) { return weight >= floor; });
      wanted = draw.top_p * total_mass(candidates, end);
    } else if (floor > lowest && (draw.top_k || total_mass(candidates, end) < wanted)) {
      continue;
    }
    return draw.top_p < 1 ? nucleus_edge(candidates, end, wanted) : floor;
  }
}

inline Floats only_at_least(Floats weights, float floor) {
  return choose(at_least(weights, splat(floor)), weights, splat(0));
}

// Walks the kept tokens in vocabulary order: first by panels, then within one.
inline int walk(const float* weights, int count, float floor, float uniform, float* panel_sums) {
  double total = 0;
  for (int panel = 0; panel < count / kPanel; ++panel) {
    Floats sum = splat(0);
    UNROLLED_FOR (int at = 0; at < kPanel; at += kLanes) {
      sum = sum + only_at_least(load(weights + panel * kPanel + at), floor);
    }
    total += panel_sums[panel] = lane_sum(sum);
  }
  const double target = uniform * total;
  double before = 0;
  int panel = 0;
  while (before + panel_sums[panel] <= target) before += panel_sums[panel++];
  int chosen = kNoToken;
  for_each_at_least(weights + panel * kPanel, kPanel, floor, [&](int at) {
    if (before <= target) chosen = panel * kPanel + at;
    before += weights[panel * kPanel + at];
  });
  return chosen;
}

int sample(float* logits, int vocab, const Draw& draw, float* scratch) {
  const int count = ceil_div(vocab, kPanel) * kPanel;
  constrain(logits, vocab, draw);
  const float best = largest_logit(logits, count);
  if (!std::isfinite(best)) return kNoToken;
  if (draw.temperature == 0) return first_at_least(logits, best);

  float floor = std::max(draw.min_p, kLightest);
  const Floats sharpness = splat(kLog2E / draw.temperature);
  Floats total = splat(0);
  for (int at = 0; at < count; at += kLanes) {
    const Floats weights = power_of_two((load(logits + at) - splat(best)) * sharpness);
    store(logits + at, weights);
    total = total + only_at_least(weights, floor);
  }
  if (draw.top_k || draw.top_p < 1) {
    floor = lightest_kept(logits, count, floor, lane_sum(total), draw, scratch);
  }
  return walk(logits, count, floor, draw.uniform, scratch);
}

}  // namespace
