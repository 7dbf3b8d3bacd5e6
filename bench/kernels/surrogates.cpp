// The kernels of Smolyak, ReLUNetwork and SpectrumSurrogate.
#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "harness.hpp"
#include "network/network.hpp"
#include "sparse_grid/polynomial.hpp"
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

void time_grid(Index outputs) {
  using namespace sparse_grid;
  // Level 3 in 16 inputs: 6,049 nodes.
  const Index inputs = 16, points = 1024;
  std::vector<Id> starts{0};
  std::vector<double> costs, knots;
  for (Index k = 0; k < inputs; ++k) {
    costs.insert(costs.end(), {0, 1, 1, 2, 2, 3, 3, 3, 3});
    for (const int angle : {4, 0, 8, 2, 6, 1, 7, 3, 5}) knots.push_back(0.5 * std::cos(angle * M_PI / 8));
    starts.push_back(static_cast<Id>(costs.size()));
  }
  const std::vector<double> scales(knots.size(), 4), centres(knots.size());
  const auto tree = affordable_tree(starts, costs, 3, 10'000);
  const Basis basis{{starts, tree.depths, tree.factors}, knots, scales};
  const Index nodes = basis.tree.size();
  const RandomMatrix coefficients(nodes, outputs), X(points, inputs), Y(points, outputs);
  RandomMatrix work(nodes, outputs), gradients(points, outputs * inputs);
  Execution execution;

  const auto size = ", 6,049 nodes, " + std::to_string(outputs) + " outputs";
  const double flops = static_cast<double>(nodes * (2 * outputs + 1));
  const auto run = [&](Index rows) {
    evaluate(basis, coefficients.view, X.view.middle_rows(0, rows), Y.view.middle_rows(0, rows), execution);
  };
  measure("grid evaluation, per point" + size, points, [&] { run(points); }, flops);
  measure("grid evaluation, one point" + size, 1, [&] { run(1); }, flops);
  measure("hierarchical surpluses" + size, 1, [&] {
    std::ranges::copy(coefficients.values, work.values.begin());
    hierarchize(basis, work.view, execution);
  });
  measure("orthonormal coefficients" + size, 1, [&] {
    std::ranges::copy(coefficients.values, work.values.begin());
    orthonormalize(basis, centres, work.view, execution);
  });
  if (outputs > 9) return;
  measure("grid gradient, per point" + size, points,
          [&] { differentiate(basis, coefficients.view, X.view, gradients.view, execution); });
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
      static_cast<double>(6 * weights - 2 * widths[0] * widths[1]));
  measure(
      "network prediction, per point, " + size, samples,
      [&] { network::predict(fixed, X.view, Y.view, execution); }, static_cast<double>(2 * weights));
}

void time_spectrum(Index size) {
  const Index samples = 1024, entries = size * (size + 1) / 2;
  const RandomMatrix matrices(samples, entries), targets(samples, size);
  const RandomMatrix values(samples, size), gradient(samples, entries);
  Execution execution;
  measure("Jacobi eigenvalues, size " + std::to_string(size), samples,
          [&] { spectrum::eigenvalues(matrices.view, 0, values.view, execution); });
  measure("eigenvalue misfit and gradient, size " + std::to_string(size), samples, [&] {
    spectrum::misfit_gradient(matrices.view, 0, targets.view, values.view, gradient.view, execution);
  });
}

const Suite grid_suite("sparse_grid", [] {
  for (const Index outputs : {1, 9, 1000}) time_grid(outputs);
});
const Suite network_suite("network", [] {
  time_network({3, 16, 1});
  for (const Index hidden : {16, 64, 256}) time_network({16, hidden, 9});
  time_network({100, 500, 30});
  time_network({16, 64, 32, 9});
});
const Suite spectrum_suite("spectrum", [] {
  for (const Index size : {2, 6, 12}) time_spectrum(size);
});

}  // namespace
}  // namespace varilens::bench
