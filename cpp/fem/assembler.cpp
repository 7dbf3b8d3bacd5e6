#include "fem/assembler.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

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

// One cell, seen from one of its nodes.
struct Corner {
  Index cell;
  int place;
  Pattern::Slots slots;
  const double* neighbour_points;  // by slot

  template <int Dim>
  [[gnu::always_inline]] Simplex<Dim> simplex() const {
    return {neighbour_points, slots.data()};
  }
};

// A node has Rows unknowns, and each of them couples to Columns unknowns of a neighbour: all of them, or
// only its own component. This writes the structure of the rows of nodes [first, last).
template <int Rows, int Columns>
void lay_out(const Pattern& pattern, Index first, Index last, SparseRows& matrix) {
  const std::int32_t* starts = pattern.neighbour_starts.data();
  const std::int32_t* neighbours = pattern.neighbours.data();
  auto entry = starts[first] * Rows * Columns;
  if constexpr (Rows == 1) {
    std::copy(starts + first, starts + last, matrix.starts.data() + first);
    std::copy(neighbours + starts[first], neighbours + starts[last], matrix.columns.data() + entry);
    return;
  }
  for (Index node = first; node < last; ++node) {
    for (int row = 0; row < Rows; ++row) {
      matrix.starts[node * Rows + row] = entry;
      for (const auto other : std::span(neighbours + starts[node], neighbours + starts[node + 1])) {
        for (int column = 0; column < Columns; ++column) {
          matrix.columns[entry++] = other * Rows + (Columns == 1 ? row : column);
        }
      }
    }
  }
}

// Fetched in a loop of their own, scattered points cost little more than neighbouring ones.
template <int Dim>
void gather(const double* points, std::span<const std::int32_t> nodes, double* gathered) {
  for (const Index node : nodes) {
    std::memcpy(gathered, points + Dim * node, Dim * sizeof(double));
    gathered += Dim;
  }
}

// element(corner, add) calls add(place of the other node, row, column, value). It can measure the cell
// only if `points` is given.
template <int Dim, int Rows, int Columns, class Element>
SparseRows assemble(const Pattern& pattern, std::span<const double> points, Execution& execution,
                    const Element& element) {
  constexpr Index block = Index{Rows} * Columns;
  const Index nodes = std::ssize(pattern.neighbour_starts) - 1;
  const Index entries = std::ssize(pattern.neighbours) * block;
  require(std::max(entries, nodes * Rows) <= std::numeric_limits<std::int32_t>::max(),
          "the matrix would have more than 2,147,483,647 entries");
  SparseRows matrix{RawArray<double>(entries), RawArray<std::int32_t>(entries),
                    RawArray<std::int32_t>(nodes * Rows + 1)};
  matrix.starts[nodes * Rows] = static_cast<std::int32_t>(entries);
  std::vector<std::vector<double>> scratch(execution.threads());

  execution.parallel_for(ceil_div(nodes, task_size), [&, element](Index task, int worker) {
    const Index first = task * task_size;
    const Index last = std::min(first + task_size, nodes);
    const std::int32_t* starts = pattern.neighbour_starts.data();
    lay_out<Rows, Columns>(pattern, first, last, matrix);
    std::fill(matrix.values.data() + starts[first] * block, matrix.values.data() + starts[last] * block, 0.0);

    auto& nearby = scratch[worker];
    const std::span neighbours(pattern.neighbours.data() + starts[first],
                               pattern.neighbours.data() + starts[last]);
    nearby.resize(std::max(nearby.size(), Dim * neighbours.size()));
    if (!points.empty()) gather<Dim>(points.data(), neighbours, nearby.data());

    for (Index node = first; node < last; ++node) {
      const Index length = Index{Columns} * (starts[node + 1] - starts[node]);
      double* values = matrix.values.data() + starts[node] * block;
      const double* neighbour_points = nearby.data() + Index{Dim} * (starts[node] - starts[first]);
      for (Index index = pattern.corner_starts[node]; index < pattern.corner_starts[node + 1]; ++index) {
        const Corner corner{pattern.corners[index] >> 2, pattern.corners[index] & 3, pattern.slots[index],
                            neighbour_points};
        element(corner, [&](int other, int row, int column, double value) {
          values[row * length + Index{Columns} * corner.slots[other] + column] += value;
        });
      }
    }
  });
  return matrix;
}

template <int Dim, int Components>
SparseRows assemble_mass(const Pattern& pattern, CellValues masses, Execution& execution) {
  return assemble<Dim, Components, 1>(pattern, {}, execution, [masses](const Corner& corner, auto add) {
    const double share = masses[corner.cell] * (1.0 / ((Dim + 1) * (Dim + 2)));
    for (int row = 0; row < Components; ++row) {
      for (int other = 0; other <= Dim; ++other) add(other, row, 0, share * (1 + (other == corner.place)));
    }
  });
}

}  // namespace

Assembler::Assembler(MeshView mesh, Execution& execution)
    : dimension_(mesh.points.cols),
      cells_(mesh.cells.rows),
      pattern_(find_pattern(mesh, execution)),
      points_(mesh.points.rows * dimension_) {
  std::copy_n(mesh.points.data, points_.size(), points_.data());
}

SparseRows Assembler::stiffness(std::span<const double> coefficient, Execution& execution) const {
  const CellValues coefficients(coefficient, cells_);
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return assemble<Dim, 1, 1>(pattern_, points_, execution, [coefficients](const Corner& corner, auto add) {
      const auto simplex = corner.simplex<Dim>();
      const double weight = coefficients[corner.cell] * simplex.gradient_weight();
      const auto own = simplex.normal(corner.place);
      for (int other = 0; other <= Dim; ++other) add(other, 0, 0, weight * dot(own, simplex.normals[other]));
    });
  });
}

SparseRows Assembler::mass(std::span<const double> cell_masses, bool vector, Execution& execution) const {
  const CellValues masses(cell_masses, cells_);
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return (vector ? assemble_mass<Dim, Dim> : assemble_mass<Dim, 1>)(pattern_, masses, execution);
  });
}

SparseRows Assembler::elasticity(std::span<const double> lambda, std::span<const double> mu,
                                 Execution& execution) const {
  const CellValues lambdas(lambda, cells_);
  const CellValues mus(mu, cells_);
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return assemble<Dim, Dim, Dim>(
        pattern_, points_, execution, [lambdas, mus](const Corner& corner, auto add) {
          const auto simplex = corner.simplex<Dim>();
          const double dilation = lambdas[corner.cell] * simplex.gradient_weight();
          const double shear = mus[corner.cell] * simplex.gradient_weight();
          const auto a = simplex.normal(corner.place);
          for (int other = 0; other <= Dim; ++other) {
            const auto& b = simplex.normals[other];
            const double trace = dot(a, b);
            for (int i = 0; i < Dim; ++i) {
              for (int j = 0; j < Dim; ++j) {
                add(other, i, j,
                    dilation * (a[i] * b[j]) + shear * (i == j ? a[j] * b[i] + trace : a[j] * b[i]));
              }
            }
          }
        });
  });
}

}  // namespace varilens::fem
