#include "oscillator/oscillator.hpp"

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

Array<double> mean_repressor(const Array<double>& rates, double duration, double rtol, int threads) {
  const auto rate_view = matrix_view(rates);
  Array<double> means(rate_view.rows);
  run_kernel(threads, [&, mean_view = output_vector(means)](Execution& execution) {
    oscillator::mean_repressor(rate_view, duration, rtol, mean_view, execution);
  });
  return means;
}

void bind(py::module_& module) { module.def("mean_repressor", mean_repressor); }

const Topic topic("oscillator", bind);

}  // namespace
}  // namespace varilens::bindings
