// Sparse matrices of piecewise linear (P1) finite elements.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fem/mesh.hpp"

namespace varilens::fem {

// A matrix in compressed sparse row form, with ascending columns.
struct SparseRows {
  std::span<double> values;
  std::span<std::int32_t> columns;
  std::span<std::int32_t> starts;
};

// Finds a mesh's sparsity pattern once, then assembles any number of matrices on it. Each row is summed
// from the cells around its node, so threads never meet and their number changes no bit of the result.
// Coefficients hold one value for each cell, or one for all. Vector unknowns are numbered node by node.
class Assembler {
 public:
  Assembler(MeshView mesh, Execution& execution);

  Index dimension() const { return dimension_; }
  Index nodes() const { return std::ssize(points_) / dimension_; }
  Index node_pairs() const { return std::ssize(neighbours_.items); }

  // The integrals of coefficient * grad u . grad v: node_pairs() entries.
  void stiffness(std::span<const double> coefficient, SparseRows matrix, Execution& execution) const;

  // The integrals of density * u . v, given each cell's mass: components * node_pairs() entries.
  void mass(std::span<const double> cell_masses, int components, SparseRows matrix,
            Execution& execution) const;

  // The integrals of lambda div u div v + 2 mu eps(u) : eps(v): dimension()^2 * node_pairs() entries.
  void elasticity(std::span<const double> lambda, std::span<const double> mu, SparseRows matrix,
                  Execution& execution) const;

 private:
  template <int Dim, int Rows, int Columns, class Element>
  void assemble(SparseRows matrix, Execution& execution, const Element& element) const;

  Index cells() const { return std::ssize(cells_) / (dimension_ + 1); }

  Index dimension_;
  std::vector<double> points_;
  std::vector<std::int32_t> cells_;
  NodeLists corners_;
  NodeLists neighbours_;
};

}  // namespace varilens::fem
