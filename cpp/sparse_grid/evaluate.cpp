#include <algorithm>

#include "common/points.hpp"
#include "sparse_grid/polynomial.hpp"

namespace varilens::sparse_grid {
namespace {

template <class V>
void fill_factors(const Basis& basis, const V* x, V* factors) {
  for (Index k = 0; k < basis.tree.inputs(); ++k) {
    V value = 1.0;
    for (Index f = basis.tree.starts[k] + 1; f < basis.tree.starts[k + 1]; ++f) {
      value = value * ((x[k] - basis.knots[f - 1]) * basis.scales[f]);
      factors[f] = value;
    }
  }
}

// The products of `count` members, at one multiplication each. path[d] holds the product of the latest
// member of depth d that has children.
template <class V>
void fill_products(const Tree& tree, Index first, Index count, const V* factors, V* path, V* products) {
  const Id* depths = tree.depths.data() + first;
  const Id* last_factors = tree.factors.data() + first;
  if (first == 0) products[0] = path[0] = 1.0;
  for (Index i = first == 0 ? 1 : 0; i < count;) {
    const Id depth = depths[i];
    const V parent = path[depth - 1];
    for (; i < count && depths[i] == depth; ++i) products[i] = parent * factors[last_factors[i]];
    path[depth] = products[i - 1];
  }
}

}  // namespace

void evaluate(const Basis& basis, MatrixView<const double> coefficients, MatrixView<const double> X,
              MatrixView<double> Y, Execution& execution) {
  const Tree& tree = basis.tree;
  const Index depth = basis.check(coefficients.rows);
  require(X.cols == tree.inputs() && Y.cols == coefficients.cols, "the points have the wrong shape");
  const auto at_point = [&]<class V>(const V* x, V* y, V* products) {
    V* factors = products + term_block;
    V* path = factors + tree.factor_count();
    fill_factors(basis, x, factors);
    std::fill_n(y, Y.cols, 0.0);
    for (Index first = 0; first < tree.size(); first += term_block) {
      const Index count = std::min(term_block, tree.size() - first);
      fill_products(tree, first, count, factors, path, products);
      add_products(coefficients.middle_rows(first, count), products, y);
    }
  };
  const Index operations = tree.size() * (Y.cols + 2) + 8 * X.cols;
  map_points(X, Y, term_block + tree.factor_count() + depth + 1, operations, execution, at_point);
}

void tabulate(const Basis& basis, MatrixView<const double> X, MatrixView<double> table,
              Execution& execution) {
  const Tree& tree = basis.tree;
  const Index depth = basis.check(table.cols);
  require(X.cols == tree.inputs(), "the points have the wrong shape");
  const auto at_point = [&]<class V>(const V* x, V* products, V* factors) {
    fill_factors(basis, x, factors);
    fill_products(tree, 0, tree.size(), factors, factors + tree.factor_count(), products);
  };
  map_points(X, table, tree.factor_count() + depth + 1, 8 * tree.size(), execution, at_point);
}

// Reverse-mode differentiation of Horner's rule on the tree, one output at a time.
void differentiate(const Basis& basis, MatrixView<const double> coefficients, MatrixView<const double> X,
                   MatrixView<double> gradients, Execution& execution) {
  const Tree& tree = basis.tree;
  const Index levels = basis.check(coefficients.rows) + 1;
  require(X.cols == tree.inputs() && gradients.cols == coefficients.cols * X.cols,
          "the points have the wrong shape");
  const Links links(tree);
  const auto at_point = [&]<class V>(const V* x, V* gradient, V* factors) {
    V* adjoints = factors + tree.factor_count();  // the output's derivative by each factor
    V* path = adjoints + tree.factor_count();
    V* subtrees = path + levels;  // along the path, each subtree's sum without its ancestors' factors
    fill_factors(basis, x, factors);
    path[0] = 1.0;
    for (Index output = 0; output < coefficients.cols; ++output) {
      std::fill_n(adjoints, tree.factor_count(), 0.0);
      subtrees[0] = 0.0;
      for (Id i = 1; i < tree.size(); ++i) {
        Id depth = tree.depths[i];
        const Id next_depth = i + 1 < tree.size() ? tree.depths[i + 1] : 1;
        V sum = coefficients(i, output);
        if (next_depth > depth) {
          path[depth] = path[depth - 1] * factors[tree.factors[i]];
          subtrees[depth] = sum;
        }
        for (Id finished = i; depth >= next_depth; finished = links.parent(finished), --depth) {
          const Id f = tree.factors[finished];
          adjoints[f] = adjoints[f] + path[depth - 1] * sum;
          sum = subtrees[depth - 1] = subtrees[depth - 1] + factors[f] * sum;
        }
      }
      for (Index k = 0; k < X.cols; ++k) {
        V previous = 1.0, slope = 0.0, sum = 0.0;
        for (Index f = tree.starts[k] + 1; f < tree.starts[k + 1]; previous = factors[f++]) {
          slope = (slope * (x[k] - basis.knots[f - 1]) + previous) * basis.scales[f];
          sum = sum + adjoints[f] * slope;
        }
        gradient[output * X.cols + k] = sum;
      }
    }
  };
  map_points(X, gradients, 2 * (tree.factor_count() + levels), 4 * tree.size() * coefficients.cols, execution,
             at_point);
}

}  // namespace varilens::sparse_grid
