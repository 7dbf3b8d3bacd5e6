// The unit of every loop here: one quantity at several points, or several quantities at one.
#pragma once

#include <algorithm>
#include <array>

#include "common/execution.hpp"
#include "common/lanes.hpp"
#include "common/views.hpp"

namespace varilens::chaos {

// Three registers, so that a tile of sums which fills the others has a height that divides the width.
struct Block {
  static constexpr int packs = 3;
  static constexpr Index lanes = width_of<Lanes>;
  static constexpr Index size = packs * lanes;

  std::array<Lanes, packs> pack;

  Block() {}  // NOLINT(modernize-use-equals-default): growing a vector of them must not clear it
  Block(double value) { pack.fill(broadcast<Lanes>(value)); }

  // The first `count` values, at most all; the others are 0.
  static Block read(const double* source, Index count) {
    Block block = 0.0;
    if (count >= size) {
      for (int p = 0; p < packs; ++p) block.pack[p] = load<Lanes>(source + p * lanes);
    } else {
      std::copy_n(source, count, &block[0]);
    }
    return block;
  }
  void write(double* target, Index count) const {
    if (count >= size) {
      for (int p = 0; p < packs; ++p) store(target + p * lanes, pack[p]);
    } else {
      for (Index i = 0; i < count; ++i) target[i] = (*this)[i];
    }
  }

  double& operator[](Index i) { return reinterpret_cast<double*>(this)[i]; }
  const double& operator[](Index i) const { return reinterpret_cast<const double*>(this)[i]; }
  double sum() const { return sum_lanes(pack[0] + pack[1] + pack[2]); }

  template <class Operation>
  static Block zip(const Block& a, const Block& b, Operation operation) {
    Block result;
    for (int p = 0; p < packs; ++p) result.pack[p] = operation(a.pack[p], b.pack[p]);
    return result;
  }
  friend Block operator+(const Block& a, const Block& b) { return zip(a, b, std::plus{}); }
  friend Block operator-(const Block& a, const Block& b) { return zip(a, b, std::minus{}); }
  friend Block operator*(const Block& a, const Block& b) { return zip(a, b, std::multiplies{}); }
  Block& operator+=(const Block& other) { return *this = *this + other; }
  Block& operator-=(const Block& other) { return *this = *this - other; }
  Block& operator*=(const Block& other) { return *this = *this * other; }
};

constexpr Index blocks_for(Index count) { return ceil_div(count, Block::size); }

// Execution::parallel_for, unless the `operations` of all tasks together would not repay starting a thread.
template <class Body>
void share_out(Execution& execution, Index tasks, Index operations, const Body& body) {
  constexpr Index worth_a_thread = 30'000'000;
  if (operations >= worth_a_thread) return execution.parallel_for(tasks, body);
  for (Index task = 0; task < tasks; ++task) body(task, 0);
}

}  // namespace varilens::chaos
