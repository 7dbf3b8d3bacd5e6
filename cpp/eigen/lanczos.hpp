// The Lanczos recurrence on C = G^-1 M G^-T, with partial reorthogonalisation.
#pragma once

#include <random>

#include "eigen/strips.hpp"
#include "eigen/tridiagonal.hpp"

namespace varilens::eigen {

// Overlaps of the basis below the square root of epsilon leave the eigenvalues of T exact to round-off
// (Simon). The recurrence bounds how fast they grow, and the basis is only gone through when they near that
// limit; the overlaps measured then check the bound.
template <class P>
class Lanczos {
 public:
  // `overlap_limit` bounds the error of Ritz vectors.
  Lanczos(const Matrices<P>& matrices, const Strips<P>& triangle, int max_steps, double overlap_limit);

  // Starts from a guess at a mix of the wanted modes, the same in every lane.
  void start(std::span<const double> modes);

  // Adds a row to T. Lanes outside `active` hold finished or failed samples, and have no say.
  void step(Mask<P> active);

  const Tridiagonal<P>& tridiagonal() const { return tridiagonal_; }

  // The lanes whose basis has stayed orthogonal enough.
  Mask<P> sound() const { return sound_; }

  // Writes the mode G^-T V s, for the coefficients s of a Ritz vector.
  void expand(std::span<const P> coefficients, P* mode);

 private:
  struct Overlaps {
    P current;
    P next;
  };

  Lanes* basis(int j) { return basis_.data() + j * registers_; }
  static P* unknowns(Lanes* vector) { return reinterpret_cast<P*>(vector); }
  void grow_basis(int vectors);
  P subtract_and_dot(Lanes* target, P weight, const Lanes* source, const Lanes* other) const;
  void normalise(Lanes* vector, P norm) const;
  P restore_orthogonality(P residual, Mask<P> active);
  Overlaps reorthogonalise(int current);

  const Matrices<P>& matrices_;
  const Strips<P>& triangle_;
  int size_;
  Index registers_;  // of one vector
  double overlap_limit_;
  Buffer<Lanes> basis_;
  Buffer<Lanes> work_;
  Buffer<P> projections_;
  Tridiagonal<P> tridiagonal_;
  std::minstd_rand random_;
  Mask<P> sound_{};
  P growth_{};  // the bound on the overlaps of the latest vector, in units of noise_
  P previous_growth_{};
  P noise_{};  // the relative round-off of one step, as measured so far
  bool noise_measured_ = false;
};

}  // namespace varilens::eigen
