// The order in which to eliminate the unknowns.
#pragma once

#include <vector>

#include "eigen/affine_matrix.hpp"

namespace varilens::eigen {

// The position of each unknown in an order that keeps the factor of a + b sparse. Every subtree of the
// elimination tree is contiguous in it.
std::vector<int> fill_reducing_positions(const AffineMatrix& a, const AffineMatrix& b);

}  // namespace varilens::eigen
