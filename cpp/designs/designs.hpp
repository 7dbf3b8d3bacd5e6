// The hot loops of a design. Each gives, bit for bit, what its line of NumPy does: run stores resume on that.
#pragma once

#include <cstdint>
#include <span>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::designs {

// The start of NumPy's bitgen_t, through which C code draws from a Generator.
struct RandomBits {
  void* state;
  std::uint64_t (*next_uint64)(void* state);
  std::uint32_t (*next_uint32)(void* state);
};

// For each column in turn: column = (column + generator.permutation(rows)) / rows.
void stratify(MatrixView<double> points, const RandomBits& bits, Execution& execution);

// points = minimum(low + (high - low) * clip(points, 2^-53, 1 - 2^-53), high), with bounds for each column.
void stretch(MatrixView<double> points, std::span<const double> low, std::span<const double> high);

}  // namespace varilens::designs
