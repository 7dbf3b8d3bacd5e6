// A network with one hidden layer: y = C relu(B x + b) + c.
#pragma once

#include <cstdint>
#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::network {

// Each layer has a row for each of its inputs, and then one for the bias.
template <class T>
struct Layers {
  MatrixView<T> first, second;

  Index inputs() const { return first.rows - 1; }
  Index hidden() const { return first.cols; }
  Index outputs() const { return second.cols; }

  void check(MatrixView<const double> X, MatrixView<const double> Y) const {
    require(inputs() > 0 && hidden() > 0 && outputs() > 0 && second.rows == hidden() + 1,
            "the layers do not fit together");
    require(X.cols == inputs() && Y.cols == outputs() && X.rows == Y.rows, "the data do not fit the layers");
  }
};

void predict(Layers<const double> layers, MatrixView<const double> X, MatrixView<double> Y,
             Execution& execution);

struct Schedule {
  double first_rate;  // of the first epoch
  double rate_share;  // each later rate is this share of the previous epoch's mean discrepancy
  std::uint64_t seed;
};

// Stochastic gradient descent on the mean absolute error, a sample at a time in shuffled order, in single
// precision. Runs an epoch for each entry of `losses`, and writes its mean discrepancy there; if one is not
// finite, it stops at that one. Progress counts epochs.
void train(Layers<double> layers, MatrixView<const double> X, MatrixView<const double> Y, Schedule schedule,
           std::span<double> losses, Execution& execution);

}  // namespace varilens::network
