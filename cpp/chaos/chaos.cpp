#include "chaos/chaos.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "chaos/block.hpp"
#include "chaos/symmetric.hpp"

namespace varilens::chaos {
namespace {

constexpr int packs = Block::packs;
constexpr Index block_size = Block::size;
constexpr Index points_per_task = 480;

template <class Body>
void for_each_task(Index points, Execution& execution, const Body& body) {
  execution.parallel_for(ceil_div(points, points_per_task), [&](Index task, int) {
    const Index first = task * points_per_task;
    body(first, std::min(first + points_per_task, points));
  });
}

// Fills functions[1...] for one numeric input, whose rows of the table are `recurrence`.
void recur(std::span<const double> map, MatrixView<const double> recurrence, const double* x, Index stride,
           Index count, std::span<Block> functions) {
  const bool is_warped = static_cast<int>(map[kind]) == warped;
  std::array<double, block_size> scaled{};
  for (Index i = 0; i < count; ++i) scaled[i] = (x[i * stride] - map[centre]) / map[width];
  const Block u = Block::read(scaled.data(), block_size);
  for (Index i = 0; is_warped && i < count; ++i) {
    scaled[i] = (std::asinh(scaled[i]) - map[shift]) / map[spread];
  }
  const Block t = Block::read(scaled.data(), block_size);
  Block s{};
  for (int i = 0; i < packs; ++i) {
    const Lanes squashed = t.pack[i] / lane_sqrt(t.pack[i] * t.pack[i] + map[knee] * map[knee]);
    s.pack[i] = lane_min(lane_max(squashed, broadcast<Lanes>(map[low])), broadcast<Lanes>(map[high]));
  }

  const Index seeds = is_warped ? 4 : 3;
  Block power = 1.0;
  functions[0] = power;
  for (Index j = 1; j <= recurrence.rows; ++j) {
    Block seed = u;
    if (j > seeds) {
      seed = s * functions[j - 1];
    } else if (!is_warped || j != 2) {
      seed = power = power * t;
    }
    Block value = seed * recurrence(j - 1, j);
    for (Index i = 0; i < j; ++i) value += recurrence(j - 1, i) * functions[i];
    functions[j] = value;
  }
}

void look_up(MatrixView<const double> table, double code, double* values, Index stride) {
  require(code >= 0 && code < static_cast<double>(table.cols), "a category's code is out of range");
  for (Index j = 0; j < table.rows; ++j) values[j * stride] = table(j, static_cast<Index>(code));
}

}  // namespace

void basis_values(const Basis& basis, MatrixView<const double> points, MatrixView<double> values,
                  Execution& execution) {
  const Index inputs = points.cols;
  require(basis.maps.rows == inputs && basis.maps.cols == map_size && std::ssize(basis.offsets) == inputs + 1,
          "the basis does not match the number of inputs");
  require(basis.offsets[0] == 1 && basis.offsets[inputs] == basis.table.rows &&
              std::ranges::is_sorted(basis.offsets),
          "the basis's offsets do not match its table");
  for (Index k = 0; k < inputs; ++k) {
    require(basis.offsets[k + 1] - basis.offsets[k] < basis.table.cols, "the basis's table is too narrow");
  }
  for_each_task(points.rows, execution, [&](Index first, Index end) {
    std::vector<Block> functions(basis.table.cols);
    std::fill(&values(0, first), &values(0, first) + (end - first), 1.0);
    for (Index k = 0; k < inputs; ++k) {
      const Index offset = basis.offsets[k];
      const auto table = basis.table.middle_rows(offset, basis.offsets[k + 1] - offset);
      if (table.rows == 0) continue;
      if (static_cast<int>(basis.maps(k, kind)) == categorical) {
        for (Index i = first; i < end; ++i) look_up(table, points(i, k), &values(offset, i), values.cols);
        continue;
      }
      for (Index i = first; i < end; i += block_size) {
        const Index count = std::min(block_size, end - i);
        recur(basis.maps.row(k), table, &points(i, k), inputs, count, functions);
        for (Index j = 0; j < table.rows; ++j) functions[j + 1].write(&values(offset + j, i), count);
      }
    }
  });
}

void sum_terms(MatrixView<const double> values, MatrixView<const std::int64_t> terms,
               std::span<const double> weights, std::span<const std::int64_t> slots, MatrixView<double> sums,
               Execution& execution) {
  require(std::ssize(weights) == terms.rows && std::ssize(slots) == terms.rows,
          "each term needs a weight and a slot");
  for (Index p = 0; p < terms.rows; ++p) {
    require(slots[p] >= 0 && slots[p] < sums.rows, "a slot is out of range");
    for (const auto f : terms.row(p)) require(f >= 0 && f < values.rows, "a term's factor is out of range");
  }
  for_each_task(values.cols, execution, [&](Index first, Index end) {
    const Index count = end - first;
    std::vector<bool> started(sums.rows);
    std::array<double, points_per_task> product{};
    for (Index p = 0; p < terms.rows; ++p) {
      std::fill_n(product.begin(), count, weights[p]);
      for (const auto f : terms.row(p)) {
        if (f == 0) break;
        const double* factor = &values(f, first);
        for (Index i = 0; i < count; ++i) product[i] *= factor[i];
      }
      double* sum = &sums(slots[p], first);
      if (started[slots[p]]) {
        for (Index i = 0; i < count; ++i) sum[i] += product[i];
      } else {
        std::copy_n(product.begin(), count, sum);
        started[slots[p]] = true;
      }
    }
    for (Index slot = 0; slot < sums.rows; ++slot) {
      if (!started[slot]) std::fill_n(&sums(slot, first), count, 0.0);
    }
  });
}

void symmetric_sums(MatrixView<const double> factors, MatrixView<const double> weights,
                    MatrixView<double> sums, MatrixView<double> slopes) {
  const Index orders = weights.rows;
  require(orders > 0 && (weights.cols == factors.cols || weights.cols == 1),
          "the weights need one column, or one for each point");
  std::vector<Block> some(factors.rows);
  std::vector<Block> own(orders);
  for (Index i = 0; i < factors.cols; i += Block::size) {
    const Index count = factors.cols - i;
    for (Index k = 0; k < factors.rows; ++k) some[k] = Block::read(&factors(k, i), count);
    const SymmetricSums found(some, orders);
    for (Index m = 0; m < orders; ++m) {
      found[m].write(&sums(m, i), count);
      own[m] = weights.cols == 1 ? weights(m, 0) : Block::read(&weights(m, i), count);
    }
    const auto by_factor = found.slopes(own);
    for (Index k = 0; k < factors.rows; ++k) by_factor[k].write(&slopes(k, i), count);
  }
}

}  // namespace varilens::chaos
