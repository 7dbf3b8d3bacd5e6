#include <algorithm>

#include "common/panel.hpp"
#include "network/network.hpp"

namespace varilens::network {
namespace {

template <class V>
void apply(MatrixView<const double> layer, const V* x, V* y) {
  std::ranges::copy(layer.row(layer.rows - 1), y);
  add_products(layer.middle_rows(0, layer.rows - 1), x, y);
}

}  // namespace

void predict(Layers<const double> layers, MatrixView<const double> X, MatrixView<double> Y,
             Execution& execution) {
  layers.check(X, Y);
  const auto at_point = [&]<class V>(const V* x, V* y, V* hidden) {
    apply(layers.first, x, hidden);
    for (Index j = 0; j < layers.hidden(); ++j) hidden[j] = lane_max(V(0.0), hidden[j]);
    apply(layers.second, hidden, y);
  };
  map_points(X, Y, layers.hidden(), (layers.hidden() + 8) * (X.cols + Y.cols), execution, at_point);
}

}  // namespace varilens::network
