// On a downward-closed set, a tensor product of triangular maps can be applied one input at a time, along
// the lines of members that differ only in that input's degree.
#include <algorithm>

#include "sparse_grid/polynomial.hpp"

namespace varilens::sparse_grid {
namespace {

struct Lines {
  struct Line {
    Id first_factor, length;
  };
  std::vector<Line> lines;  // ordered by input
  std::vector<Id> members;  // line after line, from degree 0 up
  Id longest = 0;
};

Lines find_lines(const Tree& tree) {
  const Links links(tree);
  // A step leads to a member from the one that is a degree lower in one input.
  struct Step {
    Id from, to, factor;
  };
  std::vector<std::vector<Step>> steps(tree.inputs());
  std::vector<std::vector<Step>> path(tree.check() + 1);  // the steps to the latest member of each depth
  for (Id i = 1; i < tree.size(); ++i) {
    const Id factor = tree.factors[i];
    const Id degree = factor - tree.starts[links.input_of(factor)];
    auto& own = path[tree.depths[i]];
    own.clear();
    for (const Step& step : path[tree.depths[i] - 1]) {
      own.push_back({links.child(step.from, factor), i, step.factor});
    }
    own.push_back({degree == 1 ? links.parent(i) : links.child(links.parent(i), factor - 1), i, factor});
    for (const Step& step : own) {
      require(step.from >= 0 && degree > 0, "the grid's multi-degrees are not downward closed");
      steps[links.input_of(step.factor)].push_back(step);
    }
  }

  Lines result;
  std::vector<Id> above(tree.size(), 0);
  for (Index k = 0; k < tree.inputs(); ++k) {
    const Id first_factor = tree.starts[k];
    for (const Step& step : steps[k]) above[step.from] = step.to;
    for (const Step& step : steps[k]) {
      if (step.factor != first_factor + 1) continue;
      result.members.push_back(step.from);
      Id length = 1;
      for (Id i = step.to; i != 0 && first_factor + length < tree.starts[k + 1]; i = above[i], ++length) {
        result.members.push_back(i);
      }
      result.lines.push_back({first_factor, length});
      result.longest = std::max(result.longest, length);
    }
    for (const Step& step : steps[k]) above[step.from] = 0;
  }
  return result;
}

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
  Index stride, cols;
  const Id* members;
  Index length;

  double* row(Index i) const { return data + members[i] * stride; }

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

// Copies `source` to `values`, and calls transform(first_factor, line, scratch) on each line of that, with
// two numbers a member in scratch.
template <class Transform>
void sweep(const Basis& basis, MatrixView<const double> source, MatrixView<double> values,
           Execution& execution, const Transform& transform) {
  basis.check(values.rows);
  require(source.rows == values.rows && source.cols == values.cols, "the results have the wrong shape");
  const Lines all = find_lines(basis.tree);
  const Index width = std::max<Index>(ceil_div(values.cols, execution.threads()), 64);
  execution.parallel_for(ceil_div(values.cols, width), [&](Index task, int) {
    const Index first = task * width, cols = std::min(width, values.cols - first);
    for (Index i = 0; i < values.rows; ++i) std::copy_n(&source(i, first), cols, &values(i, first));
    std::vector<double> column(all.longest), scratch(2 * all.longest);
    const Id* members = all.members.data();
    for (const auto [first_factor, length] : all.lines) {
      if (length * cols > 1 << 14) execution.checkpoint();
      if (cols == 1) {
        for (Index i = 0; i < length; ++i) column[i] = values(members[i], first);
        transform(first_factor, Column{column.data(), length}, scratch.data());
        for (Index i = 0; i < length; ++i) values(members[i], first) = column[i];
      } else {
        transform(first_factor, Rows{&values(0, first), values.cols, cols, members, length}, scratch.data());
      }
      members += length;
    }
  });
}

}  // namespace

void hierarchize(const Basis& basis, MatrixView<const double> values, MatrixView<double> surpluses,
                 Execution& execution) {
  sweep(basis, values, surpluses, execution, [&](Id first_factor, const auto& line, double* newton) {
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

void orthonormalize(const Basis& basis, std::span<const double> centres, MatrixView<const double> surpluses,
                    MatrixView<double> coefficients, Execution& execution) {
  require(centres.size() == basis.scales.size(), "each factor needs a centre");
  std::vector<double> spreads(basis.scales.size());
  std::ranges::transform(basis.scales, spreads.begin(), [](double scale) { return 1 / scale; });
  sweep(basis, surpluses, coefficients, execution, [&](Id first_factor, const auto& line, double* newton) {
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
