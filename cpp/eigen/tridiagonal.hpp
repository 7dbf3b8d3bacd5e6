// The symmetric tridiagonal matrix of a Lanczos run, and what it proves about the operator's eigenvalues.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "common/buffer.hpp"
#include "eigen/batch.hpp"

namespace varilens::eigen {

template <class P>
struct Tridiagonal {
  Buffer<P> diagonal;
  Buffer<P> off_diagonal;  // its last entry is the norm of the residual, and lies outside the matrix
  P norm{};                // Gershgorin's bound

  int size() const { return static_cast<int>(diagonal.size()); }

  void clear() {
    diagonal.clear();
    off_diagonal.clear();
    norm = P{};
  }

  P count_above(P point) const { return sturm<1>({point}).above[0]; }

  // The largest eigenvalues, in descending order, by bisection. Those past the matrix's size are zero.
  void largest(std::span<P> values) const {
    for (std::size_t first = 0; first < values.size(); first += group) {
      Points low{};
      Points high;
      Points middle;
      high.fill(first == 0 ? 1.01 * norm : values[first - 1] * (1 + 4 * epsilon));
      for (int step = 0; step < bisections; ++step) {
        for (int i = 0; i < group; ++i) middle[i] = 0.5 * (low[i] + high[i]);
        const Points above = sturm<group>(middle).above;
        for (int i = 0; i < group; ++i) {
          const Mask<P> is_higher = above[i] > static_cast<double>(first + i);
          low[i] = is_higher ? middle[i] : low[i];
          high[i] = is_higher ? high[i] : middle[i];
        }
      }
      std::copy_n(low.begin(), std::min<std::size_t>(group, values.size() - first), &values[first]);
    }
  }

  // Suppose that the operator has as many eigenvalues above `cut` as this matrix. Then its eigenvalue
  // number `rank` (from 0, descending) is at most that of this matrix bordered so as to have the eigenvalue
  // `cut`: Lehmann's optimal bound, or Gauss-Radau quadrature. Tells whether that bound is under `limit`.
  Mask<P> bounded_by(P limit, int rank, P cut) const {
    const auto counts = sturm<2>({cut, limit});
    const P coupling = off_diagonal.back() * off_diagonal.back();
    const P corner = cut + coupling / counts.last_pivot[0];
    const P last_pivot = corner - limit - coupling / counts.last_pivot[1];
    return counts.above[1] + one_where<P>(!(last_pivot < 0)) <= static_cast<double>(rank);
  }

 private:
  static constexpr int group = 5;  // independent divisions, enough to hide their latency
  static constexpr int bisections = 54;
  using Points = std::array<P, group>;

  template <int Count>
  struct Sturm {
    std::array<P, Count> above{};
    std::array<P, Count> last_pivot;
  };

  // The pivots of T - point: the positive ones count the eigenvalues above the point.
  template <int Count>
  Sturm<Count> sturm(const std::array<P, Count>& points) const {
    Sturm<Count> result;
    result.last_pivot.fill(splat<P>(1));
    P coupling{};
    for (int j = 0; j < size(); ++j) {
      for (int i = 0; i < Count; ++i) {
        result.last_pivot[i] = (diagonal[j] - points[i]) - coupling / result.last_pivot[i];
        result.above[i] += one_where<P>(result.last_pivot[i] >= 0);
      }
      // Never zero, so a zero pivot makes the next one infinite rather than NaN.
      coupling = off_diagonal[j] * off_diagonal[j] + std::numeric_limits<double>::min();
    }
    return result;
  }
};

}  // namespace varilens::eigen
