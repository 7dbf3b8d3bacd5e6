// The exponents of a layer's neurons at a panel of points, to the base 2. Each arrangement of the weights
// takes the scaled inputs u, followed by one spare entry, once it has prepared them.
#pragma once

#include <algorithm>
#include <numbers>
#include <numeric>
#include <vector>

#include "common/panel.hpp"
#include "elm/neurons.hpp"

namespace varilens::elm {

using std::numbers::log2e;

// Neurons whose sums share the registers. Both arrangements start at a whole tile, and fill whole tiles.
inline constexpr Index tile = 4;

// Sets each sum of a tile to sum(t), unrolled so that they stay in registers.
template <class Sum>
[[gnu::always_inline]] inline void set_tile(Panel* sums, const Sum& sum) {
#pragma GCC unroll 8
  for (Index t = 0; t < tile; ++t) sums[t] = sum(t);
}

// Only the nonzero weights. Neurons are sorted by how many they have, so that a tile's need little padding.
class SparseExponents {
 public:
  explicit SparseExponents(const Layer& layer)
      : inputs_(layer.weights.rows), order_(layer.weights.cols), starts_{0} {
    const Index neurons = layer.weights.cols;
    std::vector<Index> counts(neurons);
    for (Index k = 0; k < inputs_; ++k) {
      for (Index j = 0; j < neurons; ++j) counts[j] += static_cast<Index>(layer.weights(k, j) != 0);
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](Index j) { return counts[j]; });
    for (Index first = 0; first < neurons; first += tile) {
      starts_.push_back(starts_.back() + tile * (1 + counts[order_[std::min(first + tile, neurons) - 1]]));
    }
    terms_.resize(starts_.back(), {inputs_, 0});
    for (Index place = 0; place < neurons; ++place) {
      const Index j = order_[place];
      Term* own = &terms_[starts_[place / tile] + place % tile];
      own->weight = layer.biases[j] * log2e;
      for (Index k = 0, found = 0; found < counts[j]; ++k) {
        own[(found + 1) * tile] = {k, layer.weights(k, j)};  // a zero is overwritten, which spares a branch
        found += static_cast<Index>(layer.weights(k, j) != 0);
      }
    }
  }

  Index neuron_at(Index place) const { return order_[place]; }

  void prepare(Panel* u) const { u[inputs_] = 0.0; }

  void evaluate(Index first, Index count, const Panel* u, Panel* exponents) const {
    for (const Index* start = &starts_[first / tile]; count > 0; ++start, count -= tile, exponents += tile) {
      const Term *terms = terms_.data() + start[0], *end = terms_.data() + start[1];
      Panel sums[tile];
      set_tile(sums, [&](Index t) { return terms[t].weight; });
      for (terms += tile; terms < end; terms += tile) {
        set_tile(sums, [&](Index t) { return sums[t] + terms[t].weight * u[terms[t].input]; });
      }
      set_tile(exponents, [&](Index t) { return sums[t]; });
    }
  }

 private:
  struct Term {
    Index input;
    double weight;
  };

  Index inputs_;
  std::vector<Index> order_, starts_;
  std::vector<Term> terms_;  // for each tile, a row of biases and then the rows of its weights
};

// All the weights. Where a core has adders beside its multipliers, two inputs of every three go through
// Winograd's identity, a x + b y = (a + y)(b + x) - a b - x y, whose last two terms are known beforehand.
// Centring the points keeps that as accurate as the plain sum.
class DenseExponents {
 public:
  explicit DenseExponents(const Layer& layer)
      : inputs_(layer.weights.rows),
        paired_(has_own_adders() ? inputs_ / 3 * 3 : 0),
        tiles_(ceil_div(layer.weights.cols, tile) * tile * (inputs_ + 1)) {
    for (Index j = 0; j < layer.weights.cols; ++j) {
      double* own = &tiles_[j / tile * tile * (inputs_ + 1) + j % tile];
      long double bias = layer.biases[j] * std::numbers::log2e_v<long double>;
      for (Index k = 0; k < inputs_; ++k) {
        own[(k + 1) * tile] = layer.weights(k, j);
        bias += static_cast<long double>(centre) * layer.weights(k, j);
      }
      for (Index k = 0; k < paired_; k += 3) {
        bias -= static_cast<long double>(layer.weights(k, j)) * layer.weights(k + 1, j);
      }
      own[0] = static_cast<double>(bias);
    }
  }

  Index neuron_at(Index place) const { return place; }

  void prepare(Panel* u) const {
    for (Index k = 0; k < inputs_; ++k) u[k] = u[k] - centre;
    u[inputs_] = 0.0;
    for (Index k = 0; k < paired_; k += 3) u[inputs_] = u[inputs_] + u[k] * u[k + 1];
  }

  void evaluate(Index first, Index count, const Panel* u, Panel* exponents) const {
    const Index inputs = inputs_, paired = paired_;
    const double* w = &tiles_[first * (inputs + 1)];
    for (Index j = 0; j < count; j += tile) {
      Panel sums[tile];
      set_tile(sums, [&](Index t) { return w[t] - u[inputs]; });
      w += tile;
      Index k = 0;
      for (; k < paired; k += 3, w += 3 * tile) {
        set_tile(sums, [&](Index t) { return sums[t] + (w[t] + u[k + 1]) * (w[tile + t] + u[k]); });
        set_tile(sums, [&](Index t) { return sums[t] + w[2 * tile + t] * u[k + 2]; });
      }
      for (; k < inputs; ++k, w += tile) set_tile(sums, [&](Index t) { return sums[t] + w[t] * u[k]; });
      set_tile(exponents + j, [&](Index t) { return sums[t]; });
    }
  }

 private:
  static constexpr double centre = log2e / 2;

  static bool has_own_adders() {
#if defined(__x86_64__) && defined(__FMA__)
    return __builtin_cpu_is("amd") != 0;
#else
    return false;
#endif
  }

  Index inputs_, paired_;
  std::vector<double> tiles_;  // for each tile, a row of biases and then a row of weights for each input
};

}  // namespace varilens::elm
