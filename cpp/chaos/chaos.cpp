#include "chaos/chaos.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "common/lanes.hpp"

namespace varilens::chaos {
namespace {

// Four registers of points, so that four chains of multiply-adds are in flight.
constexpr int packs = 4;
constexpr Index lanes = width_of<Lanes>;
constexpr Index block_size = packs * lanes;
constexpr Index points_per_task = 512;

struct Block {
  std::array<Lanes, packs> pack;

  static Block filled(double value) {
    Block block{};
    block.pack.fill(broadcast<Lanes>(value));
    return block;
  }
  static Block read(const double* source, Index count) {
    Block block{};
    if (count == block_size) {
      std::memcpy(&block, source, sizeof block);
    } else {
      std::memcpy(&block, source, count * sizeof(double));
    }
    return block;
  }
  void write(double* target, Index count) const {
    if (count == block_size) {
      std::memcpy(target, this, sizeof *this);
    } else {
      std::memcpy(target, this, count * sizeof(double));
    }
  }
  void add_product(const Block& a, const Block& b) {
    for (int i = 0; i < packs; ++i) pack[i] += a.pack[i] * b.pack[i];
  }
  Block operator*(const Block& other) const {
    Block product{};
    product.add_product(*this, other);
    return product;
  }
};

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
  Block power = Block::filled(1);
  functions[0] = power;
  for (Index j = 1; j <= recurrence.rows; ++j) {
    Block seed = u;
    if (j > seeds) {
      seed = s * functions[j - 1];
    } else if (!is_warped || j != 2) {
      seed = power = power * t;
    }
    Block value = seed * Block::filled(recurrence(j - 1, j));
    for (Index i = 0; i < j; ++i) value.add_product(Block::filled(recurrence(j - 1, i)), functions[i]);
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

// Forward, then reverse-mode differentiation: it never subtracts, so a dominant factor cancels nothing.
void symmetric_sums(MatrixView<const double> factors, MatrixView<const double> weights,
                    MatrixView<double> sums, MatrixView<double> slopes) {
  const Index orders = weights.rows;
  require(orders > 0 && (weights.cols == factors.cols || weights.cols == 1),
          "the weights need one column, or one for each point");
  std::vector<Block> partial((factors.rows + 1) * orders, Block::filled(0));  // over the first k factors
  std::vector<Block> adjoint(orders);
  partial[0] = Block::filled(1);
  for (Index i = 0; i < factors.cols; i += block_size) {
    const Index count = std::min(block_size, factors.cols - i);
    for (Index k = 0; k < factors.rows; ++k) {
      const Block factor = Block::read(&factors(k, i), count);
      const Block* before = &partial[k * orders];
      Block* after = &partial[(k + 1) * orders];
      std::copy_n(before, orders, after);
      for (Index m = 1; m < orders; ++m) after[m].add_product(factor, before[m - 1]);
    }
    for (Index m = 0; m < orders; ++m) {
      partial[factors.rows * orders + m].write(&sums(m, i), count);
      adjoint[m] = weights.cols == 1 ? Block::filled(weights(m, 0)) : Block::read(&weights(m, i), count);
    }
    for (Index k = factors.rows - 1; k >= 0; --k) {
      const Block factor = Block::read(&factors(k, i), count);
      Block slope = Block::filled(0);
      for (Index m = 1; m < orders; ++m) {
        slope.add_product(adjoint[m], partial[k * orders + m - 1]);
        adjoint[m - 1].add_product(factor, adjoint[m]);
      }
      slope.write(&slopes(k, i), count);
    }
  }
}

}  // namespace varilens::chaos
