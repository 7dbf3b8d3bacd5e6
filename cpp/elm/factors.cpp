// Neurons go in the lanes.
#include "elm/factors.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "common/exp.hpp"

namespace varilens::elm {
namespace {

using std::numbers::log2e;

constexpr Index width = width_of<Lanes>;

}  // namespace

void factorise(MatrixView<const double> weights, std::span<const double> biases, std::span<const Rule> rules,
               MatrixView<double> factors, std::span<double> means, std::span<double> variances) {
  const Index neurons = weights.cols;
  std::vector<double> roots, centres;
  for (const Rule& rule : rules) {
    require(rule.nodes.rows > 0 && rule.nodes.rows == std::ssize(rule.masses), "each node needs one mass");
    for (const double mass : rule.masses) roots.push_back(std::sqrt(mass));
    for (Index c = 0; c < rule.nodes.cols; ++c) {
      double shift = 0;
      for (Index i = 0; i < rule.nodes.rows; ++i)
        shift += rule.masses[i] * (rule.nodes(i, c) - rule.nodes(0, c));
      centres.push_back(rule.nodes(0, c) + shift);
    }
  }
  const Index columns = std::ssize(centres);
  require(columns == weights.rows && std::ssize(biases) == neurons, "the rules do not match the layer");
  require(factors.rows == neurons && factors.cols == std::ssize(roots) && std::ssize(means) == neurons &&
              std::ssize(variances) == neurons,
          "the results have the wrong shape");

  std::vector<Lanes> own_weights(columns), values(roots.size());
  for (Index first = 0; first < neurons; first += width) {
    for (Index c = 0; c < columns; ++c)
      own_weights[c] = load_up_to<Lanes>(&weights(c, first), neurons - first);
    Lanes growth = broadcast<Lanes>(1), second_moment = growth;
    Index column = 0, node = 0;
    for (const Rule& rule : rules) {
      Lanes* g = values.data() + node;
      Lanes drift{}, variance{};
      for (Index i = 0; i < rule.nodes.rows; ++i) {
        Lanes exponent{};  // centred, so that a zero weight or a constant input gives exactly zero
        for (Index c = 0; c < rule.nodes.cols; ++c) {
          exponent += (rule.nodes(i, c) - centres[column + c]) * log2e * own_weights[column + c];
        }
        g[i] = lane_exp2m1(exponent);
        drift += rule.masses[i] * g[i];
      }
      const Lanes inverse_mean = 1 / (1 + drift);
      for (Index i = 0; i < rule.nodes.rows; ++i) {
        g[i] = (g[i] - drift) * inverse_mean * roots[node + i];
        variance += g[i] * g[i];
      }
      growth *= 1 + drift;
      second_moment *= 1 + variance;
      column += rule.nodes.cols;
      node += rule.nodes.rows;
    }
    for (Index lane = 0; lane < std::min(width, neurons - first); ++lane) {
      for (Index i = 0; i < factors.cols; ++i) factors(first + lane, i) = values[i][lane];
      // Large output weights magnify any rounding of the means, so this exponent gets more digits.
      long double at_centre = biases[first + lane];
      for (Index c = 0; c < columns; ++c)
        at_centre += static_cast<long double>(centres[c]) * own_weights[c][lane];
      means[first + lane] = static_cast<double>(std::exp(at_centre) * growth[lane]);
      variances[first + lane] = second_moment[lane] - 1;
    }
  }
}

}  // namespace varilens::elm
