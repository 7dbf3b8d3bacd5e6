// Points go in the lanes, so that zero weights cost nothing. A lone point instead puts neurons in the lanes.
#include "elm/neurons.hpp"

#include <algorithm>
#include <vector>

#include "common/exp.hpp"
#include "common/points.hpp"
#include "common/share_out.hpp"
#include "elm/exponents.hpp"

namespace varilens::elm {
namespace {

constexpr Index exp_operations = 20;
constexpr Index neuron_block = 64;  // their values stay in the first-level cache

template <class Value>
void scale_inputs(const Layer& layer, const Value* x, Value* u) {
  for (Index k = 0; k < layer.weights.rows; ++k) u[k] = layer.scaled(k, x[k]);
}

// Calls use(j, 2^exponents[j]) for each j, on enough of them at once to keep the core busy.
template <int Together = 2, class Use>
[[gnu::always_inline]] inline void exponentiate(const Panel* exponents, Index count, const Use& use,
                                                Index j = 0) {
  for (; j + Together <= count; j += Together) {
    Packs<Together * Panel::packs> x;
#pragma GCC unroll 16
    for (int i = 0; i < x.packs; ++i) x.pack[i] = exponents[j + i / Panel::packs].pack[i % Panel::packs];
    x = lane_exp2(x);
#pragma GCC unroll 16
    for (int t = 0; t < Together; ++t) {
      Panel value;
      for (int p = 0; p < Panel::packs; ++p) value.pack[p] = x.pack[t * Panel::packs + p];
      use(j + t, value);
    }
  }
  if constexpr (Together > 1) exponentiate<1>(exponents, count, use, j);
}

// Calls action(exponents) with the arrangement of the weights that is quicker to evaluate.
template <class Action>
void with_exponents(const Layer& layer, const Action& action) {
  const std::span weights(layer.weights.data, layer.weights.rows * layer.weights.cols);
  if (20 * std::ranges::count(weights, 0.0) > 11 * std::ssize(weights)) {
    action(SparseExponents(layer));
  } else {
    action(DenseExponents(layer));
  }
}

// `u` needs room for the inputs, and for the neurons in whole panels.
void predict_point(const Layer& layer, MatrixView<const double> output_weights,
                   std::span<const double> intercepts, const double* x, double* y, double* u) {
  double* values = u + layer.weights.rows;
  scale_inputs(layer, x, u);
  std::ranges::transform(layer.biases, values, [](double bias) { return bias * log2e; });
  add_products(layer.weights, u, values);
  for (Index j = 0; j < layer.weights.cols; j += Panel::points) {
    Panel panel;
    for (Index p = 0; p < Panel::packs; ++p) panel.pack[p] = load<Lanes>(values + j + p * Panel::lanes);
    lane_exp2(panel).write(values + j);
  }
  std::ranges::copy(intercepts, y);
  add_products(output_weights, values, y);
}

// Adds the neurons' part to y. The rows of `readout` are in the order of the exponents.
template <class Exponents>
void add_neurons(const Exponents& exponents, MatrixView<const double> readout, const Panel* u, Panel* y) {
  Panel values[neuron_block];
  for (Index first = 0; first < readout.rows; first += neuron_block) {
    const auto weights = readout.middle_rows(first, std::min(neuron_block, readout.rows - first));
    exponents.evaluate(first, weights.rows, u, values);
    if (readout.cols == 1) {
      Panel sum = *y;
      exponentiate(values, weights.rows,
                   [&](Index j, const Panel& value) { sum = sum + weights.data[j] * value; });
      *y = sum;
    } else {
      exponentiate(values, weights.rows, [&](Index j, const Panel& value) { values[j] = value; });
      add_products(weights, values, y);
    }
  }
}

}  // namespace

void activate(const Layer& layer, MatrixView<const double> X, MatrixView<double> values,
              Execution& execution) {
  layer.check(X);
  require(values.rows == layer.weights.cols && values.cols == X.rows, "the values have the wrong shape");
  constexpr Index task_rows = Index{8} * Panel::points;  // enough to write each neuron's values in long runs
  with_exponents(layer, [&](const auto& exponents) {
    share_out(execution, ceil_div(X.rows, task_rows), X.rows * values.rows * (2 * X.cols + 30),
              [&](Index task, int) {
                const Index begin = task * task_rows, end = std::min(begin + task_rows, X.rows),
                            stride = X.cols + 1;
                std::vector<Panel> inputs(task_rows / Panel::points * stride);
                Panel* u = inputs.data();
                for (Index i = begin; i < end; i += Panel::points, u += stride) {
                  read_points(X, i, u);
                  scale_inputs(layer, u, u);
                  exponents.prepare(u);
                }
                for (Index first = 0; first < values.rows; first += tile) {
                  const Index count = std::min(tile, values.rows - first);
                  u = inputs.data();
                  for (Index i = begin; i < end; i += Panel::points, u += stride) {
                    Panel sums[tile];
                    exponents.evaluate(first, count, u, sums);
                    exponentiate(sums, count, [&](Index j, const Panel& value) {
                      value.write(&values(exponents.neuron_at(first + j), i), end - i);
                    });
                  }
                }
              });
  });
}

void predict(const Layer& layer, MatrixView<const double> output_weights, std::span<const double> intercepts,
             MatrixView<const double> X, MatrixView<double> Y, Execution& execution) {
  layer.check(X);
  const Index neurons = layer.weights.cols;
  require(output_weights.rows == neurons && output_weights.cols == Y.cols && std::ssize(intercepts) == Y.cols,
          "the output weights have the wrong shape");
  if (X.rows < Panel::points) {  // too few to repay arranging the weights
    return map_lone_points(X, Y, X.cols + neurons + Panel::points,
                           [&](const double* x, double* y, double* u) {
                             predict_point(layer, output_weights, intercepts, x, y, u);
                           });
  }
  with_exponents(layer, [&](const auto& exponents) {
    std::vector<double> readout(neurons * Y.cols);
    for (Index j = 0; j < neurons; ++j) {
      std::ranges::copy(output_weights.row(exponents.neuron_at(j)), readout.data() + j * Y.cols);
    }
    const Index operations = neurons * (X.cols + exp_operations + Y.cols);
    map_panels(X, Y, X.cols + 1, operations, execution, [&](const Panel* x, Panel* y, Panel* u) {
      scale_inputs(layer, x, u);
      exponents.prepare(u);
      std::ranges::copy(intercepts, y);
      add_neurons(exponents, {readout.data(), neurons, Y.cols}, u, y);
    });
  });
}

}  // namespace varilens::elm
