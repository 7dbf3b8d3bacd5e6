// Lanczos with the shift among the wanted eigenvalues, where they converge in a quarter fewer steps.
#pragma once

#include "eigen/lanczos.hpp"

namespace varilens::eigen {

// S C is symmetric in the inner product of C, which is that of the mass. A vector's norm is thus known only
// once C has been applied to it, and the basis is stored with its norms rather than divided by them.
template <class P>
class IndefiniteLanczos final : public Lanczos<P> {
 public:
  IndefiniteLanczos(const Matrices<P>& matrices, const Factor<P>& factor, Basis<P>& basis, int max_steps);

  void start(std::span<const double> modes);
  void step(Mask<P> active) override;

  // The largest overlap of a basis vector with those before it.
  P overlap() const { return overlap_; }

  // Writes a mode for each of these Ritz values, which must be simple.
  void expand(std::span<const P> ritz_values, Basis<P>& modes);

 private:
  using Base = Lanczos<P>;
  using Base::basis_, Base::tridiagonal_, Base::products_, Base::sound_;

  P* image(int j) { return unknowns<P>(images_[j % 2]); }
  void transform(int j, const Strips<P>::Recurrence& vector);
  void measure_overlaps();

  Basis<P> shapes_;   // G^-T times each vector
  Basis<P> images_;   // C times the latest two
  Buffer<P> scales_;  // that would normalise each
  P next_diagonal_{};
  P overlap_{};
};

}  // namespace varilens::eigen
