// Writes each neuron, exp(b_j + w_j . u), as its mean times prod_k (1 + g_jk(u_k)), with each g_jk centred.
#pragma once

#include <span>

#include "common/views.hpp"

namespace varilens::elm {

// The quadrature rule of one input. Its nodes have a coordinate for each row of weights that the input takes.
struct Rule {
  MatrixView<const double> nodes;
  std::span<const double> masses;
};

// Row j of `factors` gets g_jk at the nodes of each input in turn, times the roots of their masses.
// `means` gets each neuron's mean, and `variances` its variance over the square of that.
void factorise(MatrixView<const double> weights, std::span<const double> biases, std::span<const Rule> rules,
               MatrixView<double> factors, std::span<double> means, std::span<double> variances);

}  // namespace varilens::elm
