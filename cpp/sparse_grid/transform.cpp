// On a downward-closed set, a tensor product of triangular maps can be applied one input at a time, along
// the lines of members that differ only in that input's degree.
#include <algorithm>
#include <cmath>

#include "sparse_grid/polynomial.hpp"

namespace varilens::sparse_grid {
namespace {

// A line's coefficients for one output, copied together so that loops can run along the line.
struct Column {
  double* data;
  Index length;

  // Takes `weight` times the entry before it from entry i, and then scales it.
  void settle(Index i, double weight, double scale) const {
    data[i] = (data[i] - weight * data[i - 1]) * scale;
  }

  // Adds sign * weights[i] times entry `source` to each entry i in [first, last).
  void spread(Index source, Index first, Index last, double sign, const double* weights) const {
    const double value = sign * data[source];
    for (Index i = first; i < last; ++i) data[i] += weights[i] * value;
  }
};

// The same for several outputs, in place: loops run along the outputs.
struct Rows {
  double* data;
  Index cols;
  const Id* members;
  Index length;

  double* row(Index i) const { return data + members[i] * cols; }

  void settle(Index i, double weight, double scale) const {
    const double* before = row(i - 1);
    double* own = row(i);
    for (Index j = 0; j < cols; ++j) own[j] = (own[j] - weight * before[j]) * scale;
  }

  void spread(Index source, Index first, Index last, double sign, const double* weights) const {
    const double* from = row(source);
    for (Index i = first; i < last; ++i) {
      const double weight = sign * weights[i];
      double* to = row(i);
      for (Index j = 0; j < cols; ++j) to[j] += weight * from[j];
    }
  }
};

// Calls transform(first_factor, line, scratch) on each line, with two numbers a member in scratch. Memory
// sets the pace, and a second thread only slows it.
template <class Transform>
void sweep(const Lines& all, MatrixView<double> values, Execution& execution, const Transform& transform) {
  std::vector<double> column(all.longest), scratch(2 * static_cast<std::size_t>(all.longest));
  const Id* members = all.members.data();
  for (const auto [first_factor, length] : all.lines) {
    if (length * values.cols > 1 << 14) execution.checkpoint();
    if (values.cols == 1) {
      for (Index i = 0; i < length; ++i) column[i] = values.data[members[i]];
      transform(first_factor, Column{column.data(), length}, scratch.data());
      for (Index i = 0; i < length; ++i) values.data[members[i]] = column[i];
    } else {
      transform(first_factor, Rows{values.data, values.cols, members, length}, scratch.data());
    }
    members += length;
  }
}

}  // namespace

void hierarchize(const Basis& basis, const Lines& lines, MatrixView<const double> values,
                 MatrixView<double> surpluses, Execution& execution) {
  basis.check(values.rows);
  require(surpluses.rows == values.rows && surpluses.cols == values.cols, "the results have the wrong shape");
  std::copy_n(values.data, values.rows * values.cols, surpluses.data);
  sweep(lines, surpluses, execution, [&](Id first_factor, const auto& line, double* newton) {
    const double* knots = &basis.knots[first_factor];
    std::fill_n(newton, line.length, 1.0);
    // Forward substitution, in which newton[i] = N_j(knot_i) is column j of the matrix.
    for (Index j = 1; j < line.length; ++j) {
      line.spread(j - 1, j + 1, line.length, -1, newton);
      const double weight = newton[j];
      const double knot = knots[j - 1], scale = basis.scales[first_factor + j];
      for (Index i = j; i < line.length; ++i) newton[i] *= (knots[i] - knot) * scale;
      line.settle(j, weight, 1 / newton[j]);
    }
  });
}

void orthonormalize(const Basis& basis, const Lines& lines, std::span<const double> centres,
                    MatrixView<const double> surpluses, std::span<const double> weights,
                    MatrixView<double> coefficients, std::span<double> units, Execution& execution) {
  basis.check(surpluses.rows);
  require(centres.size() == basis.scales.size() && std::ssize(weights) == surpluses.rows,
          "each factor needs a centre, and each member a weight");
  require(coefficients.rows == surpluses.rows && coefficients.cols == surpluses.cols &&
              std::ssize(units) == surpluses.cols,
          "the results have the wrong shape");
  std::vector<double> inverses(units.size(), 1e-300);  // at first, each column's largest size
  for (Index i = 0; i < surpluses.rows; ++i) {
    for (Index j = 0; j < surpluses.cols; ++j) inverses[j] = std::max(inverses[j], std::abs(surpluses(i, j)));
  }
  for (Index j = 0; j < surpluses.cols; ++j) {
    units[j] = std::ldexp(1.0, std::ilogb(inverses[j]));
    inverses[j] = 1 / units[j];
  }
  for (Index i = 0; i < surpluses.rows; ++i) {
    for (Index j = 0; j < surpluses.cols; ++j)
      coefficients(i, j) = weights[i] * inverses[j] * surpluses(i, j);
  }
  std::vector<double> spreads(basis.scales.size());
  std::ranges::transform(basis.scales, spreads.begin(), [](double scale) { return 1 / scale; });
  sweep(lines, coefficients, execution, [&](Id first_factor, const auto& line, double* newton) {
    const double* centre = &centres[first_factor];
    const double* spread = &spreads[first_factor];
    double* next = newton + line.length;
    // newton holds the orthonormal coefficients of N_j, of which the last is 1.
    newton[0] = 1;
    for (Index j = 1; j < line.length; ++j) {
      const double knot = basis.knots[first_factor + j - 1], scale = basis.scales[first_factor + j];
      newton[j] = 0;
      for (Index m = 0; m < j; ++m) {
        const double below = m > 0 ? spread[m] * newton[m - 1] : 0;
        next[m] = (below + (centre[m] - knot) * newton[m] + spread[m + 1] * newton[m + 1]) * scale;
      }
      next[j] = 1;
      std::swap(newton, next);
      line.spread(j, 0, j, 1, newton);
    }
  });
}

}  // namespace varilens::sparse_grid
