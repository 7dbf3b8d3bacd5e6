// The quick solver: one sample in each lane, guided by a sample that the careful solver has settled.
#pragma once

#include <optional>

#include "eigen/factor.hpp"
#include "eigen/lanczos.hpp"
#include "eigen/modes.hpp"

namespace varilens::eigen {

// What one solved sample tells about the others.
struct Pilot {
  // A mode's Rayleigh quotient in every term, which estimates its eigenvalue at any sample.
  struct Energies {
    std::vector<double> stiffness;
    std::vector<double> mass;
  };

  Energies lowest;
  Energies highest;
  std::vector<double> start;
  std::vector<double> values;
  double shift;

  bool starts_clearly_above_zero() const { return values.front() > 1e-3 * values.back(); }
};

// Runs Lanczos until Lehmann's bounds enclose each eigenvalue to the tolerance. Those bounds hold only if
// no eigenvalue was missed, and an inertia count proves that. A lane that it cannot prove stays unsettled.
template <class P>
class LaneSolver {
 public:
  LaneSolver(const Pencil& pencil, const Pilot& pilot, int k, double tolerance, bool shapes_wanted,
             Execution& execution);

  static Index bytes(const Pencil& pencil, int k);

  // Returns the lanes that it settled.
  Mask<P> solve(MatrixView<const double> samples);

  // Of one settled lane. The shapes are filled in only if they were wanted.
  const std::vector<Mode>& modes(int index);

 private:
  static int max_steps(const Pencil& pencil, int k);
  void guess_shift();
  Mask<P> factorize(Mask<P> active);
  bool correct_shift(Mask<P> active, Mask<P> converged);
  std::optional<Mask<P>> iterate(Mask<P> active, bool may_move);
  Mask<P> in_range() const;
  Mask<P> enclosed(P cut) const;
  bool find_ritz_vectors(Mask<P> active);
  Mask<P> finish(Mask<P> settled);
  P ritz_error() const { return 8 * epsilon * ritz_values_[0]; }

  const Pilot& pilot_;
  Execution& execution_;
  int size_;
  int k_;
  double tolerance_;
  bool shapes_wanted_;
  Matrices<P> matrices_;
  Factor<P> factor_;
  Lanczos<P> lanczos_;
  P shift_{};
  P distance_{};           // that the shift should keep below the spectrum
  Buffer<P> ritz_values_;  // k + 1, descending
  Buffer<P> ritz_vectors_;
  Buffer<P> values_;
  Buffer<P> shapes_;
  std::vector<Mode> modes_;
};

}  // namespace varilens::eigen
