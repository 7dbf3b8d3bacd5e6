// Values at several points, one in each lane, and their products with a matrix of weights.
#pragma once

#include <algorithm>
#include <span>

#include "common/packs.hpp"
#include "common/views.hpp"

namespace varilens {

// One quantity at several points. Several packs let a weight, once loaded, serve several multiplications.
using Panel = Packs<register_count / 8>;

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
    __builtin_prefetch(weights + 16);  // for a later tile: the core does not follow so many rows by itself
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

// The same for one point.
inline void add_products(MatrixView<const double> weights, const double* terms, double* __restrict sums) {
  constexpr Index lanes = Panel::lanes, together = 8;
  Index t = 0;
  if (weights.cols == 1) {  // the terms go in the lanes
    Lanes even{}, odd{};
    for (; t + 2 * lanes <= weights.rows; t += 2 * lanes) {
      even += load<Lanes>(terms + t) * load<Lanes>(weights.data + t);
      odd += load<Lanes>(terms + t + lanes) * load<Lanes>(weights.data + t + lanes);
    }
    *sums += sum_lanes(even + odd);
  }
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

}  // namespace varilens
