// A layer of exponential neurons, h_j(x) = exp(b_j + sum_k W(k, j) (x_k - origin_k) scale_k).
#pragma once

#include <numbers>
#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::elm {

struct Layer {
  std::span<const double> origin;
  std::span<const double> scale;
  MatrixView<const double> weights;  // (inputs, neurons)
  std::span<const double> biases;

  void check(MatrixView<const double> X) const {
    require(X.cols == weights.rows && X.cols == std::ssize(origin) && X.cols == std::ssize(scale),
            "the points and the layer have different numbers of inputs");
    require(weights.cols == std::ssize(biases), "each neuron needs one bias");
  }

  // Input k, times log2(e): exponents are to the base 2 throughout, which makes their powers cheaper.
  template <class Value>
  Value scaled(Index k, const Value& x) const {
    return (x - origin[k]) * (scale[k] * std::numbers::log2e);
  }
};

// values(j, i) = h_j(X_i): the matrix H in LAPACK's column-major order.
void activate(const Layer& layer, MatrixView<const double> X, MatrixView<double> values,
              Execution& execution);

// The lower triangle of H'H, with zeros above it, and then the rows of Y'H. H is never held whole.
void gram(const Layer& layer, MatrixView<const double> X, MatrixView<const double> Y,
          MatrixView<double> products, Execution& execution);

// Y(i, o) = intercepts_o + sum_j output_weights(j, o) h_j(X_i).
void predict(const Layer& layer, MatrixView<const double> output_weights, std::span<const double> intercepts,
             MatrixView<const double> X, MatrixView<double> Y, Execution& execution);

}  // namespace varilens::elm
