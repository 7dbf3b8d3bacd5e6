// The vectors of a Lanczos run, and the loops that go through them.
#pragma once

#include <array>
#include <span>

#include "common/buffer.hpp"
#include "common/views.hpp"
#include "eigen/batch.hpp"

namespace varilens::eigen {

template <class P>
P* unknowns(Lanes* vector) {
  return reinterpret_cast<P*>(vector);
}

// A vector is a whole number of registers, padded with zeros.
template <class P>
class Basis {
 public:
  // A weight, or a product, for each of two vectors.
  using Pair = std::array<P, 2>;

  Basis(int unknowns, int capacity);

  Lanes* operator[](int j) { return entries_.data() + j * registers_; }

  // Makes room for the vectors up to j, without moving any, and returns that one.
  Lanes* open(int j);

  // The products of u and w with the first vectors.
  void project(const Lanes* u, const Lanes* w, std::span<Pair> products);

  // Takes multiples of the first vectors from u and w.
  void remove(std::span<const Pair> weights, Lanes* u, Lanes* w);

  // Gives `sums` a weighted sum of the first vectors for each row of `weights`.
  void combine(MatrixView<const P> weights, Basis& sums);

  // target -= weight * source, then the product of target with `other`.
  P subtract_and_dot(Lanes* target, P weight, const Lanes* source, const Lanes* other) const;

  P norm(Lanes* vector) const { return root(subtract_and_dot(vector, P{}, vector, vector)); }
  void divide(Lanes* vector, P divisor) const;

 private:
  int unknowns_;
  Index registers_;
  Buffer<Lanes> entries_;
};

}  // namespace varilens::eigen
