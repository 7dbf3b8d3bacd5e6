#include <pybind11/stl.h>

#include "bindings/support.hpp"
#include "elm/factors.hpp"
#include "elm/neurons.hpp"
#include "elm/ridge_path.hpp"
#include "elm/variances.hpp"

namespace varilens::bindings {
namespace {

using Values = Array<double>;

Values activate(const Values& origin, const Values& scale, const Values& weights, const Values& biases,
                const Values& X, int threads) {
  const elm::Layer layer{vector_view(origin), vector_view(scale), matrix_view(weights), vector_view(biases)};
  const auto points = matrix_view(X);
  Values values({layer.weights.cols, points.rows});
  run_kernel(threads, [&, view = output_matrix(values)](Execution& execution) {
    elm::activate(layer, points, view, execution);
  });
  return values;
}

Values gram(const Values& origin, const Values& scale, const Values& weights, const Values& biases,
            const Values& X, const Values& Y, int threads) {
  const elm::Layer layer{vector_view(origin), vector_view(scale), matrix_view(weights), vector_view(biases)};
  const auto points = matrix_view(X), targets = matrix_view(Y);
  Values products({layer.weights.cols + targets.cols, layer.weights.cols});
  run_kernel(threads, [&, view = output_matrix(products)](Execution& execution) {
    elm::gram(layer, points, targets, view, execution);
  });
  return products;
}

Values predict(const Values& origin, const Values& scale, const Values& weights, const Values& biases,
               const Values& output_weights, const Values& intercepts, const Values& X, int threads) {
  const elm::Layer layer{vector_view(origin), vector_view(scale), matrix_view(weights), vector_view(biases)};
  const auto points = matrix_view(X);
  const auto readout = matrix_view(output_weights);
  Values Y({points.rows, readout.cols});
  run_kernel(threads, [&, offsets = vector_view(intercepts), view = output_matrix(Y)](Execution& execution) {
    elm::predict(layer, readout, offsets, points, view, execution);
  });
  return Y;
}

Values ridge_path(const Values& diagonal, const Values& off_diagonal, const Values& z, const Values& alphas) {
  Values moments({py::ssize_t{4}, alphas.size()});
  elm::ridge_path(vector_view(diagonal), vector_view(off_diagonal), vector_view(z), vector_view(alphas),
                  output_matrix(moments));
  return moments;
}

py::tuple factorise(const Values& weights, const Values& biases,
                    const std::vector<std::pair<Values, Values>>& rules) {
  std::vector<elm::Rule> views;
  py::ssize_t nodes = 0;
  for (const auto& [points, masses] : rules) {
    views.push_back({matrix_view(points), vector_view(masses)});
    nodes += masses.size();
  }
  Values factors({biases.size(), nodes}), means(biases.size()), variances(biases.size());
  elm::factorise(matrix_view(weights), vector_view(biases), views, output_matrix(factors),
                 output_vector(means), output_vector(variances));
  return py::make_tuple(factors, means, variances);
}

Values total_variances(const Values& factors, const Array<std::int64_t>& ends, const Values& coefficients,
                       bool extended, int threads) {
  const auto factor_view = matrix_view(factors);
  const auto coefficient_view = matrix_view(coefficients);
  Values variances({coefficient_view.cols, ends.size() + 1});
  run_kernel(threads,
             [&, end_view = vector_view(ends), view = output_matrix(variances)](Execution& execution) {
               elm::total_variances(factor_view, end_view, coefficient_view, extended, view, execution);
             });
  return variances;
}

void bind(py::module_& module) {
  module.def("activate", activate);
  module.def("gram", gram);
  module.def("predict", predict);
  module.def("ridge_path", ridge_path);
  module.def("factorise", factorise);
  module.def("total_variances", total_variances);
}

const Topic topic("elm", bind);

}  // namespace
}  // namespace varilens::bindings
