// Lanczos with the shift below the spectrum. Then S = I, and the plain inner product serves whatever M is.
#pragma once

#include <random>

#include "eigen/lanczos.hpp"

namespace varilens::eigen {

template <class P>
class DefiniteLanczos final : public Lanczos<P> {
 public:
  // `overlap_limit` bounds the error of Ritz vectors.
  DefiniteLanczos(const Matrices<P>& matrices, const Factor<P>& factor, Basis<P>& basis, int max_steps,
                  double overlap_limit);

  void start(std::span<const double> modes);
  void step(Mask<P> active) override;

 private:
  using Base = Lanczos<P>;
  using Base::basis_, Base::tridiagonal_, Base::products_, Base::sound_;

  P restore_orthogonality(P residual, Mask<P> active);
  Base::Pair reorthogonalise(int current);

  Buffer<P> work_;
  std::minstd_rand random_;
};

}  // namespace varilens::eigen
