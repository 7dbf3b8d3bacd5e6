// One sample's eigenpairs, as the solvers hand them to the sweep.
#pragma once

#include <vector>

#include "eigen/pencil.hpp"

namespace varilens::eigen {

struct Mode {
  double value;
  std::vector<double> shape;  // in elimination order, with u' M u = 1
};

// u' A u for each term A of K and of M.
struct Energies {
  std::vector<double> stiffness;
  std::vector<double> mass;

  Energies(const Pencil& pencil, const Mode& mode)
      : stiffness(pencil.parameters + 1), mass(pencil.parameters + 1) {
    pencil.stiffness.add_energies(mode.shape.data(), stiffness);
    pencil.mass.add_energies(mode.shape.data(), mass);
  }
};

// An eigenvalue within the round-off floor is a zero mode, and is reported as exactly zero.
template <class P>
P snap_to_zero(P value, P floor) {
  return value <= floor && -value <= floor ? P{} : value;
}

}  // namespace varilens::eigen
