#include "fem/mesh.hpp"

#include <algorithm>
#include <limits>

#include "fem/blocks.hpp"
#include "fem/simplex.hpp"

namespace varilens::fem {
namespace {

constexpr Index max_index = std::numeric_limits<std::int32_t>::max();

// Rounding a coordinate moves a corner by eps times its distance from the origin. A cell whose least
// height is a few times that may as well be flat.
template <int Dim>
bool is_flat(const Simplex<Dim>& simplex, const double* first_corner) {
  double reach = 0;
  double largest_face = 0;
  for (int axis = 0; axis < Dim; ++axis) {
    reach = std::max(reach, std::abs(first_corner[axis]));
    for (const auto& edge : simplex.edges) reach = std::max(reach, std::abs(edge[axis]));
    for (const auto& normal : simplex.normals) largest_face = std::max(largest_face, std::abs(normal[axis]));
  }
  return std::abs(simplex.determinant) <= 16 * std::numeric_limits<double>::epsilon() * reach * largest_face;
}

}  // namespace

Index count_nodes(MatrixView<const std::int32_t> cells) {
  require(cells.rows <= max_index / 16, "the mesh is too large");
  std::uint32_t highest = 0;
  for (const auto node : std::span(cells.data, cells.rows * cells.cols)) {
    highest = std::max(highest, static_cast<std::uint32_t>(node));
  }
  require(highest < max_index / 2, "a cell lists a node that does not exist");
  return cells.rows == 0 ? 0 : Index{highest} + 1;
}

void MeshView::check() const {
  require(points.cols == 2 || points.cols == 3, "points must have two or three coordinates");
  require(cells.cols == points.cols + 1, "a cell must have one node more than a point has coordinates");
  require(points.rows <= max_index / 2, "the mesh is too large");
  require(count_nodes(cells) <= points.rows, "a cell lists a node that does not exist");
}

void measure(MeshView mesh, std::span<double> volumes, std::span<bool> used, Execution& execution) {
  mesh.check();
  require(std::ssize(volumes) == mesh.cells.rows && std::ssize(used) == mesh.points.rows,
          "wrong output size");
  std::ranges::fill(used, false);
  with_dimension(mesh.points.cols, [&](auto dimension) {
    for_blocks(execution, mesh.cells.rows, 2 * dimension * mesh.cells.rows,
               [&](Index first, Index last, int) {
                 for (Index cell = first; cell < last; ++cell) {
                   const auto* nodes = &mesh.cells(cell, 0);
                   const Simplex<dimension> simplex(mesh.points.data, nodes);
                   volumes[cell] = is_flat(simplex, &mesh.points(nodes[0], 0)) ? 0 : simplex.volume();
                 }
               });
  });
  for (const auto node : std::span(mesh.cells.data, mesh.cells.rows * mesh.cells.cols)) used[node] = true;
}

}  // namespace varilens::fem
