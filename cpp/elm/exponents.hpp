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

// Only the nonzero weights. Neurons with equally many come together, so that branches are predictable.
class SparseExponents {
 public:
  explicit SparseExponents(const Layer& layer) : order_(layer.weights.cols), starts_{0} {
    std::vector<Index> counts(order_.size());
    for (Index k = 0; k < layer.weights.rows; ++k) {
      for (Index j = 0; j < layer.weights.cols; ++j)
        counts[j] += static_cast<Index>(layer.weights(k, j) != 0);
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](Index j) { return counts[j]; });
    terms_.resize(std::reduce(counts.begin(), counts.end()) + 1);
    Index end = 0;
    for (const Index j : order_) {
      for (Index k = 0; k < layer.weights.rows; ++k) {
        terms_[end] = {k, layer.weights(k, j)};
        end += static_cast<Index>(layer.weights(k, j) != 0);
      }
      starts_.push_back(end);
      biases_.push_back(layer.biases[j] * log2e);
    }
  }

  Index neuron_at(Index place) const { return order_[place]; }

  void prepare(Panel*) const {}

  void evaluate(Index first, Index count, const Panel* u, Panel* exponents) const {
    const Term* term = &terms_[starts_[first]];
    for (Index j = 0; j < count; ++j) {
      Panel sum = biases_[first + j];
      for (const Term* end = &terms_[starts_[first + j + 1]]; term < end; ++term) {
        sum = sum + term->weight * u[term->input];
      }
      exponents[j] = sum;
    }
  }

 private:
  struct Term {
    Index input;
    double weight;
  };

  std::vector<Index> order_, starts_;
  std::vector<Term> terms_;
  std::vector<double> biases_;
};

// All the weights. Where a core has adders beside its multipliers, two inputs of every three go through
// Winograd's identity, a x + b y = (a + y)(b + x) - a b - x y, whose last two terms are known beforehand.
// Centring the points keeps that as accurate as the plain sum.
class DenseExponents {
 public:
  static constexpr Index tile = 4;  // neurons whose sums share the registers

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

  // It starts at a whole tile, and fills whole tiles.
  void evaluate(Index first, Index count, const Panel* u, Panel* exponents) const {
    const Index inputs = inputs_, paired = paired_;
    const double* w = &tiles_[first * (inputs + 1)];
    for (Index j = 0; j < count; j += tile) {
      Panel sums[tile];
      const auto each = [&](const auto& sum) {
#pragma GCC unroll 8
        for (Index t = 0; t < tile; ++t) sums[t] = sum(t);
      };
      each([&](Index t) { return w[t] - u[inputs]; });
      w += tile;
      Index k = 0;
      for (; k < paired; k += 3, w += 3 * tile) {
        each([&](Index t) { return sums[t] + (w[t] + u[k + 1]) * (w[tile + t] + u[k]); });
        each([&](Index t) { return sums[t] + w[2 * tile + t] * u[k + 2]; });
      }
      for (; k < inputs; ++k, w += tile) each([&](Index t) { return sums[t] + w[t] * u[k]; });
#pragma GCC unroll 8
      for (Index t = 0; t < tile; ++t) exponents[j + t] = sums[t];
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
