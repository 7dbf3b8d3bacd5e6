#include "bindings/support.hpp"
#include "fem/assembler.hpp"

namespace varilens::bindings {
namespace {

using fem::Assembler;
using Values = Array<double>;
using Numbers = Array<std::int32_t>;

py::tuple measure(const Values& points, const Numbers& cells, int threads) {
  const fem::MeshView mesh{matrix_view(points), matrix_view(cells)};
  Values volumes(mesh.cells.rows);
  Array<bool> used(mesh.points.rows);
  run_kernel(threads, [&, volume_view = output_vector(volumes), used_view = output_vector(used)](
                          Execution& execution) { fem::measure(mesh, volume_view, used_view, execution); });
  return py::make_tuple(volumes, used);
}

// Returns the (values, columns, starts) that kernel(matrix, execution) fills.
template <class Kernel>
py::tuple assemble(const Assembler& assembler, Index rows, Index columns, int threads, const Kernel& kernel) {
  Values values(assembler.node_pairs() * rows * columns);
  Numbers indices(values.size());
  Numbers starts(assembler.nodes() * rows + 1);
  const fem::SparseRows matrix{output_vector(values), output_vector(indices), output_vector(starts)};
  run_kernel(threads, [&](Execution& execution) { kernel(matrix, execution); });
  return py::make_tuple(values, indices, starts);
}

void bind(py::module_& module) {
  module.def("measure", measure);
  py::class_<Assembler>(module, "Assembler", py::module_local())
      .def(py::init([](const Values& points, const Numbers& cells, int threads) {
        const fem::MeshView mesh{matrix_view(points), matrix_view(cells)};
        return run_kernel(threads, [&](Execution& execution) { return Assembler(mesh, execution); });
      }))
      .def("stiffness",
           [](const Assembler& self, const Values& coefficient, int threads) {
             return assemble(self, 1, 1, threads, [&](fem::SparseRows matrix, Execution& execution) {
               self.stiffness(vector_view(coefficient), matrix, execution);
             });
           })
      .def("mass",
           [](const Assembler& self, const Values& cell_masses, bool vector, int threads) {
             const auto components = static_cast<int>(vector ? self.dimension() : 1);
             return assemble(self, components, 1, threads, [&](fem::SparseRows matrix, Execution& execution) {
               self.mass(vector_view(cell_masses), components, matrix, execution);
             });
           })
      .def("elasticity", [](const Assembler& self, const Values& lambda, const Values& mu, int threads) {
        const Index block = self.dimension();
        return assemble(self, block, block, threads, [&](fem::SparseRows matrix, Execution& execution) {
          self.elasticity(vector_view(lambda), vector_view(mu), matrix, execution);
        });
      });
}

const Topic topic("fem", bind);

}  // namespace
}  // namespace varilens::bindings
