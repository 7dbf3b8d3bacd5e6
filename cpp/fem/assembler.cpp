#include "fem/assembler.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "fem/simplex.hpp"

namespace varilens::fem {
namespace {

using Values = std::span<const double>;

// One cell, seen from one of its nodes.
struct Corner {
  Index cell;
  Index later_cell;  // one that is needed soon
  int place;
  Pattern::Slots slots;
  const double* neighbour_points;  // by slot

  template <int Dim>
  [[gnu::always_inline]] Simplex<Dim> simplex() const {
    return {neighbour_points, slots.data()};
  }
};

class CellValues {
 public:
  CellValues(Values values, Index cells) : values_(values.data()), mask_(values.size() == 1 ? 0 : -1) {
    require(values.size() == 1 || std::ssize(values) == cells, "a coefficient needs one value for each cell");
  }

  double operator[](const Corner& corner) const {
    __builtin_prefetch(values_ + (corner.later_cell & mask_));
    return values_[corner.cell & mask_];
  }

 private:
  const double* values_;
  Index mask_;
};

// A node has Rows unknowns, and each of them couples to Columns unknowns of a neighbour: all of them, or
// only its own component. This writes the structure of the rows of the block [first, last).
template <int Rows, int Columns>
void lay_out(const Pattern& pattern, Index first, Index last, SparseRows& matrix) {
  const std::int32_t* starts = pattern.neighbour_starts.data();
  const auto neighbours = pattern.block_neighbours[first / block_size];
  auto entry = starts[first] * Rows * Columns;
  if constexpr (Rows == 1) {
    std::copy(starts + first, starts + last, matrix.starts.data() + first);
    std::ranges::copy(neighbours, matrix.columns.data() + entry);
    return;
  }
  for (Index node = first; node < last; ++node) {
    for (int row = 0; row < Rows; ++row) {
      matrix.starts[node * Rows + row] = entry;
      for (const auto other :
           neighbours.subspan(starts[node] - starts[first], starts[node + 1] - starts[node])) {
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
SparseRows assemble(const Pattern& pattern, Values points, Execution& execution, const Element& element) {
  constexpr Index block = Index{Rows} * Columns;
  const std::int32_t* starts = pattern.neighbour_starts.data();
  const std::int32_t* corner_starts = pattern.corner_starts.data();
  const Index nodes = std::ssize(pattern.neighbour_starts) - 1;
  const Index entries = starts[nodes] * block;
  require(std::max(entries, nodes * Rows) <= std::numeric_limits<std::int32_t>::max(),
          "the matrix would have more than 2,147,483,647 entries");
  SparseRows matrix{Unset<double>(entries), Unset<std::int32_t>(entries),
                    Unset<std::int32_t>(nodes * Rows + 1)};
  matrix.starts[nodes * Rows] = static_cast<std::int32_t>(entries);
  std::vector<std::vector<double>> scratch(execution.threads());

  const Index nanoseconds = corner_starts[nodes] * (points.empty() ? 1 + Index{Rows} : Dim * (1 + block));
  for_blocks(execution, nodes, nanoseconds, [&, element](Index first, Index last, int worker) {
    lay_out<Rows, Columns>(pattern, first, last, matrix);
    std::fill(matrix.values.data() + starts[first] * block, matrix.values.data() + starts[last] * block, 0.0);

    const auto neighbours = pattern.block_neighbours[first / block_size];
    auto& nearby = scratch[worker];
    nearby.resize(std::max(nearby.size(), Dim * neighbours.size()));
    if (!points.empty()) gather<Dim>(points.data(), neighbours, nearby.data());

    const std::int32_t* const corners = pattern.corners.data();
    const Pattern::Slots* const slots = pattern.slots.data();
    for (Index node = first; node < last; ++node) {
      const Index length = Index{Columns} * (starts[node + 1] - starts[node]);
      double* values = matrix.values.data() + starts[node] * block;
      const double* neighbour_points = nearby.data() + Index{Dim} * (starts[node] - starts[first]);
      for (Index k = corner_starts[node]; k < corner_starts[node + 1]; ++k) {
        const Corner corner{corners[k] >> 2, corners[k + Pattern::look_ahead] >> 2, corners[k] & 3, slots[k],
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
  return assemble<Dim, Components, 1>(pattern, {}, execution, [=](const Corner& corner, auto add) {
    static constexpr double factors[] = {1, 1, 1, 2, 1, 1, 1};  // a comparison would become a branch
    const double share = masses[corner] * (1.0 / ((Dim + 1) * (Dim + 2)));
    for (int row = 0; row < Components; ++row) {
      for (int other = 0; other <= Dim; ++other)
        add(other, row, 0, share * factors[3 + other - corner.place]);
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

SparseRows Assembler::stiffness(Values coefficient, Execution& execution) const {
  const CellValues coefficients(coefficient, cells_);
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return assemble<Dim, 1, 1>(pattern_, points_, execution, [=](const Corner& corner, auto add) {
      const auto simplex = corner.simplex<Dim>();
      const double weight = coefficients[corner] * simplex.gradient_weight();
      const auto own = simplex.normal(corner.place);
      for (int other = 0; other <= Dim; ++other) add(other, 0, 0, weight * dot(own, simplex.normals[other]));
    });
  });
}

SparseRows Assembler::mass(Values cell_masses, bool vector, Execution& execution) const {
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return (vector ? assemble_mass<Dim, Dim> : assemble_mass<Dim, 1>)(pattern_, {cell_masses, cells_},
                                                                      execution);
  });
}

SparseRows Assembler::elasticity(Values lambda, Values mu, Execution& execution) const {
  const CellValues lambdas(lambda, cells_), mus(mu, cells_);
  return with_dimension(dimension_, [&]<int Dim>(std::integral_constant<int, Dim>) {
    return assemble<Dim, Dim, Dim>(pattern_, points_, execution, [=](const Corner& corner, auto add) {
      const auto simplex = corner.simplex<Dim>();
      const double dilation = lambdas[corner] * simplex.gradient_weight();
      const double shear = mus[corner] * simplex.gradient_weight();
      const auto a = simplex.normal(corner.place);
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
