// Several packs of lanes as one number. Each operation runs over all of them before the next one starts, so
// a long chain of dependent operations still keeps the core busy.
#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "common/lanes.hpp"

namespace varilens {

// A constant that stays in a register. One that GCC can see, it reads from memory again for every pack, and
// takes the maximum with by a comparison and a blend.
template <class P>
  requires(sizeof(P) == register_bytes)
P held(P constant) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(constant));
#endif
  return constant;
}

inline Lanes held(double constant) { return held(broadcast<Lanes>(constant)); }

template <int Count>
struct Packs {
  static constexpr int packs = Count;
  static constexpr int lanes = width_of<Lanes>;
  static constexpr int points = packs * lanes;

  std::array<Lanes, Count> pack;

  Packs() = default;
  Packs(Lanes value) { pack.fill(value); }
  Packs(double value) : Packs(broadcast<Lanes>(value)) {}

  double& operator[](std::ptrdiff_t i) { return reinterpret_cast<double*>(this)[i]; }
  const double& operator[](std::ptrdiff_t i) const { return reinterpret_cast<const double*>(this)[i]; }

  // Writes the values, or as many as there is room for.
  void write(double* target, std::ptrdiff_t room = points) const {
    if (room >= points) {
      for (std::ptrdiff_t p = 0; p < Count; ++p) store(target + p * lanes, pack[p]);
    } else {
      const auto copy = pack;  // taking their own address would keep the packs out of registers
      std::memcpy(target, &copy, room * sizeof(double));
    }
  }

  // operation(a.pack[p], b.pack[p], ...) for each p.
  template <class Operation, class... Operands>
  static Packs zip(Operation operation, const Operands&... operands) {
    Packs result;
#pragma GCC unroll 16
    for (int p = 0; p < Count; ++p) result.pack[p] = operation(operands.pack[p]...);
    return result;
  }
  friend Packs operator+(const Packs& a, const Packs& b) { return zip(std::plus{}, a, b); }
  friend Packs operator-(const Packs& a, const Packs& b) { return zip(std::minus{}, a, b); }
  friend Packs operator*(const Packs& a, const Packs& b) { return zip(std::multiplies{}, a, b); }
  friend Packs lane_max(const Packs& a, const Packs& b) {
    return zip([](Lanes x, Lanes y) { return lane_max(x, y); }, a, b);
  }
};

}  // namespace varilens
