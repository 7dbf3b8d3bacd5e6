// The exponential function in SIMD lanes.
#pragma once

#include <bit>
#include <cstdint>
#include <iterator>

#include "common/lanes.hpp"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace varilens {

// Right to two units in the last place from -708 to 709; it soon reaches 0 and infinity beyond. NaN stays
// NaN.
inline Lanes lane_exp(Lanes x) {
  // x = n ln 2 + r, where n is a multiple of `step`. The series is a Chebyshev fit of e^r.
#if defined(__AVX512F__)
  constexpr double step = 1.0 / 16;  // a table of 16 powers fits in two registers, and halves the series
  constexpr double series[] = {
      0.0013889034377693012, 0.008333449724528355, 0.041666666664959766, 0.16666666665301144, 0.5, 1.0, 1.0};
  x = _mm512_min_pd(broadcast<Lanes>(800), _mm512_max_pd(broadcast<Lanes>(-800), x));
#else
  constexpr double step = 1;
  constexpr double series[] = {2.510038549551032e-08,
                               2.7620088445409746e-07,
                               2.7557268459997064e-06,
                               2.4801521295954376e-05,
                               0.00019841269863053618,
                               0.0013888888917213717,
                               0.008333333333330062,
                               0.04166666666662413,
                               0.16666666666666669,
                               0.5000000000000001,
                               1.0,
                               1.0};
  // At these limits the power of two below becomes exactly infinity or 0.
  x = lane_min(broadcast<Lanes>(709.8), lane_max(broadcast<Lanes>(-709.0), x));
#endif
  // Adding this rounds to a multiple of the step, and leaves n, with the exponent's bias, in the low bits.
  constexpr double rounder = 0x1.8p52 * step + 1023;
  const Lanes shifted = x * 1.4426950408889634 + rounder;
  const Lanes n = shifted - rounder;
  const Lanes r = x - n * 0x1.62e42fee00000p-1 - n * 0x1.a39ef35793c76p-33;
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
