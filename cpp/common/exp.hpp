// Powers of two in SIMD lanes.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "common/packs.hpp"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace varilens {

namespace exp_detail {

// x = n + rest with n whole, and scale = 2^(n + Shift), which is 0 or infinity where it leaves the range.
template <int Shift, int Count>
[[gnu::always_inline]] inline std::pair<Packs<Count>, Packs<Count>> scale_and_rest(Packs<Count> x) {
  using V = Packs<Count>;
  x = V::zip(lane_min<Lanes>, V(held(1024.0 - Shift)), lane_max(held(-1023.0 - Shift), x));
  // Adding this rounds to a whole number, and leaves that, with the exponent's bias, in the low bits.
  const V rounder = held(0x1.8p52 + 1023 + Shift), shifted = x + rounder;
  const auto power = [](Lanes bits) {
    return std::bit_cast<Lanes>(std::bit_cast<Pack<std::uint64_t>>(bits) << 52);
  };
  return {V::zip(power, shifted), x - (shifted - rounder)};
}

// r^n + series[0] r^(n-1) + ... + series[n-1]. A leading coefficient of 1 saves a multiplication.
template <int Count, std::size_t Degree>
[[gnu::always_inline]] inline Packs<Count> monic(const double (&series)[Degree], const Packs<Count>& r) {
  Packs<Count> sum = r + held(series[0]);
#pragma GCC unroll 16
  for (std::size_t i = 1; i < Degree; ++i) sum = sum * r + held(series[i]);
  return sum;
}

}  // namespace exp_detail

// 2^x for finite x, right to two units in the last place. NaN stays NaN, and below 2^-990 it may give 0.
template <int Count>
[[gnu::always_inline]] inline Packs<Count> lane_exp2(const Packs<Count>& x) {
  using namespace exp_detail;
#if defined(__AVX512F__)
  using V = Packs<Count>;
  // A table of 2^(k / 16) fits in two registers, and halves the degree of the Chebyshev fit. The table also
  // carries the fit's leading coefficient.
  constexpr double series[] = {8.656206507886086,  62.440284693102505, 360.32915628717666,
                               1559.5352608195453, 4499.8675737516705, 6491.936633308582};
  constexpr Lanes lower = {0.00015403723980749256, 0.00016085705104844887, 0.0001679788011284833,
                           0.00017541585802206358, 0.00018318218155445053, 0.0001912923496051713,
                           0.00019976158547161944, 0.00020860578644414516};
  constexpr Lanes upper = {0.0002178415536462728,  0.0002274862231960577,  0.00023755789874707405,
                           0.0002480754854701156,  0.00025905872553939457, 0.00027052823518984885,
                           0.00028250554341511646, 0.00029501313237881565};
  const V to_sixteenths = held(0x1.8p48);
  const V shifted = x + to_sixteenths, n = shifted - to_sixteenths, r = x - n;
  const auto power = [first = held(lower), second = held(upper)](Lanes bits, Lanes exponent) -> Lanes {
    return _mm512_scalef_pd(_mm512_permutex2var_pd(first, _mm512_castpd_si512(bits), second), exponent);
  };
  return V::zip(power, shifted, n) * monic(series, r);
#else
  // A Chebyshev fit that leads with 2^-31 r^11. As two factors it has half the latency.
  constexpr double quintic[] = {18.316931066076894, 189.9825267116779, 1203.4939441658107, 4677.6918777528645,
                                9289.271757277056};
  constexpr double sextic[] = {-3.132121722380738, 85.93348085869502,  655.513437791652,
                               3513.945785100572,  43828.899935154484, 231178.90229852498};
  const auto [scale, r] = scale_and_rest<-31>(x);
  const auto longer = monic(sextic, r), shorter = monic(quintic, r);
  return longer * scale * shorter;
#endif
}

inline Lanes lane_exp2(Lanes x) { return lane_exp2(Packs<1>(x)).pack[0]; }

// 2^x - 1 for x below 1023, with all its digits near 0.
inline Lanes lane_exp2m1(Lanes x) {
  constexpr double series[] = {7.0709810833657675e-09, 1.0178067259946989e-07, 1.3215451619146607e-06,
                               1.5252733820805852e-05, 0.0001540353042479538,  0.0013333558146423209,
                               0.009618129107618658,   0.05550410866482158,    0.24022650695910078,
                               0.6931471805599453};
  const auto [scales, rests] = exp_detail::scale_and_rest<0>(Packs<1>(x));
  const Lanes scale = scales.pack[0], r = rests.pack[0];
  auto sum = broadcast<Lanes>(4.454105125293416e-10);
#pragma GCC unroll 16
  for (const double coefficient : series) sum = sum * r + coefficient;
  return scale * (sum * r) + (scale - 1);
}

}  // namespace varilens
