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

inline constexpr int tile_columns = 4;

// A lower triangle, packed in groups of columns. A group is a rectangle of whole registers.
template <class P>
struct Triangle {
  P* data;
  int size;

  static Index entries(int size) {
    const int end = (size + tile_columns - 1) & -tile_columns;
    return Triangle{nullptr, size}.offset(end) + end;
  }

  // Of the group that holds column j.
  Index stride(int j) const { return size - (j & -tile_columns) + per_register<P> - 1; }

  // Indexed by row.
  P* column(int j) const { return data + offset(j); }

 private:
  Index offset(int j) const {
    const Index first = j & -tile_columns;
    return j * stride(j) + first / 2 * (first + tile_columns - 2);
  }
};

// The leading `width` columns of a symmetric matrix. They are padded, so whole registers may overrun them.
template <class P>
class Front {
 public:
  static Index stride_for(int height) { return (height + per_register<P> - 1) | 1; }

  Front(P* data, P* signs, int width, int height)
      : data_(data), signs_(signs), width_(width), height_(height), stride_(stride_for(height)) {}

  P* column(int j) const { return data_ + j * stride_; }

  // Turns the columns into those of G, where A = G S G' and S holds the pivots' signs, and writes to `update`
  // what that adds to the rest of A. G's diagonal is stored inverted. `scale` is A's diagonal.
  void eliminate(const P* scale, Triangle<P> update, Pivots<P>& pivots, Execution& execution) {
    for (panel_ = 0; panel_ < width_; panel_ += panel_width) {
      const int panel_end = std::min(width_, panel_ + panel_width);
      for (int block = panel_; block < panel_end; block += tile_columns) {
        const int block_end = std::min(panel_end, block + tile_columns);
        if (block > panel_) subtract<true>(block, block_end, block, column(block) + block, stride_);
        with_width(block_end - block, [&](auto width) { pivot<width>(block, scale, pivots); });
      }
      for (int j = panel_end; j < width_; j += tile_columns)
        subtract<true>(j, width_, panel_end, column(j) + j, stride_);
      for (int j = 0; j < update.size; j += tile_columns) {
        if (panel_ == 0) {
          subtract<false>(width_ + j, height_, panel_end, update.column(j) + j, update.stride(j));
        } else {
          subtract<true>(width_ + j, height_, panel_end, update.column(j) + j, update.stride(j));
        }
      }
      if (height_ > 4 * panel_width) execution.checkpoint();
    }
  }

 private:
  // Columns eliminated together, which sets how often the rest of the front passes through the cache.
  static constexpr int panel_width = samples_in<P> == 1 ? 64 : 32;
  static constexpr int tile_registers = register_count == 32 ? 4 : 3;

  // Factorises the diagonal block at `first` in registers, then solves for the rows below it.
  template <int Width>
  void pivot(int first, const P* scale, Pivots<P>& pivots) {
    P* corner = column(first) + first;
    const Index stride = stride_;
    P multipliers[Width][Width];
    P factors[Width];
#pragma GCC unroll 4
    for (int b = 0; b < Width; ++b) {
#pragma GCC unroll 4
      for (int a = b; a < Width; ++a) {
        P entry = corner[b * stride + a];
#pragma GCC unroll 4
        for (int k = 0; k < b; ++k) entry -= corner[k * stride + a] * multipliers[b][k];
        if (a == b) {
          const P size = lane_abs(entry);
          signs_[first + b] = entry < 0 ? splat<P>(-1) : splat<P>(1);
          pivots.negative += one_where<P>(entry < 0);
          pivots.smallest = size > 0 ? lane_min(size / scale[first + b], pivots.smallest) : P{};
          multipliers[b][b] = corner[b * stride + b] = 1 / root(size);
          factors[b] = entry < 0 ? -multipliers[b][b] : multipliers[b][b];
        } else {
          corner[b * stride + a] = entry * factors[b];
          multipliers[a][b] = entry * multipliers[b][b];
        }
      }
    }
    for (int i = Width, count = height_ - first; i < count; i += per_register<P>) {
      Lanes row[Width];
#pragma GCC unroll 4
      for (int b = 0; b < Width; ++b) {
        row[b] = load_register(corner + b * stride + i);
#pragma GCC unroll 4
        for (int k = 0; k < b; ++k) row[b] -= row[k] * multipliers[b][k];
        store_register(corner + b * stride + i, row[b] *= factors[b]);
      }
    }
  }

  // Takes the products of the panel's columns up to `to` from one group of the columns [first, last), or from
  // zero. `target` is the group's first diagonal entry.
  template <bool Accumulate>
  void subtract(int first, int last, int to, P* target, Index target_stride) const {
    with_width(std::min(last - first, tile_columns), [&](auto columns) {
      const int depth = to - panel_;
      const P* source = column(panel_) + first;
      std::array<P, panel_width * columns> multipliers;
      for (int k = 0; k < depth; ++k) {
        for (int c = 0; c < columns; ++c)
          multipliers[k * columns + c] = signs_[panel_ + k] * source[k * stride_ + c];
      }
      const auto tile = [&](int i, auto registers) {
        subtract_tile<Accumulate, registers, columns>(target + i, target_stride, source + i,
                                                      multipliers.data(), depth);
      };
      constexpr int tile_rows = tile_registers * per_register<P>;
      const int count = height_ - first;
      int i = 0;
      for (; i + tile_rows <= count; i += tile_rows) tile(i, std::integral_constant<int, tile_registers>{});
      for (; i < count; i += per_register<P>) tile(i, std::integral_constant<int, 1>{});
    });
  }

  template <bool Accumulate, int Registers, int Columns>
  [[gnu::always_inline]] void subtract_tile(P* target, Index target_stride, const P* source,
                                            const P* multipliers, int depth) const {
    const Index stride = stride_;
    const auto at = [](auto* entries, int r) { return entries + r * per_register<P>; };
    Lanes tile[Columns][Registers];
#pragma GCC unroll 4
    for (int c = 0; c < Columns; ++c) {
#pragma GCC unroll 4
      for (int r = 0; r < Registers; ++r)
        tile[c][r] = Accumulate ? load_register(at(target + c * target_stride, r)) : Lanes{};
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
      for (int r = 0; r < Registers; ++r) store_register(at(target + c * target_stride, r), tile[c][r]);
    }
  }

  P* data_;
  P* signs_;
  int width_;
  int height_;
  Index stride_;
  int panel_ = 0;
};

}  // namespace varilens::eigen
