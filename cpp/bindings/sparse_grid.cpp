#include <algorithm>
#include <cstdint>
#include <optional>

#include "bindings/support.hpp"
#include "sparse_grid/levels.hpp"
#include "sparse_grid/polynomial.hpp"
#include "sparse_grid/variance.hpp"

namespace varilens::bindings {
namespace {

using namespace sparse_grid;

// Keeps the arrays of a Basis alive.
struct BasisArrays {
  Array<Id> starts, depths, factors;
  Array<double> knots, scales;
  std::optional<Lines> found = std::nullopt;

  // The GIL guards the search, which serves every later transform.
  const Lines& lines() { return found ? *found : found.emplace(find_lines(view().tree)); }

  Basis view() const {
    return {{vector_view(starts), vector_view(depths), vector_view(factors)},
            vector_view(knots),
            vector_view(scales)};
  }
};

// A large matrix is faster to sweep if it starts at a cache line.
Array<double> aligned_matrix(Index rows, Index cols) {
  if (rows < 16) return Array<double>({rows, cols});
  constexpr Index line = 64;
  Array<double> memory({rows + ceil_div(line / 8, std::max<Index>(cols, 1)), cols});
  const auto gap = -reinterpret_cast<std::uintptr_t>(memory.data()) % line;
  return Array<double>({rows, cols}, memory.data() + (cols > 0 ? gap / sizeof(double) : 0), memory);
}

// A new matrix with a row for each row of `source`, filled by kernel(basis, source, result, execution).
template <class Kernel>
Array<double> by_rows(const BasisArrays& arrays, const Array<double>& source, Index cols, int threads,
                      const Kernel& kernel) {
  const auto basis = arrays.view();
  const auto rows = matrix_view(source);
  Array<double> result = aligned_matrix(rows.rows, cols);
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

Array<double> surpluses_of(BasisArrays& arrays, const Array<double>& values) {
  return by_rows(arrays, values, matrix_view(values).cols, 1,
                 [&lines = arrays.lines()](const Basis& basis, auto rows, auto result, Execution& execution) {
                   hierarchize(basis, lines, rows, result, execution);
                 });
}

py::tuple orthonormal(BasisArrays& arrays, const Array<double>& centres, const Array<double>& surpluses,
                      const Array<double>& weights) {
  Array<double> units(matrix_view(surpluses).cols);
  const auto kernel = [&lines = arrays.lines(), recurrence = vector_view(centres),
                       kept = vector_view(weights), own = output_vector(units)](
                          const Basis& basis, auto rows, auto result, Execution& execution) {
    orthonormalize(basis, lines, recurrence, rows, kept, result, own, execution);
  };
  return py::make_tuple(by_rows(arrays, surpluses, units.size(), 1, kernel), units);
}

py::tuple as_arrays(OwnedTree tree) {
  return py::make_tuple(to_array(std::move(tree.depths)), to_array(std::move(tree.factors)));
}

py::tuple by_group(const BasisArrays& arrays, const Array<Id>& group_of_input, Index groups,
                   const Array<double>& variances, bool with_pairs) {
  const auto rows = matrix_view(variances);
  require(0 < groups && groups <= group_of_input.size(), "each group needs an input");
  Array<double> first({groups, rows.cols}), total({groups, rows.cols}), shapley({groups, rows.cols});
  Array<double> pairs({with_pairs ? groups * groups : 0, rows.cols});
  sum_by_group(arrays.view().tree, vector_view(group_of_input), rows,
               {output_matrix(first), output_matrix(total), output_matrix(shapley), output_matrix(pairs)});
  return py::make_tuple(first, total, shapley, pairs);
}

void bind(py::module_& module) {
  module.def("affordable_tree",
             [](const Array<Id>& starts, const Array<double>& costs, double budget, Index limit) {
               return as_arrays(affordable_tree(vector_view(starts), vector_view(costs), budget, limit));
             });
  module.def("listed_tree", [](const Array<Id>& starts, const Array<Id>& levels, const Array<Id>& indices,
                               Index limit) {
    return as_arrays(listed_tree(vector_view(starts), vector_view(levels), matrix_view(indices), limit));
  });

  py::class_<BasisArrays>(module, "Basis", py::module_local())
      .def(py::init<Array<Id>, Array<Id>, Array<Id>, Array<double>, Array<double>>())
      .def("evaluate", at_points<evaluate, false>)
      .def("differentiate", at_points<differentiate, true>)
      .def("tabulate", [](const BasisArrays& self, const Array<double>& X,
                          int threads) { return by_rows(self, X, self.depths.size(), threads, tabulate); })
      .def("hierarchize", surpluses_of)
      .def("orthonormalize", orthonormal)
      .def("refined_indices",
           [](const BasisArrays& self, const Array<Id>& levels, const Array<double>& shares,
              const Array<double>& next_sizes, double runs) {
             return to_array(refined_indices(self.view().tree, vector_view(levels), vector_view(shares),
                                             vector_view(next_sizes), runs));
           })
      .def("sum_by_group", by_group)
      .def("sum_over_factors",
           [](const BasisArrays& self, const Array<double>& values) {
             return to_array(sum_over_factors(self.view().tree, vector_view(values)));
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
