#include <algorithm>

#include "sparse_grid/tree.hpp"

namespace varilens::sparse_grid {

Lines find_lines(const Tree& tree) {
  const Links links(tree);
  // A step leads to a member from the one that is a degree lower in one input.
  struct Step {
    Id from, to, factor;
  };
  std::vector<std::vector<Step>> steps(tree.inputs());
  std::vector<std::vector<Step>> path(tree.check() + 1);  // the steps to the latest member of each depth
  for (Id i = 1; i < tree.size(); ++i) {
    const Id factor = tree.factors[i];
    const Id degree = factor - tree.starts[links.input_of(factor)];
    auto& own = path[tree.depths[i]];
    own.clear();
    for (const Step& step : path[tree.depths[i] - 1]) {
      own.push_back({links.child(step.from, factor), i, step.factor});
    }
    own.push_back({degree == 1 ? links.parent(i) : links.child(links.parent(i), factor - 1), i, factor});
    for (const Step& step : own) {
      require(step.from >= 0 && degree > 0, "the grid's multi-degrees are not downward closed");
      steps[links.input_of(step.factor)].push_back(step);
    }
  }

  Lines result;
  std::vector<Id> above(tree.size(), 0);
  for (Index k = 0; k < tree.inputs(); ++k) {
    const Id first_factor = tree.starts[k];
    for (const Step& step : steps[k]) above[step.from] = step.to;
    for (const Step& step : steps[k]) {
      if (step.factor != first_factor + 1) continue;
      result.members.push_back(step.from);
      Id length = 1;
      for (Id i = step.to; i != 0 && first_factor + length < tree.starts[k + 1]; i = above[i], ++length) {
        result.members.push_back(i);
      }
      result.lines.push_back({first_factor, length});
      result.longest = std::max(result.longest, length);
    }
    for (const Step& step : steps[k]) above[step.from] = 0;
  }
  return result;
}

}  // namespace varilens::sparse_grid
