#include "chaos/chaos.hpp"

#include "bindings/support.hpp"
#include "chaos/search.hpp"

namespace varilens::bindings {
namespace {

using Integers = Array<std::int64_t>;

Array<double> basis_values(const Array<double>& maps, const Integers& offsets, const Array<double>& table,
                           const Array<double>& X, int threads) {
  const chaos::Basis basis{matrix_view(maps), vector_view(offsets), matrix_view(table)};
  const auto points = matrix_view(X);
  Array<double> values({basis.table.rows, points.rows});
  const auto output = output_matrix(values);
  run_kernel(threads, [&](Execution& execution) { chaos::basis_values(basis, points, output, execution); });
  return values;
}

Array<double> sum_terms(const Array<double>& values, const Integers& terms, const Array<double>& weights,
                        const Integers& slots, Index rows, int threads) {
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

std::unique_ptr<chaos::Search> new_search(const Integers& owners, const Integers& degrees) {
  const auto copy = [](const Integers& array) {
    return std::vector(array.data(), array.data() + array.size());
  };
  return std::make_unique<chaos::Search>(chaos::Functions{copy(owners), copy(degrees)});
}

void improve(chaos::Search& search, const Array<double>& values, const Array<double>& y,
             const Integers& chosen, Index rounds, int threads) {
  const chaos::Sample sample{matrix_view(values), vector_view(y), vector_view(chosen)};
  run_kernel(threads, [&](Execution& execution) { search.improve(sample, rounds, execution); });
}

void add(chaos::Search& search, const Array<double>& values, const Array<double>& y, const Integers& chosen,
         int threads) {
  const chaos::Sample sample{matrix_view(values), vector_view(y), vector_view(chosen)};
  run_kernel(threads, [&](Execution& execution) { search.add(sample, execution); });
}

template <void (chaos::Search::*Step)(Execution&)>
void step(chaos::Search& search, int threads) {
  run_kernel(threads, [&](Execution& execution) { (search.*Step)(execution); });
}

py::tuple summary(const chaos::Search& search) {
  auto [expansion, noise, uncertain_variance] = search.summary();
  Integers terms({std::ssize(expansion.terms), Index{chaos::max_order}});
  auto* entry = terms.mutable_data();
  for (const auto& term : expansion.terms) entry = std::ranges::copy(term, entry).out;
  return py::make_tuple(terms, to_array(std::move(expansion.coefficients)),
                        to_array(std::move(expansion.betas)), expansion.mean, noise, uncertain_variance);
}

Array<double> residuals(const chaos::Search& search, const Array<double>& values, const Array<double>& y,
                        const Integers& chosen, int threads) {
  const chaos::Sample sample{matrix_view(values), vector_view(y), vector_view(chosen)};
  Array<double> found({Index{2}, chosen.size()});
  const auto rows = output_matrix(found);
  run_kernel(threads,
             [&](Execution& execution) { search.residuals(sample, rows.row(0), rows.row(1), execution); });
  return found;
}

Array<double> deviations(const chaos::Search& search, const Array<double>& normal) {
  const auto given = matrix_view(normal);
  Array<double> draws({given.rows, given.cols}, given.data);
  const auto output = output_matrix(draws);
  run_kernel(1, [&](Execution&) { search.deviate(output); });
  return draws;
}

void bind(py::module_& module) {
  py::class_<chaos::Search>(module, "Search", py::module_local())
      .def(py::init(&new_search))
      .def("improve", improve)
      .def("conclude", step<&chaos::Search::conclude>)
      .def("add", add)
      .def("solve", step<&chaos::Search::solve>)
      .def("summary", summary)
      .def("residuals", residuals)
      .def("deviations", deviations);
  module.def("basis_values", basis_values);
  module.def("sum_terms", sum_terms);
  module.def("symmetric_sums", symmetric_sums);
}

const Topic topic("chaos", bind);

}  // namespace
}  // namespace varilens::bindings
