#include "pool.h"

#include <immintrin.h>

#include <chrono>

namespace {

// Longer than most items take. Past it, sleeping frees this core for whoever is being waited for.
constexpr std::chrono::microseconds kSpin{100};
constexpr int kNoItem = -1;

template <class Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  do {
    for (int turn = 0; turn < 64; ++turn) {
      if (condition()) return true;
      _mm_pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

int claim(std::atomic<uint64_t>& items, bool from_front) {
  uint64_t range = items.load();
  while (true) {
    const uint32_t first = static_cast<uint32_t>(range), end = range >> 32;
    if (first == end) return kNoItem;
    if (items.compare_exchange_weak(range, from_front ? range + 1 : range - (1ull << 32))) {
      return from_front ? first : end - 1;
    }
  }
}

}  // namespace

Pool::Pool(int threads) : ranges_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      helpers_.emplace_back(&Pool::serve, this, thread);
    }
  } catch (...) {
    stop();
    throw;
  }
}

Pool::~Pool() { stop(); }

void Pool::stop() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    ++loop_;
  }
  loop_started_.notify_all();
  for (auto& helper : helpers_) helper.join();
}

void Pool::dispatch(int count, const void* body, Call call) {
  if (count <= 1 || helpers_.empty()) {
    for (int item = 0; item < count; ++item) call(body, item, 0);
    return;
  }
  body_ = body;
  call_ = call;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < threads(); ++thread) {
    const uint64_t first = first_item(count, thread), end = first_item(count, thread + 1);
    ranges_[thread].items.store(first | end << 32, std::memory_order_release);
  }
  ++loop_;
  if (wake_helpers_) {
    std::unique_lock lock(mutex_);
    wake_helpers_ = false;
    lock.unlock();
    loop_started_.notify_all();
  }
  work(0);

  const auto finished = [this] { return unfinished_ == 0; };
  if (finished() || spin_until(finished)) return;
  std::unique_lock lock(mutex_);
  caller_asleep_ = true;
  loop_finished_.wait(lock, finished);
  caller_asleep_ = false;
}

void Pool::serve(int thread) {
  for (uint32_t seen = 0; !stopping_;) {
    const auto started = [&] { return loop_ != seen || stopping_; };
    if (!spin_until(started)) {
      std::unique_lock lock(mutex_);
      loop_started_.wait(lock, [&] {
        wake_helpers_ = true;
        return started();
      });
    }
    seen = loop_;
    work(thread);
  }
}

void Pool::work(int thread) {
  int done = 0;
  for (int offset = 0; offset < threads(); ++offset) {
    auto& items = ranges_[(thread + offset) % threads()].items;
    // The body is read only while an item is held, which keeps that item's loop from ending.
    for (int item; (item = claim(items, offset == 0)) != kNoItem; ++done) {
      call_(body_, item, thread);
    }
  }
  if (done > 0 && unfinished_.fetch_sub(done) == done && caller_asleep_) {
    std::lock_guard lock(mutex_);
    loop_finished_.notify_one();
  }
}
