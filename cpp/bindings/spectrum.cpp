#include "spectrum/spectrum.hpp"

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

Array<double> eigenvalues(const Array<double>& entries, Index skipped, Index count, int threads) {
  const auto matrices = matrix_view(entries);
  Array<double> values({matrices.rows, count});
  const auto result = output_matrix(values);
  run_kernel(threads,
             [&](Execution& execution) { spectrum::eigenvalues(matrices, skipped, result, execution); });
  return values;
}

py::tuple misfit_gradient(const Array<double>& entries, Index skipped, const Array<double>& targets,
                          int threads) {
  const auto matrices = matrix_view(entries), wanted = matrix_view(targets);
  Array<double> values({wanted.rows, wanted.cols}), gradient({matrices.rows, matrices.cols});
  const auto value_view = output_matrix(values), gradient_view = output_matrix(gradient);
  run_kernel(threads, [&](Execution& execution) {
    spectrum::misfit_gradient(matrices, skipped, wanted, value_view, gradient_view, execution);
  });
  return py::make_tuple(values, gradient);
}

void bind(py::module_& module) {
  module.def("eigenvalues", eigenvalues);
  module.def("misfit_gradient", misfit_gradient);
}

const Topic topic("spectrum", bind);

}  // namespace
}  // namespace varilens::bindings
