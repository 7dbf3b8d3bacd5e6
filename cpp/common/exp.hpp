// Powers of two in SIMD lanes.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "common/lanes.hpp"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace varilens {

namespace exp_detail {

// Adding this rounds to a whole number, and leaves that, with the exponent's bias, in the low bits.
constexpr double rounder = 0x1.8p52 + 1023;

// 2^r - 1, from a Chebyshev fit of (2^r - 1) / r.
template <std::size_t Terms>
Lanes excess(const double (&series)[Terms], Lanes r) {
  Lanes sum = broadcast<Lanes>(series[0]);
#pragma GCC unroll 16
  for (std::size_t i = 1; i < Terms; ++i) sum = sum * r + series[i];
  return sum * r;
}

// 2^x = scale (1 + excess), where the scale is an exact power of two.
struct Split {
  Lanes scale;
  Lanes excess;
};

inline Split split(Lanes x) {
  constexpr double series[] = {4.454105125293416e-10,  7.0709810833657675e-09, 1.0178067259946989e-07,
                               1.3215451619146607e-06, 1.5252733820805852e-05, 0.0001540353042479538,
                               0.0013333558146423209,  0.009618129107618658,   0.05550410866482158,
                               0.24022650695910078,    0.6931471805599453};
  // At these limits the scale becomes exactly infinity or 0.
  x = lane_min(broadcast<Lanes>(1024), lane_max(broadcast<Lanes>(-1023), x));
  const Lanes shifted = x + rounder;
  return {std::bit_cast<Lanes>(std::bit_cast<Pack<std::uint64_t> >(shifted) << 52),
          excess(series, x - (shifted - rounder))};
}

}  // namespace exp_detail

// 2^x for finite x, right to two units in the last place. It soon reaches 0 and infinity beyond 2^-1022 and
// 2^1023. NaN stays NaN.
inline Lanes lane_exp2(Lanes x) {
#if defined(__AVX512F__)
  // A table of 2^(k / 16) fits in two registers, and halves the series.
  constexpr double series[] = {0.00015403691748349177, 0.001333374437548043, 0.009618129107234464,
                               0.055504108660274054,   0.24022650695910072,  0.6931471805599453};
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
  constexpr double to_sixteenths = 0x1.8p48;
  const Lanes shifted = x + to_sixteenths;
  const Lanes n = shifted - to_sixteenths;
  const Lanes power = _mm512_permutex2var_pd(lower_powers, _mm512_castpd_si512(shifted), upper_powers);
  return _mm512_scalef_pd(power * (1 + exp_detail::excess(series, x - n)), n);
#else
  const auto [scale, excess] = exp_detail::split(x);
  return scale * (1 + excess);
#endif
}

// 2^x - 1 for x below 1023, with all its digits near 0.
inline Lanes lane_exp2m1(Lanes x) {
  const auto [scale, excess] = exp_detail::split(x);
  return scale * excess + (scale - 1);
}

}  // namespace varilens
