#include "eigen/ordering.hpp"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace varilens::eigen {
namespace {

using Graph = Eigen::SparseMatrix<float>;

Graph joint_graph(const AffineMatrix& a, const AffineMatrix& b) {
  const std::vector<float> ones(std::max(a.entries(), b.entries()), 1);
  const auto pattern = [&](const AffineMatrix& matrix) {
    return Eigen::Map<const Graph>(matrix.size(), matrix.size(), matrix.entries(), matrix.column_start.data(),
                                   matrix.rows.data(), ones.data());
  };
  const Graph lower = pattern(a) + pattern(b);
  return lower.selfadjointView<Eigen::Lower>();
}

std::vector<int> minimum_degree_order(const Graph& graph) {
  Eigen::AMDOrdering<int>::PermutationType permutation;
  Eigen::AMDOrdering<int>()(graph.selfadjointView<Eigen::Lower>(), permutation);
  return {permutation.indices().begin(), permutation.indices().end()};
}

std::vector<int> dissection_order(Graph graph, const Dissection& dissection) {
  graph.prune([](Index row, Index col, float) { return row != col; });
  std::vector<int> order = dissection(std::span(graph.outerIndexPtr(), graph.cols() + 1),
                                      std::span(graph.innerIndexPtr(), graph.nonZeros()));
  std::vector<int> sorted = order;
  std::ranges::sort(sorted);
  require(std::ranges::equal(sorted, std::views::iota(0, static_cast<int>(graph.cols()))),
          "an ordering is no permutation");
  return order;
}

// Liu's algorithm, on the steps of `order`. Roots get the parent order.size().
std::vector<int> elimination_tree(const Graph& graph, const std::vector<int>& order) {
  const int size = static_cast<int>(order.size());
  std::vector<int> step_of(size);
  for (int step = 0; step < size; ++step) step_of[order[step]] = step;
  std::vector<int> parent(size, size);
  std::vector<int> ancestor(size, size);
  for (int step = 0; step < size; ++step) {
    for (Graph::InnerIterator neighbour(graph, order[step]); neighbour; ++neighbour) {
      for (int node = step_of[neighbour.index()]; node < step;) {
        const int next = std::exchange(ancestor[node], step);
        if (next == size) parent[node] = step;
        node = next;
      }
    }
  }
  return parent;
}

// Places each subtree just before its root, the largest last: that one most resembles its parent.
std::vector<int> postorder(const std::vector<int>& parent) {
  const int size = static_cast<int>(parent.size());
  std::vector<int> weight(size + 1, 1);
  for (int node = 0; node < size; ++node) weight[parent[node]] += weight[node];
  std::vector<int> heaviest_first(size);
  std::iota(heaviest_first.begin(), heaviest_first.end(), 0);
  std::ranges::stable_sort(heaviest_first, [&](int p, int q) { return weight[p] > weight[q]; });

  std::vector<int> position(size);
  std::vector<int> free_end(size + 1, size);
  for (const int node : heaviest_first) {
    free_end[node] = position[node] = free_end[parent[node]] - 1;
    free_end[parent[node]] -= weight[node];
  }
  return position;
}

}  // namespace

std::vector<int> fill_reducing_positions(const AffineMatrix& a, const AffineMatrix& b,
                                         const Dissection& dissection) {
  const Graph graph = joint_graph(a, b);
  const std::vector<int> order =
      dissection ? dissection_order(graph, dissection) : minimum_degree_order(graph);
  const std::vector<int> position_of_step = postorder(elimination_tree(graph, order));
  std::vector<int> position(order.size());
  for (std::size_t step = 0; step < order.size(); ++step) position[order[step]] = position_of_step[step];
  return position;
}

}  // namespace varilens::eigen
