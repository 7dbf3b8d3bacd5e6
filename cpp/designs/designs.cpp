#include "designs/designs.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <vector>

#include "common/buffer.hpp"

namespace varilens::designs {
namespace {

// Fisher and Yates's shuffle from the top, drawing under a mask until a number is small enough. A draw that
// is too large swaps the top with itself, since a branch on it could not be predicted.
void shuffle(std::span<std::uint32_t> items, const RandomBits& bits, Execution& execution) {
  constexpr std::uint32_t batch = 1024;
  std::uint32_t draws[batch];
  for (auto top = static_cast<std::uint32_t>(items.size() - 1); top > 0;) {
    execution.checkpoint();
    const std::uint32_t mask = ~0U >> std::countl_zero(top);
    const std::uint32_t count = std::min(batch, top - mask / 2);  // so many are needed under this mask
    for (std::uint32_t k = 0; k < count; ++k) draws[k] = bits.next_uint32(bits.state) & mask;
    for (const auto draw : std::span(draws, count)) {
      std::swap(items[top], items[std::min(draw, top)]);
      top -= draw <= top;
    }
  }
}

}  // namespace

void stratify(MatrixView<double> points, const RandomBits& bits, Execution& execution) {
  require(0 < points.rows && points.rows <= std::numeric_limits<std::int32_t>::max(), "wrong number of rows");
  constexpr Index line = 8;  // so many columns share a cache line, and are written together
  Buffer<std::uint32_t> strata(std::min(line, points.cols) * points.rows);
  const auto rows = static_cast<double>(points.rows);
  for (Index first = 0; first < points.cols; first += line) {
    const Index width = std::min(line, points.cols - first);
    for (Index k = 0; k < width; ++k) {
      const std::span column(strata.data() + k * points.rows, points.rows);
      std::iota(column.begin(), column.end(), 0);
      shuffle(column, bits, execution);
    }
    for (Index row = 0; row < points.rows; ++row) {
      for (Index k = 0; k < width; ++k) points(row, first + k) += strata[k * points.rows + row];
    }
  }
  for (double& value : std::span(points.data, points.rows * points.cols)) value /= rows;
}

void stretch(MatrixView<double> points, std::span<const double> low, std::span<const double> high) {
  require(points.cols > 0 && std::ssize(low) == points.cols && std::ssize(high) == points.cols,
          "each column needs two bounds");
  // The bounds are repeated for several rows, so that a few columns fill the lanes too.
  const Index size = ceil_div(128, points.cols) * points.cols, total = points.rows * points.cols;
  std::vector<double> lows(size), highs(size);
  for (Index k = 0; k < size; k += points.cols) {
    std::ranges::copy(low, lows.begin() + k);
    std::ranges::copy(high, highs.begin() + k);
  }
  for (Index first = 0; first < total; first += size) {
    double* const values = points.data + first;
    for (Index k = 0, count = std::min(size, total - first); k < count; ++k) {
      const double lower = lows[k], upper = highs[k], value = values[k], width = upper - lower;
      const double inside = std::min(std::max(value, 0x1p-53), 1 - 0x1p-53);
      // The inner minimum changes nothing, but keeps the product from being fused with the sum.
      values[k] = std::min(lower + std::min(width * inside, +width), +upper);
    }
  }
}

}  // namespace varilens::designs
