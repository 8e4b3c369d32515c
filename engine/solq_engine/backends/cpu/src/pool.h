// Threads that share the items of one loop at a time.
//
// Each thread starts on its own range of items, so it can prefetch for the next one, and then takes
// from the ends of the others' ranges. A loop is over when its items are done, not when every
// thread has turned up, so a thread that has lost its core delays only the item it holds.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "seat.h"

class Pool {
 public:
  explicit Pool(int threads);
  ~Pool();

  int threads() const { return static_cast<int>(ranges_.size()); }
  int first_item(int count, int thread) const { return int64_t{count} * thread / threads(); }

  // Calls body(item, thread) for each item below `count`. The body must not throw.
  template <class Body>
  void run(int count, const Body& body) {
    dispatch(count, &body, [](const void* erased, int item, int thread) {
      (*static_cast<const Body*>(erased))(item, thread);
    });
  }

 private:
  using Call = void (*)(const void*, int, int);
  struct alignas(64) Range {
    std::atomic<uint64_t> items{0};  // the first in the low half, the end in the high half
  };

  void dispatch(int count, const void* body, Call call);
  void serve(int thread);
  void work(int thread);
  void stop();
  template <class Condition>
  bool wait_briefly(int thread, const Condition& condition);

  std::vector<Range> ranges_;
  std::vector<Seat> seats_;
  std::vector<std::thread> helpers_;
  alignas(64) std::atomic<uint32_t> loop_{0};
  const void* body_ = nullptr;
  Call call_ = nullptr;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<bool> wake_helpers_{false};
  std::atomic<bool> caller_asleep_{false};
  std::mutex mutex_;
  std::condition_variable loop_started_, loop_finished_;
};
