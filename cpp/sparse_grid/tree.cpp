#include "sparse_grid/tree.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

namespace varilens::sparse_grid {
void check_starts(std::span<const Id> starts) {
  require(starts.size() > 1 && starts[0] == 0 &&
              std::ranges::adjacent_find(starts, std::greater_equal{}) == starts.end(),
          "each input of a grid needs at least one factor");
}

Index Tree::check() const {
  check_starts(starts);
  require(size() > 0 && factors.size() == depths.size() && depths[0] == 0 && factors[0] == 0,
          "a grid needs a root, and a factor for each depth");
  // Unsigned, so that one maximum also finds negative values.
  std::uint32_t factor = 0, above = 0, descent = 0;
  for (Index i = 1; i < size(); ++i) {
    const auto parent_depth = static_cast<std::uint32_t>(depths[i]) - 1;
    factor = std::max(factor, static_cast<std::uint32_t>(factors[i]));
    above = std::max(above, parent_depth);
    descent |= static_cast<std::uint32_t>(parent_depth > static_cast<std::uint32_t>(depths[i - 1]));
  }
  require(factor < factor_count() && above < inputs() && descent == 0, "the grid's tree is malformed");
  return Index{above} + 1;
}

OwnedTree affordable_tree(std::span<const Id> starts, std::span<const double> costs, double budget,
                          Index limit) {
  check_starts(starts);
  require(std::ssize(costs) == starts.back(), "each factor needs a cost");
  const Index inputs = std::ssize(starts) - 1;
  // The cheapest factor from each input on, so that a leaf need not try them all.
  std::vector<double> cheapest(inputs + 1, std::numeric_limits<double>::infinity());
  for (Index k = inputs - 1; k >= 0; --k) {
    cheapest[k] =
        starts[k] + 1 < starts[k + 1] ? std::min(cheapest[k + 1], costs[starts[k] + 1]) : cheapest[k + 1];
  }

  OwnedTree tree{{0}, {0}};
  const auto grow = [&](const auto& self, Index first_input, Id depth, double left) -> void {
    // A member of depth d has 2^d ancestors in a downward-closed set.
    for (Index k = first_input; k < inputs && cheapest[k] <= left && depth < 64; ++k) {
      for (Id factor = starts[k] + 1; factor < starts[k + 1] && costs[factor] <= left; ++factor) {
        if (std::ssize(tree.depths) > limit) return;
        tree.depths.push_back(depth);
        tree.factors.push_back(factor);
        self(self, k + 1, depth + 1, left - costs[factor]);
      }
    }
  };
  grow(grow, 0, 1, budget);
  return tree;
}

Links::Links(const Tree& tree) {
  std::vector<Id> path(tree.check() + 1);
  for (Id k = 0; k < tree.inputs(); ++k) inputs_.resize(tree.starts[k + 1], k);
  parents_.resize(tree.size());
  first_child_.resize(tree.size() + 2);
  for (Id i = 1; i < tree.size(); ++i) {
    path[tree.depths[i]] = i;
    parents_[i] = path[tree.depths[i] - 1];
    ++first_child_[parents_[i] + 2];
  }
  std::partial_sum(first_child_.begin(), first_child_.end(), first_child_.begin());
  children_.resize(tree.size());
  child_factors_.resize(tree.size());
  for (Id i = 1; i < tree.size(); ++i) {
    const Id slot = first_child_[parents_[i] + 1]++;
    children_[slot] = i;
    child_factors_[slot] = tree.factors[i];
  }
}

Id Links::child(Id member, Id factor) const {
  Id slot = first_child_[member];
  Id count = first_child_[member + 1] - slot;
  if (count == 0) return -1;
  for (; count > 1; count -= count / 2) {  // a bisection without branches to mispredict
    slot += child_factors_[slot + count / 2] <= factor ? count / 2 : 0;
  }
  return child_factors_[slot] == factor ? children_[slot] : -1;
}

void fill_nodes(const Tree& tree, std::span<const double> knots, MatrixView<double> nodes) {
  const Links links(tree);
  require(std::ssize(knots) == tree.factor_count(), "each factor needs a knot");
  require(nodes.rows == tree.size() && nodes.cols == tree.inputs(), "the nodes have the wrong shape");
  for (Index k = 0; k < nodes.cols; ++k) nodes(0, k) = knots[tree.starts[k]];
  for (Id i = 1; i < tree.size(); ++i) {
    std::ranges::copy(nodes.row(links.parent(i)), nodes.row(i).begin());
    nodes(i, links.input_of(tree.factors[i])) = knots[tree.factors[i]];
  }
}

void locate(const Tree& tree, std::span<const double> knots, std::span<const double> tolerances,
            MatrixView<const double> points, std::span<Id> members, std::span<double> misses) {
  const Links links(tree);
  require(std::ssize(knots) == tree.factor_count(), "each factor needs a knot");
  require(std::ranges::all_of(knots, [](double knot) { return std::isfinite(knot); }),
          "knots must be finite");
  require(points.cols == tree.inputs() && std::ssize(tolerances) == points.cols &&
              std::ssize(members) == points.rows && misses.size() == members.size(),
          "the points have the wrong shape");
  const auto knot_of = [&](Id factor) { return knots[factor]; };
  std::vector<Id> ascending(knots.size());
  std::iota(ascending.begin(), ascending.end(), 0);
  const auto factors_of = [&](Index k) {
    return std::span(ascending).subspan(tree.starts[k], tree.starts[k + 1] - tree.starts[k]);
  };
  for (Index k = 0; k < points.cols; ++k) std::ranges::sort(factors_of(k), {}, knot_of);

  for (Index i = 0; i < points.rows; ++i) {
    Id member = 0;
    double miss = 0;
    for (Index k = 0; k < points.cols && member >= 0; ++k) {
      const double x = points(i, k);
      if (x == knots[tree.starts[k]]) continue;
      const auto factors = factors_of(k);
      auto nearest = std::ranges::lower_bound(factors.first(factors.size() - 1), x, {}, knot_of);
      if (nearest != factors.begin() && x - knots[nearest[-1]] < knots[*nearest] - x) --nearest;
      miss = std::max(miss, std::abs(x - knots[*nearest]) / tolerances[k]);
      if (*nearest != tree.starts[k]) member = links.child(member, *nearest);
    }
    members[i] = miss <= 1 ? member : -1;
    misses[i] = miss;
  }
}

}  // namespace varilens::sparse_grid
