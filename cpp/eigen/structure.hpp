// The symbolic analysis: where the factor of K - shift M has entries. All samples share it.
#pragma once

#include <vector>

#include "eigen/affine_matrix.hpp"

namespace varilens::eigen {

// Consecutive columns that share their rows. Its `height` rows start with its own `width` columns.
struct Supernode {
  int first;
  int width;
  int height;
  int children;  // how many of the latest unfinished supernodes pass their updates to it
  Index rows;    // where its rows start in Structure::rows
  int stack;     // its update is made on one of two stacks, while its children's lie on the other

  Index factor_size() const { return Index{width} * height - Index{width} * (width - 1) / 2; }
};

struct Structure {
  std::vector<Supernode> supernodes;
  std::vector<int> rows;
  Index factor_size = 0;
  int largest_front = 0;
  double work = 0;  // floating-point operations of one factorisation

  // The unknowns must be in the order that fill_reducing_positions gives.
  static Structure analyse(const AffineMatrix& a, const AffineMatrix& b);

  std::span<const int> rows_of(const Supernode& node) const {
    return std::span(rows).subspan(node.rows, node.height);
  }
};

}  // namespace varilens::eigen
