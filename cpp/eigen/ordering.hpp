// The order in which to eliminate the unknowns.
#pragma once

#include <functional>
#include <vector>

#include "eigen/affine_matrix.hpp"

namespace varilens::eigen {

// Takes a graph without loops, as the starts and the entries of its adjacency lists, and returns its
// vertices in a nested dissection order.
using Dissection =
    std::function<std::vector<int>(std::span<const int> starts, std::span<const int> neighbours)>;

// The position of each unknown in an order that keeps the factor of a + b sparse: by `dissection` if there is
// one, else by minimum degree. Every subtree of the elimination tree is contiguous in it.
std::vector<int> fill_reducing_positions(const AffineMatrix& a, const AffineMatrix& b,
                                         const Dissection& dissection = {});

}  // namespace varilens::eigen
