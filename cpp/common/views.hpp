// The array types that kernels take. They own nothing, and need neither Python nor Eigen.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <type_traits>

namespace varilens {

using Index = std::ptrdiff_t;

// A contiguous row-major matrix.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;

  T& operator()(Index i, Index j) const { return data[i * cols + j]; }
  std::span<T> row(Index i) const { return {data + i * cols, static_cast<std::size_t>(cols)}; }
  MatrixView middle_rows(Index first, Index count) const { return {data + first * cols, count, cols}; }
  operator MatrixView<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols};
  }
};

// Guards a kernel's memory accesses. Python sees a ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

}  // namespace varilens
