// Sums over the members of a tree, for the Sobol' indices of a polynomial in orthonormal form.
#pragma once

#include "sparse_grid/tree.hpp"

namespace varilens::sparse_grid {

// Each has a column for each output, and a row for each group of inputs.
struct VarianceParts {
  MatrixView<double> first, total, shapley;
  MatrixView<double> pairs;  // a row for each ordered pair of groups, or none if they are not wanted
};

// Adds each member's row of `variances` to the groups that its factors belong to.
void sum_by_group(const Tree& tree, std::span<const Id> group_of_input, MatrixView<const double> variances,
                  const VarianceParts& parts);

// For each member, the sum of `values` over its factors.
std::vector<double> sum_over_factors(const Tree& tree, std::span<const double> values);

}  // namespace varilens::sparse_grid
