// With C_k(j, l) the covariance of g_jk and g_lk, and products taken entry by entry,
//   variance = c' (prod_k (1 + C_k) - 1) c,    total variance of k = c' (C_k prod_{i != k} (1 + C_i)) c.
// A task takes one neuron l in each lane, and runs over the neurons j up to them.
#include "elm/variances.hpp"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "common/share_out.hpp"
#include "elm/double_double.hpp"

namespace varilens::elm {
namespace {

constexpr Index width = width_of<Lanes>;

template <class Number>
Number product(Lanes a, Lanes b) {
  if constexpr (std::is_same_v<Number, Lanes>) {
    return a * b;
  } else {
    return DoubleDouble::exact_product(a, b);
  }
}

// Adds the lanes without losing the low digits, since their values may still cancel.
double reduce(const DoubleDouble& x) {
  DoubleDouble sum;
  for (Index lane = 0; lane < width; ++lane) {
    sum = sum + DoubleDouble{broadcast<Lanes>(x.high[lane]), broadcast<Lanes>(x.low[lane])};
  }
  return sum.high[0] + sum.low[0];
}

// Row `first + lane` of the matrix in each lane, or zeros past its end.
std::vector<Lanes> rows_in_lanes(MatrixView<const double> matrix, Index first) {
  std::vector<Lanes> panel(matrix.cols);
  for (Index lane = 0; lane < std::min(width, matrix.rows - first); ++lane) {
    for (Index column = 0; column < matrix.cols; ++column) panel[column][lane] = matrix(first + lane, column);
  }
  return panel;
}

// Adds to `sums`, which is (outputs, inputs + 1), the pairs whose later neuron is in the block at `first`.
template <class Number, int Rows>
void add_block(MatrixView<const double> factors, std::span<const std::int64_t> ends,
               MatrixView<const double> coefficients, Index first, std::span<DoubleDouble> sums) {
  static_assert(width % Rows == 0);
  const Index inputs = std::ssize(ends);
  const Number one{broadcast<Lanes>(1)};
  const std::vector<Lanes> panel = rows_in_lanes(factors, first);
  std::vector<Number> covariances(inputs * Rows), terms((inputs + 1) * Rows), partial(sums.size());

  for (Index j = 0; j < std::min(first + width, factors.rows); j += Rows) {
    const double* rows[Rows];
    for (int r = 0; r < Rows; ++r) rows[r] = &factors(std::min(j + r, factors.rows - 1), 0);

    Number excess[Rows] = {};  // the product so far, less one
    for (Index k = 0, column = 0; k < inputs; ++k) {
      Number dots[Rows] = {};
      for (; column < ends[k]; ++column) {
        for (int r = 0; r < Rows; ++r) {
          dots[r] = dots[r] + product<Number>(broadcast<Lanes>(rows[r][column]), panel[column]);
        }
      }
      for (int r = 0; r < Rows; ++r) {
        covariances[k * Rows + r] = dots[r];
        terms[k * Rows + r] = dots[r] + dots[r] * excess[r];
        excess[r] = excess[r] + terms[k * Rows + r];
      }
    }
    for (int r = 0; r < Rows; ++r) {
      terms[inputs * Rows + r] = excess[r];
      Number later = one;
      for (Index k = inputs - 1; k >= 0; --k) {
        terms[k * Rows + r] = terms[k * Rows + r] * later;
        later = later + later * covariances[k * Rows + r];
      }
    }

    const double copies = j < first ? 2 : 1;  // a pair outside the diagonal block stands for its mirror too
    for (Index o = 0; o < coefficients.cols; ++o) {
      Number weights[Rows];
      for (int r = 0; r < Rows; ++r) {
        weights[r] = Number{broadcast<Lanes>(j + r < factors.rows ? copies * coefficients(j + r, o) : 0)};
      }
      for (Index k = 0; k <= inputs; ++k) {
        Number sum = partial[o * (inputs + 1) + k];
        for (int r = 0; r < Rows; ++r) sum = sum + weights[r] * terms[k * Rows + r];
        partial[o * (inputs + 1) + k] = sum;
      }
    }
  }

  const std::vector<Lanes> own_weights = rows_in_lanes(coefficients, first);
  for (Index i = 0; i < std::ssize(sums); ++i) {
    sums[i] = sums[i] + DoubleDouble{partial[i]} * DoubleDouble{own_weights[i / (inputs + 1)]};
  }
}

}  // namespace

void total_variances(MatrixView<const double> factors, std::span<const std::int64_t> ends,
                     MatrixView<const double> coefficients, bool extended, MatrixView<double> variances,
                     Execution& execution) {
  require(!ends.empty() && ends.front() >= 0 && ends.back() == factors.cols && std::ranges::is_sorted(ends),
          "the inputs must divide the columns of the factors");
  require(coefficients.rows == factors.rows, "each neuron needs a row of coefficients");
  require(variances.rows == coefficients.cols && variances.cols == std::ssize(ends) + 1,
          "the variances have the wrong shape");

  const Index blocks = ceil_div(factors.rows, width);
  const Index count = variances.rows * variances.cols;
  std::vector<std::vector<DoubleDouble>> sums(std::min<Index>(execution.threads(), blocks),
                                              std::vector<DoubleDouble>(count));
  const Index operations = factors.rows * factors.rows * (factors.cols + count) * (extended ? 8 : 1);
  share_out(execution, blocks, operations, [&](Index task, int worker) {
    const Index first = (blocks - 1 - task) * width;  // the longest first
    if (extended) {
      add_block<DoubleDouble, 2>(factors, ends, coefficients, first, sums[worker]);
    } else {
      add_block<Lanes, width>(factors, ends, coefficients, first, sums[worker]);
    }
  });
  for (Index i = 0; i < count; ++i) {
    DoubleDouble total;
    for (const auto& of_worker : sums) total = total + of_worker[i];
    variances.data[i] = reduce(total);
  }
}

}  // namespace varilens::elm
