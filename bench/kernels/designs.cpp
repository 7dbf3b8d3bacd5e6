// Times are per value.
#include "designs/designs.hpp"

#include <vector>

#include "harness.hpp"

namespace varilens::bench {
namespace {

std::uint32_t congruential(void* state) {
  auto& number = *static_cast<std::uint64_t*>(state);
  number = number * 6364136223846793005 + 1;
  return number >> 32;
}

void run() {
  constexpr Index rows = 65'536, columns = 16;
  std::vector<double> values(rows * columns, 0.5);
  const std::vector<double> low(columns, 0), high(columns, 1);
  const MatrixView<double> points{values.data(), rows, columns};
  std::uint64_t state = 0;
  const designs::RandomBits bits{&state, nullptr, congruential};
  Execution execution;
  measure("Latin hypercube's strata, an entry of 65,536 x 16", rows * columns,
          [&] { designs::stratify(points, bits, execution); }, 2, {16});
  measure("Stretching to the bounds, an entry of 65,536 x 16", rows * columns,
          [&] { designs::stretch(points, low, high); }, 7, {16});
}

const Suite suite("designs", run);

}  // namespace
}  // namespace varilens::bench
