#include <algorithm>
#include <memory>

#include "bindings/support.hpp"
#include "sparse_grid/polynomial.hpp"

namespace varilens::bindings {
namespace {

using namespace sparse_grid;

// Keeps the arrays of a Basis alive.
struct BasisArrays {
  Array<Id> starts, depths, factors;
  Array<double> knots, scales;

  Basis view() const {
    return {{vector_view(starts), vector_view(depths), vector_view(factors)},
            vector_view(knots),
            vector_view(scales)};
  }
};

// A new matrix with a row for each row of `source`, filled by kernel(basis, source, result, execution).
template <class Kernel>
Array<double> by_rows(const BasisArrays& arrays, const Array<double>& source, Index cols, int threads,
                      const Kernel& kernel) {
  const auto basis = arrays.view();
  const auto rows = matrix_view(source);
  Array<double> result({rows.rows, cols});
  const auto view = output_matrix(result);
  run_kernel(threads, [&](Execution& execution) { kernel(basis, rows, view, execution); });
  return result;
}

template <auto kernel, bool by_input>
Array<double> at_points(const BasisArrays& arrays, const Array<double>& coefficients, const Array<double>& X,
                        int threads) {
  const auto table = matrix_view(coefficients);
  return by_rows(arrays, X, table.cols * (by_input ? matrix_view(X).cols : 1), threads,
                 [&](const Basis& basis, auto points, auto result, Execution& execution) {
                   kernel(basis, table, points, result, execution);
                 });
}

// A copy of `source` that kernel(basis, copy, execution) has changed. Aligned rows are faster to sweep.
template <class Kernel>
Array<double> transformed(const BasisArrays& arrays, const Array<double>& source, int threads,
                          const Kernel& kernel) {
  const auto basis = arrays.view();
  const auto rows = matrix_view(source);
  constexpr std::size_t cache_line = 64;
  std::size_t room = source.nbytes() + cache_line;
  Array<double> memory(static_cast<Index>(room / sizeof(double)));
  void* start = memory.mutable_data();
  const MatrixView<double> view{static_cast<double*>(std::align(cache_line, source.nbytes(), start, room)),
                                rows.rows, rows.cols};
  std::copy_n(rows.data, source.size(), view.data);
  run_kernel(threads, [&](Execution& execution) { kernel(basis, view, execution); });
  return Array<double>({rows.rows, rows.cols}, view.data, memory);
}

void bind(py::module_& module) {
  module.def("affordable_tree",
             [](const Array<Id>& starts, const Array<double>& costs, double budget, Index limit) {
               auto tree = affordable_tree(vector_view(starts), vector_view(costs), budget, limit);
               return py::make_tuple(to_array(std::move(tree.depths)), to_array(std::move(tree.factors)));
             });

  py::class_<BasisArrays>(module, "Basis", py::module_local())
      .def(py::init<Array<Id>, Array<Id>, Array<Id>, Array<double>, Array<double>>())
      .def("evaluate", at_points<evaluate, false>)
      .def("differentiate", at_points<differentiate, true>)
      .def("tabulate", [](const BasisArrays& self, const Array<double>& X,
                          int threads) { return by_rows(self, X, self.depths.size(), threads, tabulate); })
      .def("hierarchize", [](const BasisArrays& self, const Array<double>& values,
                             int threads) { return transformed(self, values, threads, hierarchize); })
      .def("orthonormalize",
           [](const BasisArrays& self, const Array<double>& centres, const Array<double>& surpluses,
              int threads) {
             return transformed(
                 self, surpluses, threads,
                 [recurrence = vector_view(centres)](const Basis& basis, auto rows, Execution& execution) {
                   orthonormalize(basis, recurrence, rows, execution);
                 });
           })
      .def("nodes",
           [](const BasisArrays& self) {
             const auto basis = self.view();
             Array<double> nodes({basis.tree.size(), basis.tree.inputs()});
             fill_nodes(basis.tree, basis.knots, output_matrix(nodes));
             return nodes;
           })
      .def("locate", [](const BasisArrays& self, const Array<double>& tolerances, const Array<double>& X) {
        const auto basis = self.view();
        const auto points = matrix_view(X);
        Array<Id> members(points.rows);
        Array<double> misses(points.rows);
        locate(basis.tree, basis.knots, vector_view(tolerances), points, output_vector(members),
               output_vector(misses));
        return py::make_tuple(members, misses);
      });
}

const Topic topic("sparse_grid", bind);

}  // namespace
}  // namespace varilens::bindings
