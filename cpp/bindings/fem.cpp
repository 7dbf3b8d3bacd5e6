#include "bindings/support.hpp"
#include "fem/assembler.hpp"
#include "fem/text.hpp"
#include "fem/topology.hpp"

namespace varilens::bindings {
namespace {

using fem::Assembler;
using Values = Array<double>;
using Numbers = Array<std::int32_t>;

py::tuple measure(const Values& points, const Numbers& cells, int threads) {
  const fem::MeshView mesh{matrix_view(points), matrix_view(cells)};
  fem::Unset<double> volumes(mesh.cells.rows);
  Array<bool> used(mesh.points.rows);
  const auto used_view = output_vector(used);
  run_kernel(threads, [&](Execution& execution) { fem::measure(mesh, volumes, used_view, execution); });
  return py::make_tuple(to_array(std::move(volumes)), used);
}

Numbers first_copies(const Numbers& cells) {
  const auto cell_view = matrix_view(cells);
  Numbers firsts(cell_view.rows);
  run_kernel(1, [&, view = output_vector(firsts)](Execution& execution) {
    fem::first_copies(cell_view, view, execution);
  });
  return firsts;
}

Array<bool> on_surface(const Values& points, const Numbers& cells) {
  const fem::MeshView mesh{matrix_view(points), matrix_view(cells)};
  Array<bool> marks(mesh.points.rows);
  run_kernel(1, [&, view = output_vector(marks)](Execution& execution) {
    fem::mark_surface(mesh, view, execution);
  });
  return marks;
}

template <class T>
py::tuple parse_numbers(const Array<std::uint8_t>& bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  auto lines = run_kernel(1, [&](Execution& execution) { return fem::parse_numbers<T>(text, execution); });
  return py::make_tuple(to_array(std::move(lines.numbers)), to_array(std::move(lines.counts)));
}

template <class Kernel>
py::tuple sparse_rows(int threads, const Kernel& kernel) {
  auto [values, columns, starts] = run_kernel(threads, kernel);
  return py::make_tuple(to_array(std::move(values)), to_array(std::move(columns)),
                        to_array(std::move(starts)));
}

void bind(py::module_& module) {
  module.def("measure", measure);
  module.def("first_copies", first_copies);
  module.def("on_surface", on_surface);
  module.def("parse_integers", parse_numbers<std::int64_t>);
  module.def("parse_reals", parse_numbers<double>);
  py::class_<Assembler>(module, "Assembler", py::module_local())
      .def(py::init([](const Values& points, const Numbers& cells, int threads) {
        const fem::MeshView mesh{matrix_view(points), matrix_view(cells)};
        return run_kernel(threads, [&](Execution& execution) { return Assembler(mesh, execution); });
      }))
      .def("stiffness",
           [](const Assembler& self, const Values& coefficient, int threads) {
             return sparse_rows(threads, [&](Execution& execution) {
               return self.stiffness(vector_view(coefficient), execution);
             });
           })
      .def("mass",
           [](const Assembler& self, const Values& cell_masses, bool vector, int threads) {
             return sparse_rows(threads, [&](Execution& execution) {
               return self.mass(vector_view(cell_masses), vector, execution);
             });
           })
      .def("elasticity", [](const Assembler& self, const Values& lambda, const Values& mu, int threads) {
        return sparse_rows(threads, [&](Execution& execution) {
          return self.elasticity(vector_view(lambda), vector_view(mu), execution);
        });
      });
}

const Topic topic("fem", bind);

}  // namespace
}  // namespace varilens::bindings
