// A mesh of triangles or tetrahedra.
#pragma once

#include <cstdint>
#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::fem {

// One more than the highest node that the cells list. Throws if any is negative.
Index count_nodes(MatrixView<const std::int32_t> cells);

struct MeshView {
  MatrixView<const double> points;       // (nodes, dimension)
  MatrixView<const std::int32_t> cells;  // (cells, dimension + 1)

  // Throws unless the shapes agree and every cell lists existing nodes.
  void check() const;
};

// Writes each cell's area or volume (zero if it is flat to round-off), and marks the nodes in use.
void measure(MeshView mesh, std::span<double> volumes, std::span<bool> used, Execution& execution);

}  // namespace varilens::fem
