// The parametric eigenproblem K(y) u = lambda M(y) u, and the sweep that solves it for many y.
#pragma once

#include <exception>
#include <vector>

#include "common/execution.hpp"
#include "eigen/affine_matrix.hpp"
#include "eigen/ordering.hpp"
#include "eigen/structure.hpp"

namespace varilens::eigen {

// K(y) = K_0 + sum_m y_m K_m, and M(y) likewise, with the unknowns in elimination order.
struct Pencil {
  AffineMatrix stiffness;
  AffineMatrix mass;
  Structure structure;
  std::vector<int> position;  // of each of the caller's unknowns
  Index parameters;
  bool constant_mass;

  Pencil(int size, std::span<const Triplets> stiffness_terms, std::span<const Triplets> mass_terms,
         const Dissection& dissection);

  // A dense pencil, which needs no ordering. Mass terms that are left out are zero.
  Pencil(int size, DenseTerms stiffness_terms, DenseTerms mass_terms);

  int size() const { return stiffness.size(); }

 private:
  void renumber(const std::vector<int>& moves);
};

// Where a sweep writes. An empty span means that the result is not wanted.
struct SweepOutput {
  MatrixView<double> values;      // samples x k
  std::span<double> vectors;      // samples x k x unknowns, with u' M u = 1
  std::span<double> derivatives;  // samples x k x parameters
};

// A sample that has no answer.
struct Unsolvable : std::exception {
  const char* cause;  // a key of the messages in varilens.eigen.errors
  Index finite_count;
  Index sample = 0;

  explicit Unsolvable(const char* why, Index finite = 0) : cause(why), finite_count(finite) {}
  const char* what() const noexcept override { return cause; }
};

// Finds the smallest eigenvalues at each row of `samples`, to the relative `tolerance`.
// Throws Unsolvable for the first row that has no answer.
void sweep(const Pencil& pencil, MatrixView<const double> samples, double tolerance,
           const SweepOutput& output, Execution& execution);

}  // namespace varilens::eigen
