// SIMD lanes as compiler vector types, so that one source serves every instruction set.
// Only kernel sources may include this: the widths depend on the level being compiled.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

namespace varilens {

#if defined(__AVX512F__)
inline constexpr int register_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int register_bytes = 32;
#else
inline constexpr int register_bytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int register_count = 32;
#else
inline constexpr int register_count = 16;
#endif

template <class T>
inline constexpr int native_width = register_bytes / static_cast<int>(sizeof(T));

template <class T, int Width>
struct PackOf {
  using type [[gnu::vector_size(Width * sizeof(T))]] = T;
};

// Arithmetic, comparisons, `mask ? a : b` and [] work lane by lane; a scalar operand is broadcast.
template <class T, int Width = native_width<T>>
using Pack = PackOf<T, Width>::type;

using Lanes = Pack<double>;

template <class P>
using ScalarOf = std::remove_cvref_t<decltype(std::declval<P>()[0])>;

template <class P>
inline constexpr int width_of = sizeof(P) / sizeof(ScalarOf<P>);

template <class P>
P broadcast(ScalarOf<P> value) {
  return value - P{};  // unlike adding zero, subtracting it changes no value and compiles to nothing
}

template <class P>
P load(const ScalarOf<P>* source) {
  P pack;
  std::memcpy(&pack, source, sizeof pack);
  return pack;
}

// Reads at most `count` values. Lanes past them get `beyond`.
template <class P>
P load_up_to(const ScalarOf<P>* source, std::ptrdiff_t count, ScalarOf<P> beyond = 0) {
  if (count >= width_of<P>) return load<P>(source);
  P pack = broadcast<P>(beyond);
  for (std::ptrdiff_t lane = 0; lane < count; ++lane) pack[lane] = source[lane];
  return pack;
}

template <class P>
void store(ScalarOf<P>* target, P pack) {
  std::memcpy(target, &pack, sizeof pack);
}

template <class P>
P lane_abs(P x) {
  return x < 0 ? -x : x;
}

template <class P>
P lane_max(P a, P b) {
  return a > b ? a : b;
}

template <class P>
P lane_min(P a, P b) {
  return a < b ? a : b;
}

template <class P>
P lane_sqrt(P x) {
  P root;
  for (int lane = 0; lane < width_of<P>; ++lane) root[lane] = std::sqrt(x[lane]);
  return root;
}

template <class P>
ScalarOf<P> sum_lanes(P x) {
  if constexpr (width_of<P> == 1) {
    return x[0];
  } else {
    Pack<ScalarOf<P>, width_of<P> / 2> halves[2];
    std::memcpy(&halves, &x, sizeof x);
    return sum_lanes(halves[0] + halves[1]);
  }
}

template <class Mask>
bool any_lane(Mask mask) {
  return sum_lanes(mask) != 0;
}

}  // namespace varilens
