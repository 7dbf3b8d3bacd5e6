// Powers of two in SIMD lanes.
#pragma once

#include <bit>
#include <cstdint>
#include <iterator>

#include "common/lanes.hpp"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace varilens {

// 2^x for finite x, right to two units in the last place. Beyond 2^-1022 and 2^1023 it soon reaches 0 and
// infinity. NaN stays NaN.
inline Lanes lane_exp2(Lanes x) {
  // x = n + r, where n is a multiple of `step`. The series is a Chebyshev fit of 2^r.
#if defined(__AVX512F__)
  constexpr double step = 1.0 / 16;  // a table of 16 powers fits in two registers, and halves the series
  constexpr double series[] = {0.00015403691748349177,
                               0.001333374437548043,
                               0.009618129107234464,
                               0.055504108660274054,
                               0.24022650695910072,
                               0.6931471805599453,
                               1.0};
#else
  constexpr double step = 1;
  constexpr double series[] = {4.454105125293416e-10,  7.0709810833657675e-09, 1.0178067259946989e-07,
                               1.3215451619146607e-06, 1.5252733820805852e-05, 0.0001540353042479538,
                               0.0013333558146423209,  0.009618129107618658,   0.05550410866482158,
                               0.24022650695910078,    0.6931471805599453,     1.0};
  // At these limits the power of two below becomes exactly infinity or 0.
  x = lane_min(broadcast<Lanes>(1024), lane_max(broadcast<Lanes>(-1023), x));
#endif
  // Adding this rounds to a multiple of the step, and leaves n, with the exponent's bias, in the low bits.
  constexpr double rounder = 0x1.8p52 * step + 1023;
  const Lanes shifted = x + rounder;
  const Lanes n = shifted - rounder;
  const Lanes r = x - n;
  Lanes sum = broadcast<Lanes>(series[0]);
#pragma GCC unroll 16
  for (std::size_t i = 1; i < std::size(series); ++i) sum = sum * r + series[i];

#if defined(__AVX512F__)
  constexpr Lanes lower_powers = {1.0,
                                  1.0442737824274138,
                                  1.0905077326652577,
                                  1.1387886347566916,
                                  1.189207115002721,
                                  1.241857812073484,
                                  1.2968395546510096,
                                  1.3542555469368927};
  constexpr Lanes upper_powers = {1.4142135623730951, 1.4768261459394993, 1.5422108254079407,
                                  1.6104903319492543, 1.681792830507429,  1.7562521603732995,
                                  1.8340080864093424, 1.9152065613971474};
  const Lanes power = _mm512_permutex2var_pd(lower_powers, _mm512_castpd_si512(shifted), upper_powers);
  return _mm512_scalef_pd(sum * power, n);
#else
  return sum * std::bit_cast<Lanes>(std::bit_cast<Pack<std::uint64_t> >(shifted) << 52);
#endif
}

}  // namespace varilens
