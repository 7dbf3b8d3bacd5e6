#include "eigen/single_solver.hpp"

#include <algorithm>
#include <cmath>

#include "eigen/restarted.hpp"

namespace varilens::eigen {
namespace {

using Eigen::VectorXd;

// Ritz vectors are accurate while their values stay within this ratio of the largest.
constexpr double usable_range = 1e-6;
constexpr int max_effort = 6;
constexpr int always_dense = 64;
constexpr int last_resort_dense = 3000;

Eigen::Map<const VectorXd> as_vector(const std::vector<double>& values) {
  return {values.data(), std::ssize(values)};
}

}  // namespace

SingleSolver::SingleSolver(const Pencil& pencil, double tolerance, Execution& execution)
    : execution_(execution),
      size_(pencil.size()),
      tolerance_(tolerance),
      matrices_(pencil),
      factor_(matrices_, execution),
      work_(size_) {}

const std::vector<Mode>& SingleSolver::solve(MatrixView<const double> sample, int k) {
  if (!matrices_.assign(sample)) throw Unsolvable("not_finite");
  if (!factor_.mass_is_semidefinite()) throw Unsolvable("negative_mass");
  random_.seed();
  modes_.clear();
  momenta_.clear();
  census_.reset();
  shift_ = 0;
  if (!factor_.factorize_definite(shift_)) find_negative_shift();

  int effort = 0;
  Index in_range = size_;
  for (Index missing = k; missing > 0;) {
    const Index known = std::ssize(modes_);
    const double shift = shift_;
    in_range = learn(largest_ritz_pairs(std::min(missing, in_range), effort), k);
    // Beside much stiffer parts, a singular K can pass for definite. Its factor then cannot be trusted.
    if (shift == 0 && !modes_.empty() && modes_[0].value <= 0) {
      modes_.clear();
      momenta_.clear();
      find_negative_shift();
      missing = k;
      in_range = size_;
      continue;
    }
    const bool stalled = std::ssize(modes_) == known;
    if (stalled && ++effort > max_effort * (shift_ == shift ? 1 : 4)) throw Unsolvable("not_converged");
    if (!stalled) effort = 0;
    missing = missing_modes(k, stalled);
  }
  return modes_;
}

// Goes down from zero until K - shift M is definite.
void SingleSolver::find_negative_shift() {
  std::vector<double> ratios;
  double least_mass = std::numeric_limits<double>::infinity();
  for (int i = 0; i < size_; ++i) {
    const double mass = matrices_.mass_diagonal(i);
    if (mass == 0) continue;
    least_mass = std::min(least_mass, mass);
    if (matrices_.stiffness_diagonal(i) != 0)
      ratios.push_back(std::abs(matrices_.stiffness_diagonal(i)) / mass);
  }
  if (std::isinf(least_mass)) throw Unsolvable("too_few_finite", 0);
  const double largest_entry =
      Eigen::Map<const VectorXd>(matrices_.stiffness(), matrices_.pencil().stiffness.entries())
          .cwiseAbs()
          .maxCoeff();
  const double largest_ratio = largest_entry > 0 ? largest_entry / least_mass : 1;
  // The median ignores penalty entries, and is near the top of a mesh's spectrum.
  const auto median = ratios.begin() + std::ssize(ratios) / 2;
  std::ranges::nth_element(ratios, median);
  const double first = std::max(1e-7 * (ratios.empty() ? largest_ratio : *median), 1e-300);
  // The last distance is finite, and too small for M's round-off to outweigh K.
  const double last = std::min(1e-2 * largest_ratio / epsilon, 1e300);
  for (shift_ = -first; -shift_ <= last; shift_ *= 30) {
    if (factor_.factorize_definite(shift_)) return;
    execution_.checkpoint();
  }
  throw Unsolvable("no_definite_shift");
}

// A target that turns out to lie inside the spectrum is pulled back toward the present shift.
void SingleSolver::move_shift(double target) {
  for (const double retreat : {0.0, 0.001, 0.03, 0.3, 1.0}) {
    const double shift = std::lerp(target, shift_, retreat);
    if (factor_.factorize_definite(shift)) {
      shift_ = shift;
      return;
    }
  }
}

// How many modes the next round should look for: none once the lowest k are proven complete.
Index SingleSolver::missing_modes(int k, bool stalled) {
  const Index known = std::ssize(modes_);
  if (known < k || known == size_) return std::max<Index>(k - known, 0);
  const Mode& last = modes_[k - 1];
  const double floor = round_off_floor(last.shape.data());
  const auto uncounted = [&] { return census_->count - known_below(census_->bound); };

  if (!census_ || stalled || uncounted() < 0 || uncounted() > k) {
    // An irregular margin, so that the bound meets no eigenvalue of a leading block, and a new one each time.
    const double margin = std::uniform_real_distribution<double>(1, 2)(random_);
    const double bound = last.value + margin * (1e-4 * (last.value - shift_) + 8 * floor);
    census_ = {bound, count_below(bound).value_or(-1)};
  }
  if (uncounted() == 0) return 0;
  // Where k cuts a large cluster, it is enough that nothing is missing just below the cut.
  if (uncounted() > k || stalled) {
    const double bound = last.value - (5e-11 * std::abs(last.value) + 2 * floor);
    if (count_below(bound) == known_below(bound)) return 0;
  }
  return std::clamp<Index>(uncounted(), 1, std::min<Index>(std::max<Index>(k, known), size_ - known));
}

Index SingleSolver::known_below(double bound) const {
  return std::ranges::lower_bound(modes_, bound, {}, &Mode::value) - modes_.begin();
}

std::optional<Index> SingleSolver::count_below(double bound) {
  const Pivots<double> pivots = factor_.count_below(bound);
  if (!pivots.reliable()) return std::nullopt;
  return static_cast<Index>(pivots.negative);
}

// A relative residual bounds the error of lambda - shift, which is that of lambda only if the shift is zero.
double SingleSolver::residual_tolerance() const {
  return std::max(shift_ == 0 ? 0.2 * tolerance_ : 0, 1e-13);
}

RitzPairs SingleSolver::largest_ritz_pairs(Index count, int effort) {
  const Index basis_size = std::max<Index>(2 * count + 6, 20) + 16 * effort;
  if (size_ > std::max<Index>(2 * basis_size, effort < max_effort - 1 ? always_dense : last_resort_dense)) {
    return largest_by_restarts([this](const double* z, double* image) { apply(z, image); }, random_vector(),
                               count, basis_size, Index{12} << std::min(effort, max_effort),
                               residual_tolerance());
  }
  Eigen::MatrixXd matrix(size_, size_);
  for (int j = 0; j < size_; ++j) apply(VectorXd::Unit(size_, j).eval().data(), matrix.col(j).data());
  return largest_of_dense(matrix, count);
}

// Keeps the pairs that are accurate, and improves the shift for the rest. Returns the most that the next
// round should ask for.
Index SingleSolver::learn(const RitzPairs& ritz, int k) {
  const VectorXd& values = ritz.values;
  const double largest = std::max(values[0], modes_.empty() ? 0 : 1 / (modes_[0].value - shift_));
  const Index in_range = (values.array() > usable_range * largest).count();
  const bool converged = ritz.vectors.cols() > 0;
  for (Index i = 0; converged && i < in_range; ++i) add_mode(ritz.vectors.col(i), largest);

  const double lowest = shift_ + 1 / largest;
  if (in_range < values.size()) {
    const auto rank = static_cast<Index>(factor_.mass_rank());
    if (rank < k) throw Unsolvable("too_few_finite", rank);
    if (!converged && in_range > 0) return in_range;
    move_shift(lowest - 1e-2 / std::max(values[in_range], 1e-14 * largest));
  } else if (!converged) {
    const double distance = std::max(0.5 * (1 / values[in_range - 1] - 1 / largest), 1e-3 / largest);
    if (distance < 0.25 / largest) move_shift(lowest - distance);
  }
  return size_;
}

// Trusts nothing about the vector: Spectra can report convergence falsely after a breakdown.
void SingleSolver::add_mode(const VectorXd& ritz_vector, double largest_ritz_value) {
  const VectorXd direction = ritz_vector.normalized();
  VectorXd shape(size_);
  apply(direction.data(), shape.data());
  const double ritz_value = direction.dot(shape);
  const double residual = (shape - ritz_value * direction).stableNorm();
  if (!(residual < (1e-9 + 2 * residual_tolerance()) * ritz_value + 1e-12 * largest_ritz_value)) return;

  shape = direction / std::sqrt(ritz_value);
  factor_.triangle().backward(shape.data());
  for (std::size_t i = 0; i < modes_.size(); ++i)
    shape -= momenta_[i].dot(shape) * as_vector(modes_[i].shape);
  VectorXd momentum = mass_times(shape);
  const double norm = std::sqrt(shape.dot(momentum));
  if (!(norm > 0.5)) return;
  shape /= norm;
  momentum /= norm;

  // The Rayleigh quotient squares the vector's error.
  matrices_.multiply_stiffness(shape.data(), work_.data());
  double value = shape.dot(work_);
  if (shift_ != 0 || value < matrices_.highest_floor())
    value = snap_to_zero(value, round_off_floor(shape.data()));
  const Index place = known_below(std::nextafter(value, HUGE_VAL));
  modes_.insert(modes_.begin() + place, {value, {shape.begin(), shape.end()}});
  momenta_.insert(momenta_.begin() + place, std::move(momentum));
}

// G^-1 M G^-T on the modes that are not yet known.
void SingleSolver::apply(const double* z, double* image) {
  execution_.checkpoint();
  if (modes_.empty()) return factor_.triangle().transform(matrices_, z, work_.data(), image);
  work_ = Eigen::Map<const VectorXd>(z, size_);
  factor_.triangle().backward(work_.data());
  // Projecting on both sides of M keeps the known modes' round-off out of the far smaller rest.
  for (std::size_t i = 0; i < modes_.size(); ++i)
    work_ -= momenta_[i].dot(work_) * as_vector(modes_[i].shape);
  matrices_.multiply_mass(work_.data(), image);
  Eigen::Map<VectorXd> result(image, size_);
  for (std::size_t i = 0; i < modes_.size(); ++i)
    result -= as_vector(modes_[i].shape).dot(result) * momenta_[i];
  factor_.triangle().forward(image);
}

// The second term is the error of a Rayleigh quotient. It matters where K is exactly zero on the mode.
double SingleSolver::round_off_floor(const double* shape) const {
  return matrices_.round_off_floor(shape) + 1e-20 * std::abs(shift_);
}

VectorXd SingleSolver::mass_times(const VectorXd& shape) const {
  VectorXd momentum(size_);
  matrices_.multiply_mass(shape.data(), momentum.data());
  return momentum;
}

VectorXd SingleSolver::random_vector() {
  std::uniform_real_distribution<double> uniform(-1, 1);
  VectorXd vector(size_);
  for (double& value : vector) value = uniform(random_);
  return vector;
}

VectorXd SingleSolver::random_shape(double norm) {
  VectorXd shape = random_vector();
  factor_.triangle().backward(shape.data());
  return shape * (norm / std::sqrt(shape.dot(mass_times(shape))));
}

}  // namespace varilens::eigen
