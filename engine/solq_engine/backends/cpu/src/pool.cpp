#include "pool.h"

#include <chrono>

namespace {

using std::chrono::microseconds;

// A waiting thread spins for longer than most items take, then watches whether the thread it waits
// for is running at all, then spins a little more before it sleeps.
constexpr microseconds kUsualWait{20}, kWatch{10}, kLastWait{70};
constexpr int kNoItem = -1;

// Tells the core that this thread is only waiting.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

template <class Condition>
bool spin_until(const Condition& condition, microseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  do {
    for (int turn = 0; turn < 32; ++turn) {
      if (condition()) return true;
      relax();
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

Pool::Pool(int threads) : ranges_(threads), seats_(threads) {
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

template <class Condition>
bool Pool::wait_briefly(int thread, const Condition& condition) {
  if (condition() || spin_until(condition, kUsualWait)) return true;
  for (int offset = 1; offset < threads(); ++offset) {
    Seat& seat = seats_[(thread + offset) % threads()];
    if (!seat.working()) continue;
    const auto used = seat.cpu_nanoseconds();
    if (spin_until(condition, kWatch)) return true;
    if (seat.cpu_nanoseconds() == used) seat.trade_cores(seats_[thread]);
    break;
  }
  return spin_until(condition, kLastWait);
}

void Pool::dispatch(int count, const void* body, Call call) {
  if (count <= 1 || helpers_.empty()) {
    for (int item = 0; item < count; ++item) call(body, item, 0);
    return;
  }
  seats_[0].begin_work();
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
  const bool over = wait_briefly(0, finished);
  seats_[0].end_work();
  if (over) return;
  std::unique_lock lock(mutex_);
  caller_asleep_ = true;
  loop_finished_.wait(lock, finished);
  caller_asleep_ = false;
}

void Pool::serve(int thread) {
  for (uint32_t seen = 0; !stopping_;) {
    const auto started = [&] { return loop_ != seen || stopping_; };
    if (!wait_briefly(thread, started)) {
      std::unique_lock lock(mutex_);
      loop_started_.wait(lock, [&] {
        wake_helpers_ = true;
        return started();
      });
    }
    seen = loop_;
    seats_[thread].begin_work();
    work(thread);
    seats_[thread].end_work();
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
