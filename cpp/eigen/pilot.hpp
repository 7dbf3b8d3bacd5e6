// What one solved sample tells about the others.
#pragma once

#include <optional>

#include "eigen/modes.hpp"
#include "eigen/single_solver.hpp"

namespace varilens::eigen {

struct Pilot {
  // A place for the shift, this share of the way from one mode's eigenvalue to the next.
  struct Gap {
    int modes_below;
    double share;
  };

  std::vector<double> values;
  std::vector<Energies> energies;
  std::vector<double> start;  // a mix of the modes
  double shift;
  std::optional<Gap> gap;

  // `solver` has just found `modes`.
  Pilot(const Pencil& pencil, const std::vector<Mode>& modes, SingleSolver& solver);

  // Sets `gap` to a wide one amid the k lowest eigenvalues, if a shift there can work.
  void find_gap(int k);

  // The Rayleigh quotient of one of the pilot's modes at other samples.
  template <class P>
  P estimate(const Matrices<P>& matrices, std::size_t mode) const {
    return matrices.combine(energies[mode].stiffness) / matrices.combine(energies[mode].mass);
  }
};

}  // namespace varilens::eigen
