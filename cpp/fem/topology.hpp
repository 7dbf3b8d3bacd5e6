// Which cells of a mesh coincide, and which nodes lie on its surface.
#pragma once

#include "fem/mesh.hpp"

namespace varilens::fem {

// Writes, for each cell, the first one that has the same nodes in any order.
void first_copies(MatrixView<const std::int32_t> cells, std::span<std::int32_t> firsts, Execution& execution);

// Marks the nodes of the facets that belong to one cell only.
void mark_surface(MeshView mesh, std::span<bool> on_surface, Execution& execution);

}  // namespace varilens::fem
