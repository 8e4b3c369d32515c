// Where one of the pool's threads is running, so that another can give it a core.
//
// When the system runs something else in place of a thread that holds an item, the others wait and
// their cores lie idle, since Linux takes milliseconds to move it to one of them. Trading cores
// leaves a thread that holds nothing in the queue instead. Other systems never trade.
#pragma once

#ifdef __linux__

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

class alignas(64) Seat {
 public:
  Seat() { known_ = sched_getaffinity(0, sizeof allowed_, &allowed_) == 0; }

  // Called by the seat's own thread, around work that others wait for.
  void begin_work() {
    thread_local const int thread_id = syscall(SYS_gettid);
    if (clockid_t clock;
        thread_id != thread_id_ && !pthread_getcpuclockid(pthread_self(), &clock)) {
      clock_ = clock;
      thread_id_ = thread_id;
    }
    core_.store(sched_getcpu(), std::memory_order_relaxed);
    working_.store(known_, std::memory_order_release);
  }
  void end_work() { working_.store(false, std::memory_order_relaxed); }
  bool working() const { return working_; }

  int64_t cpu_nanoseconds() const {
    timespec used{};
    clock_gettime(clock_, &used);
    return used.tv_sec * 1'000'000'000 + used.tv_nsec;
  }

  // Called by the thread of `waiter`.
  void trade_cores(Seat& waiter) {
    const int offered = sched_getcpu(), taken = core_;
    // Of several waiters, only the first trades.
    if (offered == taken || !working_.exchange(false)) return;
    core_ = offered;
    move(thread_id_, offered);
    waiter.core_ = taken;
    move(0, taken);
    sched_yield();  // to whatever was running there
  }

 private:
  // Afterwards the thread may run on any of the pool's cores again. A refusal costs only speed.
  void move(int thread_id, int core) const {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    sched_setaffinity(thread_id, sizeof only, &only);
    sched_setaffinity(thread_id, sizeof allowed_, &allowed_);
  }

  std::atomic<bool> working_{false};
  std::atomic<int> thread_id_{0}, core_{0};
  std::atomic<clockid_t> clock_{0};
  cpu_set_t allowed_;
  bool known_;
};

#else

struct Seat {
  void begin_work() {}
  void end_work() {}
  bool working() const { return false; }
  long cpu_nanoseconds() const { return 0; }
  void trade_cores(Seat&) {}
};

#endif
