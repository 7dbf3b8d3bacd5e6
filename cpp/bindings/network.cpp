#include "network/network.hpp"

#include <pybind11/stl.h>

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

using Arrays = std::vector<Array<double>>;

Array<double> predict(const Arrays& arrays, const Array<double>& X, int threads) {
  network::Layers<const double> layers;
  for (const auto& array : arrays) layers.push_back(matrix_view(array));
  const auto points = matrix_view(X);
  Array<double> Y({points.rows, layers.empty() ? 0 : layers.back().cols});
  const auto result = output_matrix(Y);
  run_kernel(threads, [&](Execution& execution) { network::predict(layers, points, result, execution); });
  return Y;
}

py::tuple train(Arrays arrays, const Array<double>& X, const Array<double>& Y, Index epochs,
                double first_rate, double rate_share, std::uint64_t seed, const py::object& progress) {
  require(epochs >= 0, "the number of epochs must not be negative");
  network::Layers<double> layers;
  for (auto& array : arrays) {
    const auto start = matrix_view(array);
    array = Array<double>({start.rows, start.cols}, start.data);  // a copy
    layers.push_back(output_matrix(array));
  }
  const auto points = matrix_view(X), targets = matrix_view(Y);
  std::vector<double> losses(epochs);
  run_kernel(1, progress, [&](Execution& execution) {
    network::train(layers, points, targets, {first_rate, rate_share, seed}, losses, execution);
  });
  return py::make_tuple(arrays, to_array(std::move(losses)));
}

void bind(py::module_& module) {
  module.def("predict", predict);
  module.def("train", train);
}

const Topic topic("network", bind);

}  // namespace
}  // namespace varilens::bindings
