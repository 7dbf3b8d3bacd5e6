// A layer of exponential neurons, h_j(x) = exp(b_j + sum_k W(k, j) (x_k - origin_k) scale_k).
#pragma once

#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::elm {

struct Layer {
  std::span<const double> origin;
  std::span<const double> scale;
  MatrixView<const double> weights;  // (inputs, neurons)
  std::span<const double> biases;
};

// values(j, i) = h_j(X_i): the matrix H in LAPACK's column-major order.
void activate(const Layer& layer, MatrixView<const double> X, MatrixView<double> values,
              Execution& execution);

// Y(i, o) = intercepts_o + sum_j output_weights(j, o) h_j(X_i).
void predict(const Layer& layer, MatrixView<const double> output_weights, std::span<const double> intercepts,
             MatrixView<const double> X, MatrixView<double> Y, Execution& execution);

}  // namespace varilens::elm
