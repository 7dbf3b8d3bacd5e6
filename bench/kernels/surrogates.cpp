// The kernels of Smolyak, ReLUNetwork and SpectrumSurrogate.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>

#include "harness.hpp"
#include "network/network.hpp"
#include "sparse_grid/levels.hpp"
#include "sparse_grid/polynomial.hpp"
#include "sparse_grid/variance.hpp"
#include "spectrum/spectrum.hpp"

namespace varilens::bench {
namespace {

struct RandomMatrix {
  std::vector<double> values;
  MatrixView<double> view;

  RandomMatrix(Index rows, Index cols, double size = 0.5)
      : values(rows * cols), view{values.data(), rows, cols} {
    static std::mt19937 engine;
    for (double& value : values) value = std::uniform_real_distribution(-size, size)(engine);
  }
};

using namespace sparse_grid;

// Level 3 in 16 inputs.
struct Grid {
  static constexpr Index inputs = 16, nodes = 6049;
  std::vector<Id> starts{0}, levels;
  std::vector<double> costs, knots, scales;
  OwnedTree tree;
  Basis basis;

  Grid() {
    for (Index k = 0; k < inputs; ++k) {
      levels.insert(levels.end(), {0, 1, 1, 2, 2, 3, 3, 3, 3});
      for (const int angle : {4, 0, 8, 2, 6, 1, 7, 3, 5}) knots.push_back(0.5 * std::cos(angle * M_PI / 8));
      starts.push_back(static_cast<Id>(levels.size()));
    }
    costs.assign(levels.begin(), levels.end());
    scales.assign(knots.size(), 4);
    tree = affordable_tree(starts, costs, 3, nodes);
    basis = {{starts, tree.depths, tree.factors}, knots, scales};
  }
};

// These chase indices, so the bytes that they must read and write are only a distant limit.
void time_tree() {
  constexpr Index inputs = Grid::inputs, nodes = Grid::nodes;
  const Grid grid;
  const Tree& tree = grid.basis.tree;
  const RandomMatrix points(nodes, inputs);
  const std::vector<double> ones(nodes, 1), per_input(inputs, 1);
  const auto indices = refined_indices(tree, grid.levels, ones, per_input, 0);
  const auto index_bytes = static_cast<double>(4 * indices.size());
  std::vector<Id> members(nodes);
  std::vector<double> misses(nodes);
  const auto time = [&](const std::string& name, double bytes, const auto& body) {
    measure(name + ", 6,049 nodes", 1, body, 0, {.bytes = 8 * nodes + bytes});
  };
  time("Grid of a level", 0, [&] { affordable_tree(grid.starts, grid.costs, 3, nodes); });
  time("Grid of listed indices", index_bytes, [&] {
    listed_tree(grid.starts, grid.levels, {indices.data(), std::ssize(indices) / inputs, inputs}, nodes);
  });
  time("Grid refinement", index_bytes, [&] { refined_indices(tree, grid.levels, ones, per_input, 1000); });
  time("Grid lines", 4.0 * static_cast<double>(find_lines(tree).members.size()), [&] { find_lines(tree); });
  time("Grid nodes", 8 * nodes * inputs, [&] { fill_nodes(tree, grid.knots, points.view); });
  time("Grid search for rows", 8 * nodes * inputs,
       [&] { locate(tree, grid.knots, per_input, points.view, members, misses); });
}

void time_grid(Index outputs) {
  constexpr Index inputs = Grid::inputs, nodes = Grid::nodes, points = 256;
  const Grid grid;
  const Basis& basis = grid.basis;
  const Lines lines = find_lines(basis.tree);
  const RandomMatrix coefficients(nodes, outputs), work(nodes, outputs), X(points, inputs),
      Y(points, outputs);
  const std::vector<double> centres(grid.knots.size()), weights(nodes, 1);
  std::vector<double> units(outputs);
  Execution execution;

  const auto size = ", 6,049 nodes, " + std::to_string(outputs) + (outputs == 1 ? " output" : " outputs");
  const auto flops = static_cast<double>(nodes * (2 * outputs + 1)),
             table = static_cast<double>(8 * nodes * outputs);
  const auto run = [&](Index rows) {
    evaluate(basis, coefficients.view, X.view.middle_rows(0, rows), Y.view.middle_rows(0, rows), execution);
  };
  measure("Grid evaluation, per point" + size, points, [&] { run(points); }, flops);
  measure("Grid evaluation, one point" + size, 1, [&] { run(1); }, flops, {.bytes = table});
  // Each line is read and written once, after the copy.
  const Traffic sweeps{table * (2 + 2 * static_cast<double>(lines.members.size()) / nodes), 2 * table};
  measure(
      "Grid surpluses" + size, 1, [&] { hierarchize(basis, lines, coefficients.view, work.view, execution); },
      0, sweeps);
  measure(
      "Grid orthonormal coefficients" + size, 1,
      [&] { orthonormalize(basis, lines, centres, coefficients.view, weights, work.view, units, execution); },
      0, sweeps);
  std::vector<Id> groups(inputs);
  std::iota(groups.begin(), groups.end(), 0);
  const RandomMatrix first(inputs, outputs), total(inputs, outputs), shapley(inputs, outputs),
      pairs(inputs * inputs, outputs);
  measure("Grid variances by input" + size, 1,
          [&] {
            sum_by_group(basis.tree, groups, coefficients.view,
                         {first.view, total.view, shapley.view, pairs.view});
          },
          0, {.bytes = table});
  if (outputs != 9) return;
  const RandomMatrix gradients(points, outputs * inputs), products(points, nodes);
  measure(
      "Grid gradient, per point" + size, points,
      [&] { differentiate(basis, coefficients.view, X.view, gradients.view, execution); },
      static_cast<double>(4 * nodes * outputs));
  measure("Grid basis values, per point, 6,049 nodes", points,
          [&] { tabulate(basis, X.view, products.view, execution); }, nodes, {.bytes = 8 * nodes});
}

void time_network(const std::vector<Index>& widths) {
  const Index samples = 4096;
  std::deque<RandomMatrix> matrices;
  network::Layers<double> layers;
  std::string size = std::to_string(widths[0]);
  for (std::size_t l = 1; l < widths.size(); ++l) {
    layers.push_back(matrices.emplace_back(widths[l - 1] + 1, widths[l], 0.2).view);
    size.append("-").append(std::to_string(widths[l]));
  }
  const network::Layers<const double> fixed(layers.begin(), layers.end());
  const RandomMatrix X(samples, widths.front()), Y(samples, widths.back());
  const Index weights = network::check_layers(layers, X.view, Y.view);
  std::vector<double> losses(8);
  Execution execution;
  measure(
      "SGD step, " + size, static_cast<double>(samples * std::ssize(losses)),
      [&] { network::train(layers, X.view, Y.view, {1e-3, 1e-3, 0}, losses, execution); },
      static_cast<double>(6 * weights - 2 * widths[0] * widths[1]), {}, Precision::single);
  measure(
      "Network prediction, per point, " + size, samples,
      [&] { network::predict(fixed, X.view, Y.view, execution); }, static_cast<double>(2 * weights));
}

// The count is that of a random matrix: about 3 + log2(size) / 2 sweeps, with a rotation for each pair.
void time_spectrum(Index size) {
  const Index samples = 1024, entries = size * (size + 1) / 2;
  const RandomMatrix matrices(samples, entries), targets(samples, size);
  const RandomMatrix values(samples, size), gradient(samples, entries);
  const auto n = static_cast<double>(size),
             rotations = size == 2 ? 1 : (3 + std::log2(n) / 2) * n * (n - 1) / 2;
  Execution execution;
  measure(
      "Jacobi eigenvalues, size " + std::to_string(size), samples,
      [&] { spectrum::eigenvalues(matrices.view, 0, values.view, execution); }, rotations * (6 * n + 16));
  measure(
      "Eigenvalue misfit and gradient, size " + std::to_string(size), samples,
      [&] {
        spectrum::misfit_gradient(matrices.view, 0, targets.view, values.view, gradient.view, execution);
      },
      rotations * (12 * n + 16) + n * n * (n + 2));
}

const Suite grid_suite("sparse_grid", [] {
  time_tree();
  for (const Index outputs : {1, 9, 1000}) time_grid(outputs);
});
const Suite network_suite("network", [] {
  time_network({3, 16, 1});
  time_network({16, 64, 9});
  time_network({100, 500, 30});
  time_network({16, 64, 32, 9});
});
const Suite spectrum_suite("spectrum", [] {
  for (const Index size : {2, 6, 12}) time_spectrum(size);
});

}  // namespace
}  // namespace varilens::bench
