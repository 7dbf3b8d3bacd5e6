// An array that is filled once: unlike a Buffer, it is not zeroed first.
#pragma once

#include <algorithm>
#include <memory>

#include "common/buffer.hpp"
#include "common/views.hpp"

namespace varilens::fem {

// Without huge pages, a first assembly would spend a third of its time in page faults.
template <class T>
class RawArray {
 public:
  struct Free {
    void operator()(T* data) const { HugePageAllocator<T>().deallocate(data, 0); }
  };

  RawArray() = default;
  explicit RawArray(Index size)
      : data_(HugePageAllocator<T>().allocate(std::max<Index>(size, 1))), size_(size) {}

  Index size() const { return size_; }
  T* data() const { return data_.get(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](Index index) const { return data()[index]; }

  // The caller must Free the result.
  T* release() && { return data_.release(); }

 private:
  std::unique_ptr<T, Free> data_;
  Index size_ = 0;
};

}  // namespace varilens::fem
