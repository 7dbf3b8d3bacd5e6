// How the kernels of a mesh hold and share out their work.
#pragma once

#include <algorithm>
#include <memory>

#include "common/buffer.hpp"
#include "common/execution.hpp"

namespace varilens::fem {

// The memory of a Buffer, but not zeroed: the threads that fill it share its page faults, and pages that are
// never written cost nothing.
template <class T>
class Unset {
 public:
  explicit Unset(Index size) : data_(HugePageAllocator<T>().allocate(size + 1)), size_(size) {}

  Index size() const { return size_; }
  T* data() const { return data_.get(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](Index index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* data) const { HugePageAllocator<T>().deallocate(data, 0); }
  };

  std::unique_ptr<T, Free> data_;
  Index size_;
};

// So many nodes or cells, with all that they touch, stay in the cache.
inline constexpr Index block_size = 512;

// How many threads pay for work that takes one of them about so long. Starting one takes 40 microseconds.
inline Index useful_threads(const Execution& execution, Index nanoseconds) {
  return std::clamp<Index>(nanoseconds / 150'000, 1, execution.threads());
}

// Calls body(first, last, worker) on each block of [0, count). A thread takes a long run of them at a time,
// because two that wrote into one new huge page would wait for each other.
template <class Body>
void for_blocks(Execution& execution, Index count, Index nanoseconds, const Body& body) {
  const Index blocks = ceil_div(count, block_size);
  const Index threads = useful_threads(execution, nanoseconds);
  const Index runs = threads < execution.threads() || threads == 1 ? threads : 4 * threads;
  execution.parallel_for(runs, [&](Index run, int worker) {
    for (Index block = run * blocks / runs; block < (run + 1) * blocks / runs; ++block) {
      execution.checkpoint();
      body(block * block_size, std::min((block + 1) * block_size, count), worker);
    }
  });
}

}  // namespace varilens::fem
