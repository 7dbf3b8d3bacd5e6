// One sample's eigenpairs, as the solvers hand them to the sweep.
#pragma once

#include <vector>

namespace varilens::eigen {

struct Mode {
  double value;
  std::vector<double> shape;  // in elimination order, with u' M u = 1
};

// An eigenvalue within the round-off floor is a zero mode, and is reported as exactly zero.
template <class P>
P snap_to_zero(P value, P floor) {
  return value <= floor && -value <= floor ? P{} : value;
}

}  // namespace varilens::eigen
