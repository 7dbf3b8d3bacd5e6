// Which cells and nodes of a mesh meet: the sparsity pattern of its matrices, and each cell's place in it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "fem/mesh.hpp"
#include "fem/raw_array.hpp"

namespace varilens::fem {

struct Pattern {
  // Where a cell's nodes stand among the neighbours of one of them.
  using Slots = std::array<std::uint16_t, 4>;

  // The cells around node i are corners [corner_starts[i], corner_starts[i + 1]), in ascending order.
  RawArray<std::int32_t> corner_starts;
  RawArray<std::int32_t> corners;  // 4 * cell + the node's place in the cell
  RawArray<Slots> slots;           // for each corner

  // Likewise, the nodes that share a cell with node i, itself included, in ascending order.
  RawArray<std::int32_t> neighbour_starts;
  RawArray<std::int32_t> neighbours;
};

Pattern find_pattern(MeshView mesh, Execution& execution);

}  // namespace varilens::fem
