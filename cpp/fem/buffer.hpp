// Large arrays that are cheap to fill for the first time.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "common/views.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace varilens::fem {

// Uninitialised numbers. Large buffers lie on whole huge pages: without those, a first assembly spends a
// third of its time in page faults.
template <class T>
class Buffer {
 public:
  Buffer() = default;

  explicit Buffer(Index size) : size_(size) {
    constexpr Index huge_page = Index{1} << 21;
    const Index bytes = size * Index{sizeof(T)};
    const Index alignment = bytes >= huge_page / 2 ? huge_page : 16;
    const Index padded = (bytes / alignment + 1) * alignment;
    data_.reset(static_cast<T*>(std::aligned_alloc(alignment, padded)));
    if (!data_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (alignment == huge_page) madvise(data(), padded, MADV_HUGEPAGE);
#endif
  }

  Index size() const { return size_; }
  T* data() const { return data_.get(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](Index index) const { return data()[index]; }

  // The caller must std::free the result.
  T* release() && { return data_.release(); }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };

  std::unique_ptr<T, Free> data_;
  Index size_ = 0;
};

}  // namespace varilens::fem
