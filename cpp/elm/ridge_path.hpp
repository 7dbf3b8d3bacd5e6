// Ridge regression at many values of alpha, once the problem is tridiagonal.
#pragma once

#include <span>

#include "common/views.hpp"

namespace varilens::elm {

// With S = (T + alpha I)^-1 for a symmetric positive semidefinite tridiagonal T, fills the four rows of
// `moments` with z'Sz, z'S^2 z, z'S^3 z and the trace of S, a column for each alpha.
void ridge_path(std::span<const double> diagonal, std::span<const double> off_diagonal,
                std::span<const double> z, std::span<const double> alphas, MatrixView<double> moments);

}  // namespace varilens::elm
