// The orthonormal functions of each input, and expansions in their products, at many points.
#pragma once

#include <cstdint>
#include <span>

#include "chaos/model.hpp"
#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::chaos {

// The columns of Basis::maps. With u = (x - centre) / width, the coordinate t is u, or for a warped input
// (asinh(u) - shift) / spread; and s = t / sqrt(knee^2 + t^2), held within [low, high].
enum Map : std::uint8_t { kind, centre, width, shift, spread, knee, low, high, map_size };
enum Kind : std::uint8_t { plain, warped, categorical };

// Input k owns the functions offsets[k] to offsets[k + 1] - 1; function 0 is the constant. A category's
// value is read from the function's row of `table`. Otherwise the input's j-th function, from j = 1, is
//     table(f, j) * seed_j + sum over i < j of table(f, i) * function_i,
// with the seeds t, u (only if warped), t^2, t^3, and from there on s times the function before.
struct Basis {
  MatrixView<const double> maps;
  std::span<const std::int64_t> offsets;
  MatrixView<const double> table;
};

// Each point is a row of X. An input's functions may come ready: `given` is empty, or has for each input
// either no data or a row for each function and a column for each point.
struct Points {
  MatrixView<const double> X;
  std::span<const MatrixView<const double>> given;
};

// A row for each function and a column for each point.
void basis_values(const Basis& basis, const Points& points, MatrixView<double> values, Execution& execution);

// From a row for each.
std::vector<Term> terms_of(MatrixView<const std::int64_t> rows);

// A row for each point and a column for each expansion. Functions above those in use are not formed.
void evaluate(const Basis& basis, const Points& points, std::span<const Expansion> expansions,
              MatrixView<double> results, Execution& execution);

// Row m of `sums` is e_m, the sum of the products of every m different rows of `factors`. Row k of `slopes`
// is the derivative of sum_m weights.row(m) e_m by factor k.
void symmetric_sums(MatrixView<const double> factors, MatrixView<const double> weights,
                    MatrixView<double> sums, MatrixView<double> slopes);

}  // namespace varilens::chaos
