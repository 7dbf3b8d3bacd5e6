// One alpha in each lane: T + alpha I = L D L', then three sweeps.
#include "elm/ridge_path.hpp"

#include <algorithm>
#include <vector>

#include "common/lanes.hpp"

namespace varilens::elm {

void ridge_path(std::span<const double> diagonal, std::span<const double> off_diagonal,
                std::span<const double> z, std::span<const double> alphas, MatrixView<double> moments) {
  constexpr Index width = width_of<Lanes>;
  const Index n = std::ssize(diagonal);
  require(n > 0 && std::ssize(off_diagonal) == n - 1 && std::ssize(z) == n,
          "the tridiagonal system is malformed");
  require(moments.rows == 4 && moments.cols == std::ssize(alphas), "the moments have the wrong shape");

  std::vector<Lanes> inverse_pivot(n), multiplier(n), solution(n);  // multiplier[i] is L(i, i - 1)
  for (Index first = 0; first < moments.cols; first += width) {
    Lanes alpha;
    for (Index lane = 0; lane < width; ++lane) alpha[lane] = alphas[std::min(first + lane, moments.cols - 1)];

    // The trace is the derivative of log det(T + alpha I), so it needs each pivot's slope in alpha.
    Lanes first_moment{}, second_moment{}, third_moment{}, trace{}, slope{}, carried{};
    for (Index i = 0; i < n; ++i) {
      const double coupling = i > 0 ? off_diagonal[i - 1] : 0;
      multiplier[i] = i > 0 ? coupling * inverse_pivot[i - 1] : Lanes{};
      inverse_pivot[i] = 1 / (diagonal[i] + alpha - multiplier[i] * coupling);
      slope = 1 + multiplier[i] * multiplier[i] * slope;
      trace += slope * inverse_pivot[i];
      carried = z[i] - multiplier[i] * carried;
      solution[i] = carried * inverse_pivot[i];
      first_moment += carried * solution[i];
    }
    for (Index i = n - 2; i >= 0; --i) solution[i] -= multiplier[i + 1] * solution[i + 1];
    for (Index i = 0; i < n; ++i) {
      carried = solution[i] - multiplier[i] * carried;
      second_moment += solution[i] * solution[i];
      third_moment += carried * carried * inverse_pivot[i];
    }

    const Lanes results[] = {first_moment, second_moment, third_moment, trace};
    for (Index row = 0; row < 4; ++row) {
      std::memcpy(&moments(row, first), &results[row],
                  std::min(width, moments.cols - first) * sizeof(double));
    }
  }
}

}  // namespace varilens::elm
