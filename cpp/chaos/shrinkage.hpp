// The posterior of each coefficient, taken alone, under a mixture of normal priors.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "chaos/model.hpp"

namespace varilens::chaos {

inline constexpr int multiplier_count = 7;
using Weights = std::array<double, multiplier_count>;  // of the multipliers on a term's trend

Weights usual_weights();

// Trends are held within these logarithms.
inline constexpr double least_log_trend = -60;
inline constexpr double greatest_log_trend = 2;

struct Shrinkage {
  Shrinkage(std::span<const double> log_trends, const Weights& weights, const Estimates& estimates);

  // By term:
  std::vector<double> slopes;      // of the log likelihood, by the log trend
  std::vector<double> curvatures;  // a stand-in for its curvature
  std::vector<double> variances;   // of the normal prior that has the same posterior mean
  std::vector<double> energies;    // the expected square of the coefficient

  Weights counts{};    // of the terms that each multiplier explains, as far as the runs can tell
  double freedom = 0;  // the degrees of freedom spent on choosing the multipliers
};

}  // namespace varilens::chaos
