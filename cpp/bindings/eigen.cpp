#include <string>

#include "bindings/support.hpp"
#include "eigen/pencil.hpp"

namespace varilens::bindings {
namespace {

using eigen::Pencil;

// Views of terms given as (rows, columns, values, name, asymmetry), and the arrays behind them.
struct Terms {
  std::vector<eigen::Triplets> triplets;
  std::vector<py::object> arrays;

  explicit Terms(const py::list& terms) {
    for (const py::handle item : terms) {
      const auto term = item.cast<py::tuple>();
      triplets.push_back({keep<int>(term[0]), keep<int>(term[1]), keep<double>(term[2]),
                          term[3].cast<std::string>(), term[4].cast<double>()});
    }
  }

  template <class T>
  std::span<const T> keep(const py::object& values) {
    const Array<T> array(values);
    arrays.push_back(array);
    return vector_view(array);
  }
};

Pencil make_pencil(int size, const py::list& stiffness, const py::list& mass, const py::function& dissect) {
  const Terms stiffness_terms(stiffness);
  const Terms mass_terms(mass);
  const auto dissection = [&](std::span<const int> starts, std::span<const int> neighbours) {
    const py::gil_scoped_acquire gil;
    const Array<int> order(dissect(Array<int>(std::ssize(starts), starts.data()),
                                   Array<int>(std::ssize(neighbours), neighbours.data())));
    return std::vector<int>(order.data(), order.data() + order.size());
  };
  return run_kernel(
      1, [&](Execution&) { return Pencil(size, stiffness_terms.triplets, mass_terms.triplets, dissection); });
}

Pencil make_dense_pencil(int size, const Array<double>& stiffness, const Array<double>& mass) {
  const auto view = [](const Array<double>& terms) {
    require(terms.ndim() == 3, "expected a stack of matrices");
    return eigen::DenseTerms{{terms.data(), terms.shape(0), terms.shape(1) * terms.shape(2)},
                             static_cast<int>(terms.shape(1))};
  };
  return {size, view(stiffness), view(mass)};
}

py::tuple sweep(const Pencil& pencil, const Array<double>& samples, Index k, double tolerance,
                bool with_vectors, bool with_derivatives, int threads, const py::object& progress) {
  const auto points = matrix_view(samples);
  Array<double> values({points.rows, k});
  Array<double> vectors({points.rows, k, with_vectors ? Index{pencil.size()} : 0});
  Array<double> derivatives({points.rows, k, with_derivatives ? pencil.parameters : 0});
  const eigen::SweepOutput output{output_matrix(values), output_vector(vectors), output_vector(derivatives)};
  try {
    run_kernel(threads, progress,
               [&](Execution& execution) { sweep(pencil, points, tolerance, output, execution); });
  } catch (const eigen::Unsolvable& failure) {
    py::set_error(py::module_::import("varilens._core.eigen").attr("Unsolvable"),
                  py::make_tuple(failure.cause, failure.sample, failure.finite_count));
    throw py::error_already_set();
  }
  return py::make_tuple(values, vectors, derivatives);
}

void bind(py::module_& module) {
  const py::exception<eigen::Unsolvable> unsolvable(module, "Unsolvable");
  py::class_<Pencil>(module, "Pencil")
      .def(py::init(&make_pencil))
      .def_static("dense", &make_dense_pencil)
      .def("sweep", &sweep);
}

const Topic topic("eigen", bind);

}  // namespace
}  // namespace varilens::bindings
