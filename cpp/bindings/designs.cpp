#include "designs/designs.hpp"

#include "bindings/support.hpp"

namespace varilens::bindings {
namespace {

// These work in place, so they must not be given a converted copy.
MatrixView<double> in_place(Array<double>& points) {
  require(points.ndim() == 2, "expected a two-dimensional array");
  return output_matrix(points);
}

void stratify(Array<double> points, const py::capsule& bit_generator) {
  require(bit_generator.name() != nullptr && std::string_view(bit_generator.name()) == "BitGenerator",
          "expected the capsule of a BitGenerator");
  run_kernel(1, [view = in_place(points), bits = bit_generator.get_pointer<designs::RandomBits>()](
                    Execution& execution) { designs::stratify(view, *bits, execution); });
}

void stretch(Array<double> points, const Array<double>& low, const Array<double>& high) {
  run_kernel(1, [view = in_place(points), lows = vector_view(low), highs = vector_view(high)](Execution&) {
    designs::stretch(view, lows, highs);
  });
}

void bind(py::module_& module) {
  module.def("stratify", stratify, py::arg().noconvert(), py::arg());
  module.def("stretch", stretch, py::arg().noconvert(), py::arg(), py::arg());
}

const Topic topic("designs", bind);

}  // namespace
}  // namespace varilens::bindings
