// Variances of a sum of products, f(x) = sum_j c_j prod_k (1 + g_jk(x_k)), where each g_jk has mean zero.
#pragma once

#include <cstdint>
#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::elm {

// Row j of `factors` holds the coordinates of each g_jk in an orthonormal basis, those of input k ending
// at column ends[k]. `coefficients` is (neurons, outputs). Row o of `variances` gets each input's total
// variance, then the variance of f. `extended` sums in 32 digits, for coefficients that cancel.
void total_variances(MatrixView<const double> factors, std::span<const std::int64_t> ends,
                     MatrixView<const double> coefficients, bool extended, MatrixView<double> variances,
                     Execution& execution);

}  // namespace varilens::elm
