// The genetic oscillator of Vilar, Kueh, Barkai and Leibler (2002), solved for many sets of rates at once.
#pragma once

#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::oscillator {

inline constexpr Index rate_count = 16;

// The mean amount of repressor over [0, duration], for each row of rates; NaN where the solve breaks down.
// Returns the number of steps that all lanes took.
Index mean_repressor(MatrixView<const double> rates, double duration, double rtol, std::span<double> means,
                     Execution& execution);

}  // namespace varilens::oscillator
