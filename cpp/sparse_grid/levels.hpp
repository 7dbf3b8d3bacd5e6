// Grids as sets of multi-indices, with a level for each input. `levels` gives the level of each factor.
#pragma once

#include "sparse_grid/tree.hpp"

namespace varilens::sparse_grid {

// The tree of the nodes of the rows of `indices`. Throws unless they are downward closed, and have at most
// `limit` nodes.
OwnedTree listed_tree(std::span<const Id> starts, std::span<const Id> levels, MatrixView<const Id> indices,
                      Index limit);

// The rows of the grid's multi-indices, and then of further ones that keep the set downward closed and have
// at most `runs` nodes between them. `shares` has each node's share of the variance. `next_sizes` has the
// nodes that one more level of each input would add, or 0 if it has none.
std::vector<Id> refined_indices(const Tree& tree, std::span<const Id> levels, std::span<const double> shares,
                                std::span<const double> next_sizes, double runs);

}  // namespace varilens::sparse_grid
