// Multifrontal factorisation of K - shift M, for solving and for counting eigenvalues.
#pragma once

#include <vector>

#include "eigen/strips.hpp"

namespace varilens::eigen {

// With G G' = K - shift M, the eigenvalues theta of the symmetric C = G^-1 M G^-T are 1 / (lambda - shift).
// So the largest theta are the smallest lambda, and massless unknowns only add theta = 0.
template <class P>
class Factor {
 public:
  Factor(const Matrices<P>& matrices, Execution& execution);

  static Index bytes(const Structure& structure);

  // Computes G. Returns the lanes where it exists, which are those with every eigenvalue above the shift.
  Mask<P> factorize(P shift);

  // Its negative pivots count the eigenvalues below `bound`. Leaves G as it is.
  Pivots<P> count_below(P bound);

  Mask<P> mass_is_semidefinite();
  P mass_rank();

  const Strips<P>& triangle() const { return strips_; }

 private:
  // The matrix stiffness K + mass M, its diagonal grown by the share `nudge`.
  struct Combination {
    P stiffness;
    P mass;
    double nudge;
  };

  Pivots<P> eliminate(const Combination& matrix, bool keep);
  void assemble(const Supernode& node, const Combination& matrix, const Front<P>& front);
  void add_update(const Supernode& child, const P* update, const Front<P>& front);

  const Matrices<P>& matrices_;
  const Structure& structure_;
  Execution& execution_;
  Strips<P> strips_;
  Buffer<P> front_;
  Buffer<P> stack_;
  Buffer<P> diagonal_;
  std::vector<int> place_;         // of each unknown in the current front
  std::vector<int> child_places_;  // of a child's rows in the current front
  std::vector<const Supernode*> waiting_;
};

}  // namespace varilens::eigen
