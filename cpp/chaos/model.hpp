// What the search works on. docs/sensitivity.md has the equations.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "common/views.hpp"

namespace varilens::chaos {

inline constexpr int max_order = 6;          // the most inputs in one term
inline constexpr int max_product_order = 8;  // the most main effects in one product

// A product of functions of different inputs: their numbers in descending order, then zeros.
using Term = std::array<std::int32_t, max_order>;

inline int order_of(const Term& term) { return max_order - static_cast<int>(std::ranges::count(term, 0)); }

// The input and the degree of each function. Number 0 is the constant, whose input is one past the last.
struct Functions {
  std::vector<std::int64_t> owners;
  std::vector<std::int64_t> degrees;

  Index size() const { return std::ssize(owners); }
  Index inputs() const { return owners[0]; }
};

// mean + scale * (sum_p coefficients[p] terms[p] + sum_m betas[m] e_m(the main effects))
struct Expansion {
  std::vector<Term> terms;
  std::vector<double> coefficients;
  std::vector<double> betas;  // by order m, from 0; the first two are 0
  double mean = 0;
  double scale = 1;
};

// A linear model: the expansion on `terms`, with its products linearised about an earlier fit. Its unknowns
// are the terms' coefficients, then beta_2, beta_3..., then the mean.
struct Model {
  std::vector<Term> terms;
  std::vector<double> variances;  // of the prior on each unknown
  double noise = 0;
  Expansion about;
};

// What the runs say of each unknown with its own prior taken away.
struct Estimates {
  std::vector<double> squares;
  std::vector<double> errors;  // as variances

  void add(double estimate, double error) {
    squares.push_back(estimate * estimate);
    errors.push_back(error);
  }
};

}  // namespace varilens::chaos
