// Polynomials on a tree, in Newton's form. The factor of degree j in an input is
//   N_0 = 1,   N_j(x) = N_{j-1}(x) (x - knot_{j-1}) scale_j,
// and a polynomial has a row of coefficients for each member, with a column for each output.
#pragma once

#include "common/execution.hpp"
#include "sparse_grid/tree.hpp"

namespace varilens::sparse_grid {

struct Basis {
  Tree tree;
  std::span<const double> knots, scales;  // one of each for each factor

  // As Tree::check, also for a polynomial with this many rows.
  Index check(Index coefficient_rows) const {
    const Index depth = tree.check();
    require(std::ssize(knots) == tree.factor_count() && scales.size() == knots.size(),
            "each factor needs a knot and a scale");
    require(coefficient_rows == tree.size(), "each member of the grid needs a row of coefficients");
    return depth;
  }
};

// Y is (points, outputs).
void evaluate(const Basis& basis, MatrixView<const double> coefficients, MatrixView<const double> X,
              MatrixView<double> Y, Execution& execution);

// Each row of `gradients` holds an (outputs, inputs) matrix.
void differentiate(const Basis& basis, MatrixView<const double> coefficients, MatrixView<const double> X,
                   MatrixView<double> gradients, Execution& execution);

// Each member's own product at each point: (points, members).
void tabulate(const Basis& basis, MatrixView<const double> X, MatrixView<double> table, Execution& execution);

// Turns values at the nodes into the coefficients of their interpolant, the hierarchical surpluses. The lines
// must be those of the basis's tree.
void hierarchize(const Basis& basis, const Lines& lines, MatrixView<const double> values,
                 MatrixView<double> surpluses, Execution& execution);

// Turns surpluses, each row times its weight, into coefficients of the orthonormal polynomials for which
//   x p_j = p_{j+1} / scale_{j+1} + centre_j p_j + p_{j-1} / scale_j.
// Each column comes in a unit of its own, a power of two in which its squares cannot overflow.
void orthonormalize(const Basis& basis, const Lines& lines, std::span<const double> centres,
                    MatrixView<const double> surpluses, std::span<const double> weights,
                    MatrixView<double> coefficients, std::span<double> units, Execution& execution);

}  // namespace varilens::sparse_grid
