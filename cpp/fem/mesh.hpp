// A mesh of triangles or tetrahedra, and which of its cells and nodes meet.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::fem {

struct MeshView {
  MatrixView<const double> points;       // (nodes, dimension)
  MatrixView<const std::int32_t> cells;  // (cells, dimension + 1)

  // Throws unless the shapes agree and every cell lists existing nodes.
  void check() const;
};

// Writes each cell's area or volume (zero if it is flat to round-off), and marks the nodes in use.
void measure(MeshView mesh, std::span<double> volumes, std::span<bool> used, Execution& execution);

// One list of numbers for each node, stored end to end.
struct NodeLists {
  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> items;

  std::span<const std::int32_t> operator[](Index node) const {
    return {items.data() + starts[node], items.data() + starts[node + 1]};
  }
};

// A corner is numbered 4 * cell + its place in the cell. Each node's corners ascend.
NodeLists corners_of_nodes(MeshView mesh, Execution& execution);

// The nodes that share a cell with each node, itself included, ascending.
NodeLists neighbours_of_nodes(MeshView mesh, const NodeLists& corners, Execution& execution);

// How many nodes or cells make one parallel task.
inline constexpr Index task_size = 8192;

}  // namespace varilens::fem
