#include <pybind11/stl.h>

#include "bindings/support.hpp"
#include "chaos/basis.hpp"
#include "chaos/search.hpp"

namespace varilens::bindings {
namespace {

using Integers = Array<std::int64_t>;

using Basis = std::tuple<Array<double>, Integers, Array<double>>;
using Given = std::vector<std::optional<Array<double>>>;
using Expansion = std::tuple<Integers, Array<double>, Array<double>, double, double>;

chaos::Basis view_of(const Basis& basis) {
  const auto& [maps, offsets, table] = basis;
  return {matrix_view(maps), vector_view(offsets), matrix_view(table)};
}

std::vector<MatrixView<const double>> views_of(const Given& given) {
  std::vector<MatrixView<const double>> views;
  for (const auto& values : given)
    views.push_back(values ? matrix_view(*values) : MatrixView<const double>{});
  return views;
}

template <class T>
std::vector<T> copy_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

Array<double> basis_values(const Basis& arrays, const Array<double>& X, const Given& given, int threads) {
  const auto basis = view_of(arrays);
  const auto views = views_of(given);
  const chaos::Points points{matrix_view(X), views};
  Array<double> values({basis.table.rows, points.X.rows});
  const auto output = output_matrix(values);
  run_kernel(threads, [&](Execution& execution) { chaos::basis_values(basis, points, output, execution); });
  return values;
}

Array<double> evaluate(const Basis& arrays, const Array<double>& X, const Given& given,
                       const std::vector<Expansion>& parts, int threads) {
  const auto basis = view_of(arrays);
  const auto views = views_of(given);
  const chaos::Points points{matrix_view(X), views};
  std::vector<chaos::Expansion> expansions;
  expansions.reserve(parts.size());
  for (const auto& [terms, coefficients, betas, mean, scale] : parts) {
    expansions.push_back(
        {chaos::terms_of(matrix_view(terms)), copy_of(coefficients), copy_of(betas), mean, scale});
  }
  Array<double> results({points.X.rows, std::ssize(parts)});
  const auto output = output_matrix(results);
  run_kernel(threads,
             [&](Execution& execution) { chaos::evaluate(basis, points, expansions, output, execution); });
  return results;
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
  return std::make_unique<chaos::Search>(chaos::Functions{copy_of(owners), copy_of(degrees)});
}

void improve(chaos::Search& search, const Array<double>& values, const Array<double>& y,
             const Integers& chosen, Index rounds, int threads, const py::object& poll) {
  const chaos::Sample sample{matrix_view(values), vector_view(y), vector_view(chosen)};
  run_kernel(threads, poll, [&](Execution& execution) { search.improve(sample, rounds, execution); });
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
  module.def("evaluate", evaluate);
  module.def("symmetric_sums", symmetric_sums);
}

const Topic topic("chaos", bind);

}  // namespace
}  // namespace varilens::bindings
