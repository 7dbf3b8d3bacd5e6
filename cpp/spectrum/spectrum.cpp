// Jacobi's method suits lanes: every matrix takes the same steps, and crossings are no special case.
#include "spectrum/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/lanes.hpp"

namespace varilens::spectrum {
namespace {

constexpr int lanes = width_of<Lanes>;

constexpr Index triangle(Index size) { return size * (size + 1) / 2; }

class Jacobi {
 public:
  Jacobi(Index size, Index skipped, bool with_vectors)
      : size_(size),
        skipped_(skipped),
        matrix_(size * size),
        vectors_(with_vectors ? size * size : 0),
        ranks_(size) {}

  // Lanes beyond the last row repeat it.
  void diagonalize(MatrixView<const double> entries) {
    Lanes norm{};
    for (Index i = 0, e = 0; i < size_; ++i) {
      for (Index j = 0; j <= i; ++j, ++e) {
        Lanes entry;
        for (int l = 0; l < lanes; ++l) entry[l] = entries(std::min<Index>(l, entries.rows - 1), e);
        at(i, j) = at(j, i) = entry;
        norm = lane_max(norm, lane_abs(entry));
      }
    }
    std::ranges::fill(vectors_, Lanes{});
    for (std::size_t i = 0; i < vectors_.size(); i += size_ + 1) vectors_[i] += 1;
    // Training can do with less than full accuracy, which saves a sweep or two.
    const Lanes negligible = norm * (vectors_.empty() ? 1e-15 : 1e-8);
    constexpr int most_sweeps = 30;
    for (int sweep = 0, rotated = 1; rotated > 0 && sweep < most_sweeps; ++sweep) {
      rotated = 0;
      // Along a diagonal, successive rotations seldom wait for each other's roots and quotients.
      for (Index gap = 1; gap < size_; ++gap) {
        for (Index parity = 0; parity < 2; ++parity) {
          for (Index run = parity * gap; run + gap < size_; run += 2 * gap) {
            for (Index p = run; p < run + gap && p + gap < size_; ++p) {
              if (any_lane(lane_abs(at(p, p + gap)) > negligible)) rotate(p, p + gap), ++rotated;
            }
          }
        }
      }
    }
    std::ranges::fill(ranks_, Lanes{});
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < i; ++j) {
        const Lanes above = at(i, i) >= at(j, j) ? broadcast<Lanes>(1) : Lanes{};
        ranks_[i] += above;
        ranks_[j] += 1 - above;
      }
    }
  }

  void write_values(MatrixView<double> values) {
    for (Index i = 0; i < size_; ++i) {
      for (Index l = 0; l < values.rows; ++l) {
        if (rank(i, l) < values.cols) values(l, rank(i, l)) = at(i, i)[l];
      }
    }
  }

  // The derivative of an eigenvalue by the matrix is u u'. An entry off the diagonal stands twice.
  void write_gradient(MatrixView<const double> targets, MatrixView<double> gradient) {
    for (Index k = 0; k < size_; ++k) {
      Lanes error{};
      for (Index l = 0; l < targets.rows; ++l) {
        if (rank(k, l) < targets.cols) error[l] = at(k, k)[l] - targets(l, rank(k, l));
      }
      for (Index i = 0; i < size_; ++i) at(k, i) = error * vectors_[k * size_ + i];
    }
    for (Index i = 0, e = 0; i < size_; ++i) {
      for (Index j = 0; j <= i; ++j, ++e) {
        Lanes sum{};
        for (Index k = 0; k < size_; ++k) sum += at(k, i) * vectors_[k * size_ + j];
        if (j < i) sum += sum;
        for (Index l = 0; l < gradient.rows; ++l) gradient(l, e) = sum[l];
      }
    }
  }

 private:
  Lanes& at(Index i, Index j) { return matrix_[i * size_ + j]; }
  // An eigenvalue's column among the wanted ones; beyond them all if it is skipped.
  Index rank(Index i, Index lane) const {
    const auto below = static_cast<Index>(ranks_[i][lane]);
    return below < skipped_ ? size_ : below - skipped_;
  }

