#include "eigen/basis.hpp"

#include <algorithm>

namespace varilens::eigen {
namespace {

constexpr int block = 4;  // vectors that are read together

}  // namespace

template <class P>
Basis<P>::Basis(int unknowns, int capacity)
    : unknowns_(unknowns),
      registers_(ceil_div(unknowns, per_register<P>) | 1) {  // odd, so that vectors do not share cache sets
  entries_.reserve(capacity * registers_);
}

template <class P>
Lanes* Basis<P>::open(int j) {
  if (std::ssize(entries_) <= j * registers_) entries_.resize((j + 1) * registers_);
  Lanes* vector = (*this)[j];
  // A failed lane of an earlier batch may have left NaN in the padding.
  std::fill(unknowns<P>(vector) + unknowns_, unknowns<P>(vector + registers_), P{});
  return vector;
}

template <class P>
void Basis<P>::project(const Lanes* u, const Lanes* w, std::span<Pair> products) {
  const Index length = registers_;
  const auto count = static_cast<int>(products.size());
  for (int first = 0; first < count; first += block) {
    with_width(std::min(block, count - first), [&](auto width) {
      const Lanes* vectors = (*this)[first];
      Lanes sums[width][2] = {};
      for (Index i = 0; i < length; ++i) {
        for (int b = 0; b < width; ++b) {
          sums[b][0] += vectors[b * length + i] * u[i];
          sums[b][1] += vectors[b * length + i] * w[i];
        }
      }
      for (int b = 0; b < width; ++b)
        products[first + b] = {collapse<P>(sums[b][0]), collapse<P>(sums[b][1])};
    });
  }
}

// Goes backwards, because the vectors that `project` read last are still in the cache.
template <class P>
void Basis<P>::remove(std::span<const Pair> weights, Lanes* u, Lanes* w) {
  const Index length = registers_;
  for (auto end = static_cast<int>(weights.size()); end > 0; end -= block) {
    with_width(std::min(block, end), [&](auto width) {
      const Lanes* vectors = (*this)[end - width];
      Pair pairs[width];
      for (int b = 0; b < width; ++b) pairs[b] = weights[end - width + b];
      for (Index i = length - 1; i >= 0; --i) {
        Lanes u_i = u[i];
        Lanes w_i = w[i];
        for (int b = 0; b < width; ++b) {
          u_i -= vectors[b * length + i] * pairs[b][0];
          w_i -= vectors[b * length + i] * pairs[b][1];
        }
        u[i] = u_i;
        w[i] = w_i;
      }
    });
  }
}

// A few rows at a time, so that the vectors come from memory only once.
template <class P>
void Basis<P>::combine(MatrixView<const P> weights, Basis& sums) {
  const auto count = static_cast<int>(weights.rows);
  const Index length = registers_;
  sums.open(count - 1);
  const auto combine_rows = [&](Index row, auto height) {
    constexpr int rows = height;
    for (int first = 0; first < count; first += block) {
      with_width(std::min(block, count - first), [&](auto width) {
        Lanes tile[width][rows] = {};
        const Lanes* entries = entries_.data() + row;
        for (Index j = 0; j < weights.cols; ++j, entries += length) {
          for (int r = 0; r < rows; ++r) {
            for (int b = 0; b < width; ++b) tile[b][r] += weights(first + b, j) * entries[r];
          }
        }
        for (int b = 0; b < width; ++b) {
          for (int r = 0; r < rows; ++r) sums[first + b][row + r] = tile[b][r];
        }
      });
    }
  };
  constexpr int tile_rows = register_count == 32 ? 5 : 2;
  Index row = 0;
  for (; row + tile_rows <= length; row += tile_rows)
    combine_rows(row, std::integral_constant<int, tile_rows>{});
  for (; row < length; ++row) combine_rows(row, std::integral_constant<int, 1>{});
}

template <class P>
P Basis<P>::subtract_and_dot(Lanes* target, P weight, const Lanes* source, const Lanes* other) const {
  const auto term = [=](Index i) {
    target[i] -= weight * source[i];
    return target[i] * other[i];
  };
  Lanes even = term(0);
  Lanes odd{};
  for (Index i = 1; i < registers_; i += 2) {
    odd += term(i);
    even += term(i + 1);
  }
  return collapse<P>(even + odd);
}

template <class P>
void Basis<P>::divide(Lanes* vector, P divisor) const {
  const P factor = 1 / divisor;
  for (Lanes& part : std::span(vector, registers_)) part *= factor;
}

template class Basis<double>;
template class Basis<Lanes>;

}  // namespace varilens::eigen
