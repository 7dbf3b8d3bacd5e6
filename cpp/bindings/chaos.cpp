#include "chaos/chaos.hpp"

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

Array<double> basis_values(const Array<double>& maps, const Array<std::int64_t>& offsets,
                           const Array<double>& table, const Array<double>& X, int threads) {
  const chaos::Basis basis{matrix_view(maps), vector_view(offsets), matrix_view(table)};
  const auto points = matrix_view(X);
  Array<double> values({basis.table.rows, points.rows});
  const auto output = output_matrix(values);
  run_kernel(threads, [&](Execution& execution) { chaos::basis_values(basis, points, output, execution); });
  return values;
}

Array<double> sum_terms(const Array<double>& values, const Array<std::int64_t>& terms,
                        const Array<double>& weights, const Array<std::int64_t>& slots, Index rows,
                        int threads) {
  const auto functions = matrix_view(values);
  const auto factors = matrix_view(terms);
  Array<double> sums({rows, functions.cols});
  const auto output = output_matrix(sums);
  run_kernel(threads, [&](Execution& execution) {
    chaos::sum_terms(functions, factors, vector_view(weights), vector_view(slots), output, execution);
  });
  return sums;
}

py::tuple symmetric_sums(const Array<double>& factors, const Array<double>& weights) {
  const auto factor_view = matrix_view(factors);
  const auto weight_view = matrix_view(weights);
  Array<double> sums({weight_view.rows, factor_view.cols});
  Array<double> slopes({factor_view.rows, factor_view.cols});
  const auto sum_view = output_matrix(sums);
  const auto slope_view = output_matrix(slopes);
  run_kernel(1, [&](Execution&) { chaos::symmetric_sums(factor_view, weight_view, sum_view, slope_view); });
  return py::make_tuple(sums, slopes);
}

void bind(py::module_& module) {
  module.def("basis_values", basis_values);
  module.def("sum_terms", sum_terms);
  module.def("symmetric_sums", symmetric_sums);
}

const Topic topic("chaos", bind);

}  // namespace
}  // namespace varilens::bindings
