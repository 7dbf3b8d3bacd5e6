// The dense work of the factorisation: eliminating the leading columns of one frontal matrix.
#pragma once

#include <algorithm>
#include <array>

#include "common/execution.hpp"
#include "eigen/batch.hpp"

namespace varilens::eigen {

// What the pivots of an LDL' factorisation tell.
template <class P>
struct Pivots {
  P negative{};              // by Sylvester's law, the number of negative eigenvalues
  P smallest = splat<P>(1);  // in magnitude, relative to its diagonal entry; zero after a breakdown

  Mask<P> reliable() const { return smallest > 0; }
};

// The lower triangle of a column-major matrix. Columns are padded, so whole registers may overrun them.
template <class P>
class Front {
 public:
  // Columns eliminated together, which sets how often the rest of the front passes through the cache.
  static constexpr int panel_width = samples_in<P> == 1 ? 64 : 32;

  static Index stride_for(int height) { return (height + per_register<P> - 1) | 1; }

  Front(P* data, int height) : data_(data), height_(height), stride_(stride_for(height)) {}

  P* column(int j) const { return data_ + j * stride_; }

  // Turns the first `width` columns into those of G, where A = G S G' and S holds the pivots' signs, and
  // leaves the Schur complement in the rest. G's diagonal is stored inverted. `scale` is A's diagonal.
  void eliminate(int width, const P* scale, Pivots<P>& pivots, Execution& execution) {
    for (panel_ = 0; panel_ < width; panel_ += panel_width) {
      const int panel_end = std::min(width, panel_ + panel_width);
      for (int block = panel_; block < panel_end; block += tile_columns) {
        const int block_end = std::min(panel_end, block + tile_columns);
        update(block, block_end, panel_, block);
        for (int j = block; j < block_end; ++j) {
          update(j, j + 1, block, j);
          pivot(j, scale[j], pivots);
        }
      }
      update(panel_end, height_, panel_, panel_end);
      if (height_ > 4 * panel_width) execution.checkpoint();
    }
  }

 private:
  static constexpr int tile_columns = 4;
  static constexpr int tile_registers = register_count == 32 ? 4 : 3;

  void pivot(int j, P scale, Pivots<P>& pivots) {
    P* entries = column(j);
    const P size = lane_abs(entries[j]);
    const P sign = entries[j] < 0 ? splat<P>(-1) : splat<P>(1);
    pivots.negative += one_where<P>(entries[j] < 0);
    pivots.smallest = size > 0 ? lane_min(size / scale, pivots.smallest) : P{};
    signs_[j - panel_] = sign;
    entries[j] = 1 / root(size);
    const P factor = sign * entries[j];
    for (int i = j + 1; i < height_; ++i) entries[i] *= factor;
  }

  // Subtracts the products of the eliminated columns [from, to) from the columns [first, last).
  void update(int first, int last, int from, int to) {
    if (from == to) return;
    int j = first;
    for (; j + tile_columns <= last; j += tile_columns) update_columns<tile_columns>(j, from, to);
    for (; j + 2 <= last; j += 2) update_columns<2>(j, from, to);
    if (j < last) update_columns<1>(j, from, to);
  }

  template <int Columns>
  void update_columns(int j, int from, int to) {
    std::array<P, panel_width * Columns> multipliers;
    for (int k = from; k < to; ++k) {
      for (int c = 0; c < Columns; ++c)
        multipliers[(k - from) * Columns + c] = signs_[k - panel_] * column(k)[j + c];
    }
    constexpr int tile_rows = tile_registers * per_register<P>;
    int i = j;
    for (; i + tile_rows <= height_; i += tile_rows) {
      update_tile<tile_registers, Columns>(column(j) + i, column(from) + i, multipliers.data(), to - from);
    }
    for (; i < height_; i += per_register<P>) {
      update_tile<1, Columns>(column(j) + i, column(from) + i, multipliers.data(), to - from);
    }
  }

  template <int Registers, int Columns>
  void update_tile(P* target, const P* source, const P* multipliers, int depth) const {
    const Index stride = stride_;
    const auto at = [](auto* entries, int r) { return entries + r * per_register<P>; };
    Lanes tile[Columns][Registers];
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c) {
#pragma GCC unroll 4
      for (int r = 0; r < Registers; ++r) tile[c][r] = load_register(at(target + c * stride, r));
    }
    for (int k = 0; k < depth; ++k, source += stride, multipliers += Columns) {
#pragma GCC unroll 4
      for (int c = 0; c < Columns; ++c) {
#pragma GCC unroll 4
        for (int r = 0; r < Registers; ++r) tile[c][r] -= load_register(at(source, r)) * multipliers[c];
      }
    }
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c) {
#pragma GCC unroll 4
      for (int r = 0; r < Registers; ++r) store_register(at(target + c * stride, r), tile[c][r]);
    }
  }

  P* data_;
  int height_;
  Index stride_;
  int panel_ = 0;
  std::array<P, panel_width> signs_;
};

}  // namespace varilens::eigen
