// Evaluates a function at many points, one point in each lane. A kernel is written once, for a value type
// that is either a Panel of points or, where there are too few to fill one, a plain double.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "common/execution.hpp"
#include "common/lanes.hpp"
#include "common/views.hpp"

namespace varilens {

// One quantity at several points. Several packs let a weight, once loaded, serve several multiplications.
struct Panel {
  static constexpr int packs = register_count / 8;
  static constexpr int lanes = width_of<Lanes>;
  static constexpr int points = packs * lanes;

  std::array<Lanes, packs> pack;

  Panel() = default;
  Panel(double value) { pack.fill(broadcast<Lanes>(value)); }

  template <class Operation>
  static Panel zip(const Panel& a, const Panel& b, Operation operation) {
    Panel result;
    for (int p = 0; p < packs; ++p) result.pack[p] = operation(a.pack[p], b.pack[p]);
    return result;
  }
  friend Panel operator+(const Panel& a, const Panel& b) { return zip(a, b, std::plus{}); }
  friend Panel operator-(const Panel& a, const Panel& b) { return zip(a, b, std::minus{}); }
  friend Panel operator*(const Panel& a, const Panel& b) { return zip(a, b, std::multiplies{}); }
  friend Panel lane_max(const Panel& a, const Panel& b) {
    return zip(a, b, [](Lanes x, Lanes y) { return lane_max(x, y); });
  }
};

namespace panel_detail {

// Keeps `count` sums, at most Count, in registers while the terms stream past.
template <int Count>
void add_tile(Index count, const double* weights, Index stride, std::span<const Panel> terms, Panel* sums) {
  if constexpr (Count > 1) {
    if (count < Count) return add_tile<Count - 1>(count, weights, stride, terms, sums);
  }
  Lanes tile[Count][Panel::packs];
#pragma GCC unroll 32
  for (int i = 0; i < Count * Panel::packs; ++i) {
    tile[i / Panel::packs][i % Panel::packs] = sums[i / Panel::packs].pack[i % Panel::packs];
  }
  for (const Panel& term : terms) {
#pragma GCC unroll 32
    for (int i = 0; i < Count * Panel::packs; ++i) {
      tile[i / Panel::packs][i % Panel::packs] += weights[i / Panel::packs] * term.pack[i % Panel::packs];
    }
    weights += stride;
  }
#pragma GCC unroll 32
  for (int i = 0; i < Count * Panel::packs; ++i) {
    sums[i / Panel::packs].pack[i % Panel::packs] = tile[i / Panel::packs][i % Panel::packs];
  }
}

}  // namespace panel_detail

// The number of terms that stay in the first-level cache.
inline constexpr Index term_block = 64;

// sums[j] += terms[t] * weights(t, j), summed over the rows t of the weights.
inline void add_products(MatrixView<const double> weights, const Panel* terms, Panel* sums) {
  constexpr int widest = 6;
  for (Index first = 0; first < weights.rows; first += term_block) {
    const std::span block(terms + first, std::min(term_block, weights.rows - first));
    for (Index j = 0, tiles = ceil_div(weights.cols, widest); tiles > 0; --tiles) {
      const Index count = tiles > 2 ? widest : ceil_div(weights.cols - j, tiles);
      panel_detail::add_tile<widest>(count, &weights(first, j), weights.cols, block, sums + j);
      j += count;
    }
  }
}

// The same for one point, with the sums in the lanes.
inline void add_products(MatrixView<const double> weights, const double* terms, double* __restrict sums) {
  constexpr int together = 8;
  Index t = 0;
  for (; t + together <= weights.rows; t += together) {
    for (Index j = 0; j < weights.cols; ++j) {
      double sum = 0;
#pragma GCC unroll 8
      for (int i = 0; i < together; ++i) sum += terms[t + i] * weights(t + i, j);
      sums[j] += sum;
    }
  }
  for (; t < weights.rows; ++t) {
    for (Index j = 0; j < weights.cols; ++j) sums[j] += terms[t] * weights(t, j);
  }
}

// Calls function(const V* x, V* y, V* scratch) to fill each row of Y from that row of X, where V is Panel
// or double. `operations` roughly counts the arithmetic of one point.
template <class Function>
void map_points(MatrixView<const double> X, MatrixView<double> Y, Index scratch_size, Index operations,
                Execution& execution, const Function& function) {
  require(X.rows == Y.rows, "there must be one row of results for each point");
  constexpr Index task_operations = Index{1} << 22;  // several times the cost of starting a thread
  const Index task_rows = Panel::points * ceil_div(task_operations, Panel::points * (operations + 1));
  const Index leftover = X.rows % Panel::points;
  const Index panel_rows = X.rows - (5 * leftover < Panel::points ? leftover : 0);

  std::vector<std::vector<Panel>> memory(execution.threads());
  execution.parallel_for(ceil_div(panel_rows, task_rows), [&](Index task, int worker) {
    memory[worker].resize(X.cols + Y.cols + scratch_size);
    Panel* x = memory[worker].data();
    Panel* y = x + X.cols;
    const Index end = std::min(panel_rows, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += Panel::points) {
      const Index count = std::min<Index>(Panel::points, end - first);
      for (int p = 0; p * Panel::lanes < count; ++p) {
        const double* rows[Panel::lanes];
        for (int l = 0; l < Panel::lanes; ++l)
          rows[l] = &X(std::min(first + p * Panel::lanes + l, end - 1), 0);
        for (Index k = 0; k < X.cols; ++k) {
          Lanes column;
          for (int l = 0; l < Panel::lanes; ++l) column[l] = rows[l][k];
          x[k].pack[p] = column;
        }
      }
      function(x, y, y + Y.cols);
      for (Index i = 0; i < count; ++i) {
        for (Index j = 0; j < Y.cols; ++j) Y(first + i, j) = y[j].pack[i / Panel::lanes][i % Panel::lanes];
      }
    }
  });

  std::vector<double> scratch(panel_rows < X.rows ? scratch_size : 0);
  for (Index i = panel_rows; i < X.rows; ++i) function(X.row(i).data(), Y.row(i).data(), scratch.data());
}

}  // namespace varilens
