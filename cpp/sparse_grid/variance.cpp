#include "sparse_grid/variance.hpp"

#include <algorithm>

namespace varilens::sparse_grid {

void sum_by_group(const Tree& tree, std::span<const Id> group_of_input, MatrixView<const double> variances,
                  const VarianceParts& parts) {
  const Index groups = parts.total.rows;
  std::vector<Index> orders(tree.check() + 1);  // along the path, how many groups each member involves
  require(std::ssize(group_of_input) == tree.inputs() &&
              std::ranges::all_of(group_of_input, [&](Id group) { return 0 <= group && group < groups; }),
          "each input needs a group");
  require(variances.rows == tree.size() && parts.first.rows == groups && parts.shapley.rows == groups &&
              (parts.pairs.rows == 0 || parts.pairs.rows == groups * groups),
          "the variances do not fit the grid");
  for (const auto& part : {parts.first, parts.total, parts.shapley, parts.pairs}) {
    require(part.cols == variances.cols, "the variances do not fit the grid");
    std::fill_n(part.data, part.rows * part.cols, 0.0);
  }
  std::vector<Id> group_of_factor, involved;
  for (Index k = 0; k < tree.inputs(); ++k) group_of_factor.resize(tree.starts[k + 1], group_of_input[k]);

  for (Index i = 1; i < tree.size(); ++i) {
    const Id own = group_of_factor[tree.factors[i]];
    involved.resize(orders[tree.depths[i] - 1]);
    if (std::ranges::count(involved, own) == 0) involved.push_back(own);
    const Index order = orders[tree.depths[i]] = std::ssize(involved);
    const auto add = [&](MatrixView<double> part, Index row, double share = 1) {
      for (Index j = 0; j < variances.cols; ++j) part(row, j) += share * variances(i, j);
    };
    for (const Id group : involved) {
      add(parts.total, group);
      add(parts.shapley, group, 1 / static_cast<double>(order));
    }
    if (order == 1) add(parts.first, own);
    if (order == 2 && parts.pairs.rows > 0) {
      add(parts.pairs, involved[0] * groups + involved[1]);
      add(parts.pairs, involved[1] * groups + involved[0]);
    }
  }
}

std::vector<double> sum_over_factors(const Tree& tree, std::span<const double> values) {
  std::vector<double> path(tree.check() + 1), sums(tree.size());
  require(std::ssize(values) == tree.factor_count(), "each factor needs a value");
  for (Index i = 1; i < tree.size(); ++i) {
    sums[i] = path[tree.depths[i]] = path[tree.depths[i] - 1] + values[tree.factors[i]];
  }
  return sums;
}

}  // namespace varilens::sparse_grid
