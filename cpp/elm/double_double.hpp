// Numbers of about 32 digits in SIMD lanes, each the unevaluated sum of two doubles.
#pragma once

#include <cmath>

#include "common/lanes.hpp"

namespace varilens::elm {

// The error of each operation is about 1e-32 times its operands, which is what a cancelling sum needs.
struct DoubleDouble {
  Lanes high{};
  Lanes low{};

  friend DoubleDouble operator+(const DoubleDouble& a, const DoubleDouble& b) {
    const Lanes sum = a.high + b.high;
    const Lanes b_part = sum - a.high;
    return {sum, ((a.high - (sum - b_part)) + (b.high - b_part)) + (a.low + b.low)};
  }

  friend DoubleDouble operator*(const DoubleDouble& a, const DoubleDouble& b) {
    const DoubleDouble leading = exact_product(a.high, b.high);
    return {leading.high, leading.low + a.high * b.low + a.low * (b.high + b.low)};
  }

  static DoubleDouble exact_product(Lanes a, Lanes b) {
    DoubleDouble product;
#if defined(__FMA__) || defined(__aarch64__)
    for (int lane = 0; lane < width_of<Lanes>; ++lane) {
      // A plain a * b could be fused into a later sum by the compiler, and then be rounded differently.
      product.high[lane] = std::fma(a[lane], b[lane], 0.0);
      product.low[lane] = std::fma(a[lane], b[lane], -product.high[lane]);
    }
#else
    const auto upper_half = [](Lanes x) {  // Dekker's split: halves of 26 bits multiply exactly
      const Lanes scaled = x * (0x1p27 + 1);
      return scaled - (scaled - x);
    };
    const Lanes a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    product.high = a * b;
    product.low = ((a1 * b1 - product.high) + a1 * b2 + a2 * b1) + a2 * b2;
#endif
    return product;
  }
};

}  // namespace varilens::elm
