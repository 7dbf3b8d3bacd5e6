// The eigenvalues of many small symmetric matrices, one matrix in each lane.
// A row of `entries` is the lower triangle of one matrix, row by row.
#pragma once

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::spectrum {

// Fills each row of `values` with as many eigenvalues as it has room for, ascending, after the lowest
// `skipped`.
void eigenvalues(MatrixView<const double> entries, Index skipped, MatrixView<double> values,
                 Execution& execution);

// The same, and also the gradient of |values - targets|^2 / 2 by the entries.
void misfit_gradient(MatrixView<const double> entries, Index skipped, MatrixView<const double> targets,
                     MatrixView<double> values, MatrixView<double> gradient, Execution& execution);

}  // namespace varilens::spectrum
