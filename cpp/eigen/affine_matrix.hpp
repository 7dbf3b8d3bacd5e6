// A sparse symmetric matrix that is a weighted sum of terms.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/views.hpp"

namespace varilens::eigen {

// One term as its caller has it: both triangles, in any order, with duplicates adding up.
struct Triplets {
  std::span<const int> rows;
  std::span<const int> cols;
  std::span<const double> values;
  std::string name;
  double asymmetry = 0;  // the most that counts as round-off, relative to the largest entries of a row
};

// The leading blocks of dense symmetric terms, each of which is a row.
struct DenseTerms {
  MatrixView<const double> terms;
  int stride;  // the size of a whole term
};

// The lower triangle by columns. Every column starts with its diagonal entry.
struct AffineMatrix {
  struct Part {
    int entry;
    int term;
    double value;
  };

  std::vector<int> column_start;
  std::vector<int> rows;
  std::vector<Part> parts;  // ordered by entry, then by term; an entry has at least one

  // Checks that each term is finite and symmetric.
  static AffineMatrix from_terms(int size, std::span<const Triplets> terms);

  // Reads one triangle. An entry that is zero in every term is left out, unless the matrix is to be `full`.
  static AffineMatrix from_blocks(int size, DenseTerms blocks, bool full);

  // Moves unknown i to position[i].
  AffineMatrix renumbered(std::span<const int> position) const;

  int size() const { return static_cast<int>(column_start.size()) - 1; }
  Index entries() const { return std::ssize(rows); }
  std::span<const int> rows_of(int col) const {
    return {rows.data() + column_start[col], rows.data() + column_start[col + 1]};
  }
  bool is_constant() const;

  // Adds x' A_t x to energies[t], for each term t.
  void add_energies(const double* x, std::span<double> energies) const;
};

}  // namespace varilens::eigen
