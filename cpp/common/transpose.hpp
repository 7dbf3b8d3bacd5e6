// Transposes in registers.
#pragma once

#include <utility>

#include "common/lanes.hpp"

namespace varilens {

// Swaps the corners of each square of side 2 Half, down to single entries.
template <int Half, int... L>
[[gnu::always_inline]] inline void transpose(Lanes (&rows)[sizeof...(L)],
                                             std::integer_sequence<int, L...> each) {
  constexpr int lanes = sizeof...(L);
#pragma GCC unroll 8
  for (int i = 0; i < lanes; ++i) {
    if ((i & Half) != 0) continue;
    const Lanes a = rows[i], b = rows[i + Half];
    rows[i] = __builtin_shufflevector(a, b, ((L & Half) != 0 ? L - Half + lanes : L)...);
    rows[i + Half] = __builtin_shufflevector(a, b, ((L & Half) != 0 ? L + lanes : L + Half)...);
  }
  if constexpr (Half > 1) transpose<Half / 2>(rows, each);
}

// Moves a square of values from source(0), source(1)... to target(0, row), target(1, row)..., transposed.
template <class Source, class Target>
[[gnu::always_inline]] inline void move_square(const Source& source, const Target& target) {
  constexpr int lanes = width_of<Lanes>;
  Lanes square[lanes];
#pragma GCC unroll 8
  for (int l = 0; l < lanes; ++l) square[l] = source(l);
  transpose<lanes / 2>(square, std::make_integer_sequence<int, lanes>{});
#pragma GCC unroll 8
  for (int l = 0; l < lanes; ++l) target(l, square[l]);
}

}  // namespace varilens
