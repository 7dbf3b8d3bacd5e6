#include "fem/assembler.hpp"

#include <algorithm>
#include <limits>

#include "fem/simplex.hpp"

namespace varilens::fem {
namespace {

class CellValues {
 public:
  CellValues(std::span<const double> values, Index cells) : values_(values.data()), step_(values.size() > 1) {
    require(values.size() == 1 || std::ssize(values) == cells, "a coefficient needs one value for each cell");
  }

  double operator[](Index cell) const { return values_[cell * step_]; }

 private:
  const double* values_;
  Index step_;
};

}  // namespace

Assembler::Assembler(MeshView mesh, Execution& execution)
    : dimension_(mesh.points.cols),
      points_(mesh.points.data, mesh.points.data + mesh.points.rows * mesh.points.cols),
      cells_(mesh.cells.data, mesh.cells.data + mesh.cells.rows * mesh.cells.cols) {
  mesh.cells.data = cells_.data();  // the copy cannot change once it has been checked
  mesh.check();
  corners_ = corners_of_nodes(mesh, execution);
  neighbours_ = neighbours_of_nodes(mesh, corners_, execution);
}

// A node has Rows unknowns, and each of them couples to Columns unknowns of a neighbour: all of them, or
// only its own component. element(cell, nodes, place, add) calls add(other place, row, column, value).
template <int Dim, int Rows, int Columns, class Element>
void Assembler::assemble(SparseRows matrix, Execution& execution, const Element& element) const {
  const Index entries = node_pairs() * Rows * Columns;
  require(std::max(entries, nodes() * Rows) <= std::numeric_limits<std::int32_t>::max(),
          "the matrix would have more than 2,147,483,647 entries");
  require(std::ssize(matrix.values) == entries && std::ssize(matrix.columns) == entries &&
              std::ssize(matrix.starts) == nodes() * Rows + 1,
          "wrong output size");
  matrix.starts.back() = static_cast<std::int32_t>(entries);
  std::vector<std::vector<std::int32_t>> scratch(execution.threads());

  execution.parallel_for(ceil_div(nodes(), task_size), [&](Index task, int worker) {
    scratch[worker].resize(nodes());
    std::int32_t* offsets = scratch[worker].data();  // of each neighbour, within the current node's rows
    const Index first = task * task_size;
    const Index last = std::min(first + task_size, nodes());
    std::fill(matrix.values.begin() + neighbours_.starts[first] * Rows * Columns,
              matrix.values.begin() + neighbours_.starts[last] * Rows * Columns, 0.0);
    for (Index node = first; node < last; ++node) {
      const auto neighbours = neighbours_[node];
      const auto length = static_cast<std::int32_t>(neighbours.size()) * Columns;
      const auto start = neighbours_.starts[node] * Rows * Columns;
      for (int row = 0; row < Rows; ++row) matrix.starts[node * Rows + row] = start + row * length;
      for (std::int32_t offset = 0; const auto other : neighbours) {
        offsets[other] = offset;
        for (int row = 0; row < Rows; ++row) {
          for (int column = 0; column < Columns; ++column) {
            matrix.columns[start + row * length + offset + column] =
                other * Rows + (Columns == 1 ? row : column);
          }
        }
        offset += Columns;
      }
      double* values = matrix.values.data() + start;
      for (const auto corner : corners_[node]) {
        const Index cell = corner >> 2;
        const std::int32_t* cell_nodes = cells_.data() + cell * (Dim + 1);
        element(cell, cell_nodes, corner & 3, [&](int other, int row, int column, double value) {
          values[Index{row} * length + offsets[cell_nodes[other]] + column] += value;
        });
      }
    }
  });
}

void Assembler::stiffness(std::span<const double> coefficient, SparseRows matrix,
                          Execution& execution) const {
  const CellValues coefficients(coefficient, cells());
  with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    assemble<Dim, 1, 1>(matrix, execution, [&](Index cell, const std::int32_t* nodes, int own, auto add) {
      const Simplex<Dim> simplex(points_.data(), nodes);
      const double weight = coefficients[cell] * simplex.gradient_weight();
      for (int other = 0; other <= Dim; ++other) {
        add(other, 0, 0, weight * dot(simplex.normals[own], simplex.normals[other]));
      }
    });
  });
}

void Assembler::mass(std::span<const double> cell_masses, int components, SparseRows matrix,
                     Execution& execution) const {
  require(components == 1 || components == dimension_, "components must be 1 or the mesh's dimension");
  const CellValues masses(cell_masses, cells());
  with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    const auto run = [&]<int Rows>(std::integral_constant<int, Rows>) {
      assemble<Dim, Rows, 1>(matrix, execution, [&](Index cell, const std::int32_t*, int own, auto add) {
        const double share = masses[cell] * (1.0 / ((Dim + 1) * (Dim + 2)));
        for (int row = 0; row < Rows; ++row) {
          for (int other = 0; other <= Dim; ++other) add(other, row, 0, share);
          add(own, row, 0, share);
        }
      });
    };
    components == 1 ? run(std::integral_constant<int, 1>{}) : run(std::integral_constant<int, Dim>{});
  });
}

void Assembler::elasticity(std::span<const double> lambda, std::span<const double> mu, SparseRows matrix,
                           Execution& execution) const {
  const CellValues lambdas(lambda, cells());
  const CellValues mus(mu, cells());
  with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    assemble<Dim, Dim, Dim>(matrix, execution, [&](Index cell, const std::int32_t* nodes, int own, auto add) {
      const Simplex<Dim> simplex(points_.data(), nodes);
      const double dilation = lambdas[cell] * simplex.gradient_weight();
      const double shear = mus[cell] * simplex.gradient_weight();
      const auto a = simplex.normals[own];
      for (int other = 0; other <= Dim; ++other) {
        const auto& b = simplex.normals[other];
        const double trace = dot(a, b);
        for (int i = 0; i < Dim; ++i) {
          for (int j = 0; j < Dim; ++j) {
            add(other, i, j, dilation * (a[i] * b[j]) + shear * (i == j ? a[j] * b[i] + trace : a[j] * b[i]));
          }
        }
      }
    });
  });
}

}  // namespace varilens::fem