  void rotate(Index p, Index q) {
    const Lanes coupling = at(p, q), half_gap = 0.5 * (at(q, q) - at(p, p));
    const Lanes root = lane_sqrt(half_gap * half_gap + coupling * coupling);
    const Lanes tangent = root > 0 ? coupling / (half_gap + (half_gap < 0 ? -root : root)) : Lanes{};
    const Lanes cosine = 1 / lane_sqrt(1 + tangent * tangent), sine = tangent * cosine;
    const Lanes low = at(p, p) - tangent * coupling, high = at(q, q) + tangent * coupling;
    const Index size = size_;
    Lanes* matrix = matrix_.data();
    for (Index k = 0; k < size; ++k) {
      const Lanes a = matrix[p * size + k], b = matrix[q * size + k];
      matrix[k * size + p] = matrix[p * size + k] = cosine * a - sine * b;
      matrix[k * size + q] = matrix[q * size + k] = sine * a + cosine * b;
    }
    at(p, p) = low, at(q, q) = high, at(p, q) = at(q, p) = Lanes{};
    if (vectors_.empty()) return;
    Lanes* vectors = vectors_.data();
    for (Index k = 0; k < size; ++k) {
      const Lanes a = vectors[p * size + k], b = vectors[q * size + k];
      vectors[p * size + k] = cosine * a - sine * b;
      vectors[q * size + k] = sine * a + cosine * b;
    }
  }

  Index size_, skipped_;
  std::vector<Lanes> matrix_, vectors_, ranks_;  // each row of vectors_ is an eigenvector
};

// Calls finish(jacobi, first_row, rows) for each diagonalized pack of matrices.
template <class Finish>
void solve(MatrixView<const double> entries, Index skipped, MatrixView<double> values, bool with_vectors,
           Execution& execution, const Finish& finish) {
  const auto size = static_cast<Index>(std::sqrt(2.0 * static_cast<double>(entries.cols)));
  require(size > 0 && triangle(size) == entries.cols, "the entries do not make a triangle");
  require(values.rows == entries.rows && skipped >= 0 && skipped <= size - values.cols,
          "the eigenvalues do not fit the matrices");
  std::fill_n(values.data, values.rows * values.cols, NAN);  // a matrix with a NaN has no ranks
  const Index task_rows = lanes * ceil_div(Index{1} << 14, size * size * size);
  execution.parallel_for(ceil_div(entries.rows, task_rows), [&](Index task, int) {
    Jacobi jacobi(size, skipped, with_vectors);
    const Index end = std::min(entries.rows, (task + 1) * task_rows);
    for (Index first = task * task_rows; first < end; first += lanes) {
      const Index rows = std::min<Index>(lanes, end - first);
      jacobi.diagonalize(entries.middle_rows(first, rows));
      jacobi.write_values(values.middle_rows(first, rows));
      finish(jacobi, first, rows);
    }
  });
}

}  // namespace

void eigenvalues(MatrixView<const double> entries, Index skipped, MatrixView<double> values,
                 Execution& execution) {
  solve(entries, skipped, values, false, execution, [](Jacobi&, Index, Index) {});
}

void misfit_gradient(MatrixView<const double> entries, Index skipped, MatrixView<const double> targets,
                     MatrixView<double> values, MatrixView<double> gradient, Execution& execution) {
  require(targets.rows == values.rows && targets.cols == values.cols && gradient.rows == entries.rows &&
              gradient.cols == entries.cols,
          "the targets do not fit the matrices");
  solve(entries, skipped, values, true, execution, [&](Jacobi& jacobi, Index first, Index rows) {
    jacobi.write_gradient(targets.middle_rows(first, rows), gradient.middle_rows(first, rows));
  });
}

}  // namespace varilens::spectrum
