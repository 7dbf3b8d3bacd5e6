// Evaluates a function at the rows of a matrix. A kernel is written once, for a value type that is either a
// Panel of points or, where there are too few to fill one, a plain double. Points must be finite.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/execution.hpp"
#include "common/panel.hpp"
#include "common/transpose.hpp"

namespace varilens {

namespace points_detail {

constexpr int lanes = Panel::lanes;

inline void require_finite(MatrixView<const double> X) {
  const double* end = X.data + X.rows * X.cols;
  const double* fault = std::find_if_not(X.data, end, [](double x) { return std::isfinite(x); });
  if (fault == end) return;
  throw std::invalid_argument("X has a NaN or infinite value in row " +
                              std::to_string((fault - X.data) / X.cols));
}

inline void write_points(const Panel* y, MatrixView<double> Y, Index first) {
  for (Index p = 0; p < Panel::packs && first < Y.rows; ++p, first += lanes) {
    const Index count = std::min<Index>(lanes, Y.rows - first);
    Index j = 0;
    for (; count == lanes && j + lanes <= Y.cols; j += lanes) {
      move_square([&](int l) { return y[j + l].pack[p]; },
                  [&](int l, Lanes row) { store(&Y(first + l, j), row); });
    }
    for (; j < Y.cols; ++j) {
      for (Index l = 0; l < count; ++l) Y(first + l, j) = y[j].pack[p][l];
    }
  }
}

}  // namespace points_detail

// Fills a panel for each column of X, from row `first` on. Lanes beyond the last row repeat it.
inline void read_points(MatrixView<const double> X, Index first, Panel* x) {
  using namespace points_detail;
  Lanes zero{};  // unless it meets a NaN or an infinity
  for (Index p = 0; p < Panel::packs; ++p) {
    const double* rows[lanes];
    for (int l = 0; l < lanes; ++l) rows[l] = &X(std::min(first + p * lanes + l, X.rows - 1), 0);
    Index k = 0;
    for (; k + lanes <= X.cols; k += lanes) {
      Lanes own{};
      move_square([&](int l) { return load<Lanes>(rows[l] + k); },
                  [&](int l, Lanes column) { x[k + l].pack[p] = column, own += column * 0; });
      zero += own;
    }
    for (; k < X.cols; ++k) {
      Lanes column;
      for (int l = 0; l < lanes; ++l) column[l] = rows[l][k];
      x[k].pack[p] = column, zero += column * 0;
    }
  }
  if (sum_lanes(zero) != 0) require_finite(X);
}

// Calls function(const Panel* x, Panel* y, Panel* scratch) to fill each row of Y from that row of X.
// `operations` roughly counts the arithmetic of one point.
template <class Function>
void map_panels(MatrixView<const double> X, MatrixView<double> Y, Index scratch_size, Index operations,
                Execution& execution, const Function& function) {
  require(X.rows == Y.rows, "there must be one row of results for each point");
  constexpr Index task_operations = Index{1} << 22;  // several times the cost of starting a thread
  const Index task_rows = Panel::points * ceil_div(task_operations, Panel::points * (operations + 1));
  std::vector<std::vector<Panel>> memory(execution.threads());
  execution.parallel_for(ceil_div(X.rows, task_rows), [&](Index task, int worker) {
    memory[worker].resize(X.cols + Y.cols + scratch_size);
    Panel* x = memory[worker].data();
    Panel* y = x + X.cols;
    const Index end = std::min(X.rows, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += Panel::points) {
      read_points(X, first, x);
      // The next points arrive from memory while these are worked on.
      const Index ahead = std::min({(first + 2 * Index{Panel::points}) * X.cols, X.rows * X.cols,
                                    (first + Panel::points) * X.cols + 1024});
      for (Index i = (first + Panel::points) * X.cols; i < ahead; i += 8) __builtin_prefetch(X.data + i);
      function(x, y, y + Y.cols);
      points_detail::write_points(y, Y, first);
    }
  });
}

// The same with plain doubles, for the few rows from `first` on.
template <class Function>
void map_lone_points(MatrixView<const double> X, MatrixView<double> Y, Index scratch_size,
                     const Function& function, Index first = 0) {
  require(X.rows == Y.rows, "there must be one row of results for each point");
  std::vector<Lanes> scratch(ceil_div(scratch_size, Panel::lanes));
  for (Index i = first; i < X.rows; ++i) {
    bool finite = true;
    for (const double x : X.row(i)) finite &= x * 0 == 0;
    if (!finite) points_detail::require_finite(X);
    function(X.row(i).data(), Y.row(i).data(), reinterpret_cast<double*>(scratch.data()));
  }
}

// Panels, and lone points for a last few rows that would leave one nearly empty.
template <class Function>
void map_points(MatrixView<const double> X, MatrixView<double> Y, Index scratch_size, Index operations,
                Execution& execution, const Function& function) {
  require(X.rows == Y.rows, "there must be one row of results for each point");
  const Index leftover = X.rows % Panel::points;
  const Index rows = X.rows - (5 * leftover < Panel::points ? leftover : 0);
  if (rows > 0)
    map_panels(X.middle_rows(0, rows), Y.middle_rows(0, rows), scratch_size, operations, execution, function);
  if (rows < X.rows) map_lone_points(X, Y, scratch_size, function, rows);
}

}  // namespace varilens
