// A network of affine layers, with a ReLU between each and the next.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::network {

// Each layer has a row for each of its inputs, and then one for the bias.
template <class T>
using Layers = std::vector<MatrixView<T>>;

// Throws unless the layers lead from the columns of X to those of Y. Returns the number of weights.
template <class T>
Index check_layers(const Layers<T>& layers, MatrixView<const double> X, MatrixView<const double> Y) {
  require(layers.size() > 1, "a network needs a hidden layer");
  Index width = X.cols, weights = 0;
  for (const auto& layer : layers) {
    require(width > 0 && layer.rows == width + 1 && layer.cols > 0, "the layers do not fit together");
    width = layer.cols;
    weights += layer.rows * layer.cols;
  }
  require(Y.cols == width && X.rows == Y.rows, "the data do not fit the layers");
  return weights;
}

void predict(const Layers<const double>& layers, MatrixView<const double> X, MatrixView<double> Y,
             Execution& execution);

struct Schedule {
  double first_rate;  // of the first epoch
  double rate_share;  // each later rate is this share of the last epoch's loss; if 0, they fall evenly to 0
  std::uint64_t seed;
};

// Stochastic gradient descent on the mean absolute error, a sample at a time in shuffled order, in single
// precision. Runs an epoch for each entry of `losses`, and writes its mean discrepancy there; if one is not
// finite, it stops at that one. Progress counts epochs.
void train(const Layers<double>& layers, MatrixView<const double> X, MatrixView<const double> Y,
           Schedule schedule, std::span<double> losses, Execution& execution);

}  // namespace varilens::network
