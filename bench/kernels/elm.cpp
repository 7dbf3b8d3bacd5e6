// The kernels of the extreme learning machine.
#include <random>

#include "elm/factors.hpp"
#include "elm/neurons.hpp"
#include "elm/ridge_path.hpp"
#include "elm/variances.hpp"
#include "harness.hpp"

namespace varilens::bench {
namespace {

constexpr Index inputs = 16, neurons = 1000, points = 3000;

std::vector<double> uniform(Index count, double low, double high, double zero_share = 0) {
  static std::mt19937 engine;
  std::vector<double> values(count);
  for (double& value : values) {
    if (!std::bernoulli_distribution(zero_share)(engine))
      value = std::uniform_real_distribution(low, high)(engine);
  }
  return values;
}

void time_neurons(const std::string& name, double sparsity) {
  const auto unit = uniform(inputs, 0, 1), weights = uniform(inputs * neurons, -1, 1, sparsity);
  const auto biases = uniform(neurons, -1, 1), X = uniform(points * inputs, 0, 1);
  const elm::Layer layer{unit, unit, {weights.data(), inputs, neurons}, biases};
  std::vector<double> values(neurons * points), intercept(1);
  const double flops = neurons * (2 * inputs * (1 - sparsity) + 17);  // as plainly written
  Execution execution;
  measure(
      "ELM neurons, 16 x 1,000, " + name + ", per point", points,
      [&] { elm::activate(layer, {X.data(), points, inputs}, {values.data(), neurons, points}, execution); },
      flops, {.bytes = 8 * neurons});
  measure(
      "ELM prediction, 16 x 1,000, " + name + ", per point", points,
      [&] {
        elm::predict(layer, {biases.data(), neurons, 1}, intercept, {X.data(), points, inputs},
                     {values.data(), points, 1}, execution);
      },
      flops + 2 * neurons);
  if (sparsity > 0) return;
  measure("ELM prediction, 16 x 1,000, one point", 1,
          [&] {
            elm::predict(layer, {biases.data(), neurons, 1}, intercept, {X.data(), 1, inputs},
                         {values.data(), 1, 1}, execution);
          },
          flops + 2 * neurons, {.bytes = 8 * neurons * (inputs + 2)});
  measure(
      "ELM Gram matrix, 16 x 1,000, per point", points,
      [&] {
        elm::gram(layer, {X.data(), points, inputs}, {X.data(), points, 1},
                  {values.data(), neurons + 1, neurons}, execution);
      },
      flops + neurons * (neurons + 3));
}

void time_factors() {
  constexpr Index nodes = 20;
  const auto weights = uniform(inputs * neurons, -1, 1), biases = uniform(neurons, -1, 1),
             places = uniform(nodes, 0, 1);
  const std::vector<double> masses(nodes, 1.0 / nodes);
  const std::vector<elm::Rule> rules(inputs, {{places.data(), nodes, 1}, masses});
  std::vector<double> factors(neurons * inputs * nodes), means(neurons), variances(neurons);
  measure("ELM factors, 16 x 1,000", 1,
          [&] {
            elm::factorise({weights.data(), inputs, neurons}, biases, rules,
                           {factors.data(), neurons, inputs * nodes}, means, variances);
          },
          38.0 * neurons * inputs * nodes, {.bytes = 8 * neurons * inputs * nodes});
}

void time_variances(bool extended) {
  constexpr Index nodes = 20;
  const auto factors = uniform(neurons * inputs * nodes, -0.1, 0.1), coefficients = uniform(neurons, -1, 1);
  std::vector<std::int64_t> ends;
  for (Index k = 1; k <= inputs; ++k) ends.push_back(k * nodes);
  std::vector<double> variances(inputs + 1);
  Execution execution;
  measure(
      std::string("ELM total variances, 16 x 1,000, ") + (extended ? "32 digits" : "16 digits"), 1,
      [&] {
        elm::total_variances({factors.data(), neurons, inputs * nodes}, ends,
                             {coefficients.data(), neurons, 1}, extended, {variances.data(), 1, inputs + 1},
                             execution);
      },
      0.5 * neurons * neurons * inputs * (extended ? 12 * nodes + 110 : 2 * nodes + 8));
}

void time_ridge_path() {
  constexpr Index count = 248;
  const auto diagonal = uniform(neurons, 2, 3), off_diagonal = uniform(neurons - 1, -1, 1),
             alphas = uniform(count, 0, 1);
  std::vector<double> moments(4 * count);
  measure(
      "Ridge path, 1,000 neurons, per alpha", count,
      [&] { elm::ridge_path(diagonal, off_diagonal, diagonal, alphas, {moments.data(), 4, count}); },
      24 * neurons);
}

void run() {
  time_neurons("dense", 0);
  time_neurons("p = 0.9", 0.9);
  time_factors();
  time_variances(false);
  time_variances(true);
  time_ridge_path();
}

const Suite suite("elm", run);

}  // namespace
}  // namespace varilens::bench
