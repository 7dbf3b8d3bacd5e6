// Which cells and nodes of a mesh meet: the sparsity pattern of its matrices, and each cell's place in it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "fem/blocks.hpp"
#include "fem/mesh.hpp"

namespace varilens::fem {

struct Pattern {
  // Where a cell's nodes stand among the neighbours of one of them.
  using Slots = std::array<std::uint16_t, 4>;

  static constexpr Index look_ahead = 48;  // so many zeros follow the corners

  // The cells around node i are corners [corner_starts[i], corner_starts[i + 1]), in ascending order.
  Unset<std::int32_t> corner_starts;
  Unset<std::int32_t> corners;  // 4 * cell + the node's place in the cell
  Unset<Slots> slots;           // for each corner

  // Likewise, the nodes that share a cell with node i, itself included, in ascending order. Each block of
  // nodes has a list of its own, since its place in a common one would depend on all blocks before it.
  Unset<std::int32_t> neighbour_starts;
  std::vector<std::span<const std::int32_t>> block_neighbours;
  Unset<std::int32_t> storage;
};

Pattern find_pattern(MeshView mesh, Execution& execution);

}  // namespace varilens::fem
