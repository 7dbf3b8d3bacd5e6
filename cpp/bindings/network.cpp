#include "network/network.hpp"

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

Array<double> predict(const Array<double>& first, const Array<double>& second, const Array<double>& X,
                      int threads) {
  const network::Layers<const double> layers{matrix_view(first), matrix_view(second)};
  const auto points = matrix_view(X);
  Array<double> Y({points.rows, layers.outputs()});
  const auto result = output_matrix(Y);
  run_kernel(threads, [&](Execution& execution) { network::predict(layers, points, result, execution); });
  return Y;
}

Array<double> copy_of(const Array<double>& matrix) {
  const auto view = matrix_view(matrix);
  return Array<double>({view.rows, view.cols}, view.data);
}

py::tuple train(const Array<double>& start_first, const Array<double>& start_second, const Array<double>& X,
                const Array<double>& Y, Index epochs, double first_rate, double rate_share,
                std::uint64_t seed, const py::object& progress) {
  require(epochs >= 0, "the number of epochs must not be negative");
  auto first = copy_of(start_first), second = copy_of(start_second);
  const network::Layers<double> layers{output_matrix(first), output_matrix(second)};
  const auto points = matrix_view(X), targets = matrix_view(Y);
  std::vector<double> losses(epochs);
  run_kernel(1, progress, [&](Execution& execution) {
    network::train(layers, points, targets, {first_rate, rate_share, seed}, losses, execution);
  });
  return py::make_tuple(first, second, to_array(std::move(losses)));
}

void bind(py::module_& module) {
  module.def("predict", predict);
  module.def("train", train);
}

const Topic topic("network", bind);

}  // namespace
}  // namespace varilens::bindings
