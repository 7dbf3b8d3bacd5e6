// The signs S in K - shift M = G S G'. With the shift among the lowest eigenvalues, few are negative.
#pragma once

#include <vector>

#include "eigen/batch.hpp"

namespace varilens::eigen {

template <class P>
class Signature {
 public:
  void clear() { negatives_.clear(); }

  void note(int unknown, P sign) {
    if (any(sign < 0)) negatives_.push_back({sign, unknown});
  }

  // y = S y
  void apply(P* y) const {
    for (const auto& [sign, unknown] : negatives_) y[unknown] *= sign;
  }

  // y' S y, given y' y.
  P energy(const P* y, P square) const {
    for (const auto& [sign, unknown] : negatives_) square += (sign - 1) * y[unknown] * y[unknown];
    return square;
  }

 private:
  struct Entry {
    P sign;
    int unknown;
  };

  std::vector<Entry> negatives_;  // in any lane
};

}  // namespace varilens::eigen
