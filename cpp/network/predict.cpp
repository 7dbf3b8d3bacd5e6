#include <algorithm>
#include <utility>

#include "common/points.hpp"
#include "network/network.hpp"

namespace varilens::network {
namespace {

template <class V>
void apply(MatrixView<const double> layer, const V* x, V* y) {
  std::ranges::copy(layer.row(layer.rows - 1), y);
  add_products(layer.middle_rows(0, layer.rows - 1), x, y);
}

void rectify(double* units, Index count) {
  for (Index j = 0; j < count; ++j) units[j] = lane_max(0.0, units[j]);
}

void rectify(Panel* units, Index count) {
  const Panel zero = held(0.0);
  for (Index j = 0; j < count; ++j) units[j] = lane_max(zero, units[j]);
}

}  // namespace

void predict(const Layers<const double>& layers, MatrixView<const double> X, MatrixView<double> Y,
             Execution& execution) {
  const Index weights = check_layers(layers, X, Y);
  const auto hidden_layers = std::span(layers).first(layers.size() - 1);
  Index units = 0;
  for (const auto& layer : hidden_layers) units += layer.cols;
  const auto at_point = [&]<class V>(const V* x, V* y, V* hidden) {
    for (const auto& layer : hidden_layers) {
      apply(layer, x, hidden);
      rectify(hidden, layer.cols);
      x = std::exchange(hidden, hidden + layer.cols);
    }
    apply(layers.back(), x, y);
  };
  map_points(X, Y, units, weights + 8 * (X.cols + Y.cols), execution, at_point);
}

}  // namespace varilens::network
