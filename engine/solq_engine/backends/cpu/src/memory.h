// Zeroed memory, in huge pages where the system allows, that costs nothing until it is written.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

template <class T>
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { release(); }

  T* data() const { return data_; }

  // Growing discards the contents.
  void reserve(size_t count) {
    if (count * sizeof(T) <= bytes_) return;
    release();
    const size_t bytes = (count * sizeof(T) + kHugePage - 1) / kHugePage * kHugePage;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    data_ = static_cast<T*>(start);
    bytes_ = bytes;
  }

  void release() {
    if (data_) munmap(data_, bytes_);
    data_ = nullptr;
    bytes_ = 0;
  }

 private:
  static constexpr size_t kHugePage = 2 << 20;
  T* data_ = nullptr;
  size_t bytes_ = 0;
};
