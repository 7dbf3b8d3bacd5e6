#include "eigen/lane_solver.hpp"

#include "eigen/dense.hpp"

namespace varilens::eigen {
namespace {

// Ritz values have errors of epsilon times the largest, so the wanted ones must stay within this ratio of it.
constexpr double usable_range = 5e-4;
constexpr double shape_tolerance = 1e-11;
constexpr int shift_attempts = 4;
constexpr int max_passes = 4;

}  // namespace

template <class P>
LaneSolver<P>::LaneSolver(const Pencil& pencil, const Pilot& pilot, int k, double tolerance,
                          bool shapes_wanted, Execution& execution)
    : pilot_(pilot),
      execution_(execution),
      size_(pencil.size()),
      k_(k),
      tolerance_(tolerance),
      shapes_wanted_(shapes_wanted),
      matrices_(pencil),
      factor_(matrices_, execution),
      lanczos_(matrices_, factor_.triangle(), max_steps(pencil, k), shapes_wanted ? shape_tolerance : 1e-8),
      ritz_values_(k + 1),
      values_(k),
      modes_(k) {}

template <class P>
int LaneSolver<P>::max_steps(const Pencil& pencil, int k) {
  return static_cast<int>(std::min<Index>(pencil.size(), 5 * Index{k} + 60));
}

template <class P>
Index LaneSolver<P>::bytes(const Pencil& pencil, int k) {
  const Index vectors = max_steps(pencil, k) + k;
  const Index entries = pencil.stiffness.entries() + pencil.mass.entries() + vectors * pencil.size();
  return Factor<P>::bytes(pencil.structure) + entries * Index{sizeof(P)};
}

template <class P>
Mask<P> LaneSolver<P>::solve(MatrixView<const double> samples) {
  Mask<P> active = matrices_.assign(samples);
  if (!matrices_.pencil().constant_mass) active = active && factor_.mass_is_semidefinite();
  guess_shift();
  for (int pass = 1;; ++pass) {
    active = factorize(active);
    if (const auto converged = iterate(active, pass < max_passes))
      return any(*converged) ? finish(*converged) : *converged;
  }
}

template <class P>
void LaneSolver<P>::guess_shift() {
  const auto estimate = [&](const Pilot::Energies& mode) {
    return matrices_.combine(mode.stiffness) / matrices_.combine(mode.mass);
  };
  const P lowest = lane_min(estimate(pilot_.lowest), estimate(pilot_.highest));
  const P spread = lane_abs(estimate(pilot_.highest) - estimate(pilot_.lowest));
  const double pilot_distance = pilot_.values.front() - pilot_.shift;
  const bool positive = pilot_.starts_clearly_above_zero();
  // Within one cluster, such as the zero modes, the spread is only round-off.
  const bool one_cluster = pilot_.values.back() - pilot_.values.front() <= 1e-6 * pilot_distance;
  distance_ = one_cluster ? splat<P>(pilot_distance) : 0.1 * spread;
  // Zero is safe whatever the parameters do to the scale, so leave it only for a spectrum that starts far
  // above.
  shift_ = positive ? lane_max(lowest - 20 * distance_, P{}) : lowest - distance_;
}

// Steps the shift down in the lanes where it lies inside the spectrum. Returns those that have a factor.
template <class P>
Mask<P> LaneSolver<P>::factorize(Mask<P> active) {
  for (int attempt = 1;; ++attempt) {
    const Mask<P> definite = factor_.factorize(shift_);
    if (attempt == shift_attempts || !any(active && !definite)) return active && definite;
    const Mask<P> try_zero = shift_ > 0 && splat<P>(pilot_.values.front()) > 0;
    shift_ = definite ? shift_ : try_zero ? P{} : shift_ - 4 * distance_;
    distance_ *= 8;
  }
}

// The pilot misjudges samples that are unlike it. Seen from too far, the wanted eigenvalues converge slowly;
// from too near, the lowest drowns the others. Tells whether any shift has moved.
template <class P>
bool LaneSolver<P>::correct_shift(Mask<P> active, Mask<P> converged) {
  const P nearest = 1 / ritz_values_[0];
  const auto spread_to = [&](int i) {
    return 1 / lane_max(ritz_values_[i], 1e-12 * ritz_values_[0]) - nearest;
  };
  const Mask<P> too_near = active && !in_range();
  const Mask<P> too_far = active && !converged && nearest > 4 * spread_to(k_);
  const P distance =
      too_near ? 30 * usable_range * spread_to(k_ - 1) : lane_max(0.1 * spread_to(k_), 1e-4 * nearest);
  distance_ = too_near || too_far ? distance : distance_;
  shift_ = too_near || too_far ? shift_ + nearest - distance : shift_;
  return any(too_near || too_far);
}

// Returns the lanes that converged, or nothing if it has moved a shift and must start again.
template <class P>
std::optional<Mask<P>> LaneSolver<P>::iterate(Mask<P> active, bool may_move) {
  const Tridiagonal<P>& tridiagonal = lanczos_.tridiagonal();
  const int last_step = max_steps(matrices_.pencil(), k_);
  lanczos_.start(pilot_.start);
  bool counted = false;
  P cut{};
  P count{};
  int next_check = 2 * k_ + 4;
  while (any(active)) {
    execution_.checkpoint();
    lanczos_.step(active);
    const int steps = tridiagonal.size();
    if (steps < std::min(next_check, last_step)) continue;
    next_check = steps + 1 + steps / 40;

    tridiagonal.largest(ritz_values_);
    active = active && lanczos_.sound();
    if (steps == size_ && may_move && correct_shift(active, active)) return std::nullopt;
    if (steps == size_) return active && in_range();
    if (!counted) {
      const P last = ritz_values_[k_ - 1];
      cut = last - lane_max(0.5 * (last - ritz_values_[k_]), 1e-3 * last);
    }
    Mask<P> converged = enclosed(cut);
    if (std::exchange(may_move, false) && correct_shift(active, converged)) return std::nullopt;
    if (!counted && (steps == last_step || !any(active && !converged))) {
      const Pivots<P> pivots = factor_.count_below(shift_ + 1 / cut);
      counted = true;
      count = pivots.negative;
      active =
          active && pivots.reliable() && count >= tridiagonal.count_above(cut) && 2 * count < 1.0 * last_step;
    }
    // A lane that has missed a copy of a repeated value goes on: round-off brings the copy in.
    converged = converged && tridiagonal.count_above(cut) == count;
    if (counted && (steps == last_step || !any(active && !converged))) {
      active = active && converged && in_range();
      if (!shapes_wanted_ || find_ritz_vectors(active)) return active;
      if (steps == last_step) return Mask<P>{};
      next_check = steps + 3;
    }
  }
  return active;
}

template <class P>
Mask<P> LaneSolver<P>::in_range() const {
  return ritz_values_[k_ - 1] > usable_range * ritz_values_[0];
}

template <class P>
Mask<P> LaneSolver<P>::enclosed(P cut) const {
  Mask<P> enclosed = ritz_values_[k_ - 1] > cut;
  for (int i = k_ - 1; i >= 0 && any(enclosed); --i) {
    const P ritz = ritz_values_[i];
    // d lambda = d theta / theta^2, and lambda theta = 1 + shift theta.
    const P slack = tolerance_ * lane_abs(1 + shift_ * ritz) * ritz + ritz_error();
    enclosed = enclosed && lanczos_.tridiagonal().bounded_by(ritz + slack, i, cut);
  }
  return enclosed;
}

// Tells whether their residuals are small enough for shapes and derivatives; eigenvalues converge sooner.
template <class P>
bool LaneSolver<P>::find_ritz_vectors(Mask<P> active) {
  const Tridiagonal<P>& tridiagonal = lanczos_.tridiagonal();
  const int steps = tridiagonal.size();
  ritz_vectors_.assign(Index{k_} * steps, P{});
  Eigen::VectorXd diagonal(steps);
  Eigen::VectorXd off_diagonal(steps);
  bool converged = true;
  for (int l = 0; l < samples_in<P>; ++l) {
    if (!lane(active, l)) continue;
    for (int j = 0; j < steps; ++j) {
      diagonal[j] = lane(tridiagonal.diagonal[j], l);
      off_diagonal[j] = lane(tridiagonal.off_diagonal[j], l);
    }
    const RitzPairs ritz = largest_of_tridiagonal(diagonal, off_diagonal.head(steps - 1), k_);
    if (ritz.vectors.cols() == 0) throw std::runtime_error("the tridiagonal QR iteration did not converge");
    for (int i = 0; i < k_; ++i) {
      const double residual = off_diagonal[steps - 1] * std::abs(ritz.vectors(steps - 1, i));
      converged = converged && residual <= shape_tolerance * ritz.values[i];
      // Dividing by the root makes u' M u = 1.
      for (int j = 0; j < steps; ++j) {
        set_lane(ritz_vectors_[i * steps + j], l, ritz.vectors(j, i) / std::sqrt(ritz.values[i]));
      }
    }
  }
  return converged;
}

// Turns Ritz values into eigenvalues, and drops the lanes where that cancels too many digits.
template <class P>
Mask<P> LaneSolver<P>::finish(Mask<P> settled) {
  const int steps = lanczos_.tridiagonal().size();
  const P may_be_zero = lane_max(matrices_.highest_floor(), -1e-3 * shift_);
  bool have_ritz_vectors = shapes_wanted_ && steps < size_;
  for (int i = 0; i < k_; ++i) {
    const P error = ritz_error() / (ritz_values_[i] * ritz_values_[i]);
    values_[i] = shift_ + 1 / ritz_values_[i];
    if (pilot_.values[i] == 0) values_[i] = snap_to_zero(values_[i], error);
    const P size = lane_abs(values_[i]);
    // A value near zero is judged by the round-off floor, and that needs its shape.
    const Mask<P> small =
        settled && (pilot_.values[i] == 0 ? size > 0 : error > tolerance_ * size || size < may_be_zero);
    if (!shapes_wanted_ && !any(small)) continue;
    if (!std::exchange(have_ritz_vectors, true)) find_ritz_vectors(settled);
    shapes_.resize(Index{k_} * size_);
    P* shape = &shapes_[Index{i} * size_];
    lanczos_.expand(std::span(ritz_vectors_).subspan(Index{i} * steps, steps), shape);
    if (!any(small)) continue;
    const P floor = matrices_.round_off_floor(shape);
    settled = settled && (!small || error <= tolerance_ * size + floor);
    values_[i] = snap_to_zero(values_[i], floor);
  }
  return settled;
}

template <class P>
const std::vector<Mode>& LaneSolver<P>::modes(int index) {
  for (int i = 0; i < k_; ++i) {
    modes_[i].value = lane(values_[i], index);
    if (!shapes_wanted_) continue;
    modes_[i].shape.resize(size_);
    for (int j = 0; j < size_; ++j) modes_[i].shape[j] = lane(shapes_[Index{i} * size_ + j], index);
  }
  // Snapping to zero can put a value out of order.
  if (!std::ranges::is_sorted(modes_, {}, &Mode::value)) std::ranges::stable_sort(modes_, {}, &Mode::value);
  return modes_;
}

template class LaneSolver<double>;
template class LaneSolver<Lanes>;

}  // namespace varilens::eigen
