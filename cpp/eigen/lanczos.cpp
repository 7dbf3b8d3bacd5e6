#include "eigen/lanczos.hpp"

namespace varilens::eigen {
namespace {

constexpr double assumed_noise = 1e-12;
constexpr double noise_margin = 8;
constexpr double sound_overlap = 5e-8;
constexpr double breakdown = 8 * epsilon;  // a residual this small means an invariant subspace

// The products of two vectors with `Count` consecutive basis vectors.
template <int Count, class P>
void project(const Lanes* basis, Index length, const Lanes* u, const Lanes* w, P* products) {
  Lanes sums[Count][2] = {};
  for (Index i = 0; i < length; ++i) {
    for (int b = 0; b < Count; ++b) {
      sums[b][0] += basis[b * length + i] * u[i];
      sums[b][1] += basis[b * length + i] * w[i];
    }
  }
  for (int p = 0; p < 2 * Count; ++p) products[p] = collapse<P>(sums[p / 2][p % 2]);
}

template <int Count, class P>
void remove(const Lanes* basis, Index length, Lanes* u, Lanes* w, const P* products) {
  P weights[2 * Count];
  std::copy_n(products, 2 * Count, weights);
  for (Index i = length - 1; i >= 0; --i) {
    Lanes u_i = u[i];
    Lanes w_i = w[i];
    for (int b = 0; b < Count; ++b) {
      u_i -= basis[b * length + i] * weights[2 * b];
      w_i -= basis[b * length + i] * weights[2 * b + 1];
    }
    u[i] = u_i;
    w[i] = w_i;
  }
}

}  // namespace

template <class P>
Lanczos<P>::Lanczos(const Matrices<P>& matrices, const Strips<P>& triangle, int max_steps,
                    double overlap_limit)
    : matrices_(matrices),
      triangle_(triangle),
      size_(matrices.pencil().size()),
      registers_(ceil_div(size_, per_register<P>) | 1),  // odd, so that vectors do not share cache sets
      overlap_limit_(overlap_limit),
      work_(registers_),
      projections_(2 * max_steps) {
  basis_.reserve((max_steps + 1) * registers_);
}

template <class P>
void Lanczos<P>::grow_basis(int vectors) {
  if (std::ssize(basis_) < vectors * registers_) basis_.resize(vectors * registers_);
  // A failed lane of an earlier batch may have left NaN in the padding.
  std::fill(unknowns(basis(vectors - 1)) + size_, unknowns(basis(vectors)), P{});
}

template <class P>
void Lanczos<P>::start(std::span<const double> modes) {
  tridiagonal_.clear();
  random_.seed();
  sound_ = !Mask<P>{};
  previous_growth_ = P{};
  growth_ = splat<P>(1);
  noise_ = splat<P>(assumed_noise);
  noise_measured_ = false;
  grow_basis(1);
  std::ranges::transform(modes, unknowns(work_.data()), splat<P>);
  matrices_.multiply_mass(unknowns(work_.data()), unknowns(basis(0)));
  triangle_.forward(unknowns(basis(0)));
  normalise(basis(0), root(subtract_and_dot(basis(0), P{}, basis(0), basis(0))));
}

template <class P>
void Lanczos<P>::step(Mask<P> active) {
  const int j = tridiagonal_.size();
  grow_basis(j + 2);
  Lanes* current = basis(j);
  Lanes* next = basis(j + 1);
  triangle_.transform(matrices_, unknowns(current), unknowns(work_.data()), unknowns(next));

  const P coupling = j > 0 ? tridiagonal_.off_diagonal.back() : P{};
  const P diagonal = subtract_and_dot(next, coupling, basis(std::max(j - 1, 0)), current);
  P residual = root(subtract_and_dot(next, diagonal, current, next));
  tridiagonal_.norm = lane_max(tridiagonal_.norm, lane_abs(diagonal) + coupling + residual);

  const P growth = (tridiagonal_.norm * (growth_ + 1) + coupling * previous_growth_) / residual;
  previous_growth_ = growth_;
  growth_ = growth;
  tridiagonal_.diagonal.push_back(diagonal);
  if (j + 1 == size_) {
    residual = P{};
  } else if (any(active && !(growth_ * noise_ < overlap_limit_))) {
    residual = restore_orthogonality(residual, active);
  } else {
    normalise(next, residual);
  }
  tridiagonal_.off_diagonal.push_back(residual);
}

// Cleans the current and the next vector, normalises the next, and returns the new residual.
template <class P>
P Lanczos<P>::restore_orthogonality(P residual, Mask<P> active) {
  const int j = tridiagonal_.size() - 1;
  Lanes* next = basis(j + 1);
  const auto norm_of_next = [&] { return root(subtract_and_dot(next, P{}, next, next)); };
  const Overlaps overlaps = reorthogonalise(j);
  sound_ = sound_ && overlaps.current < sound_overlap && overlaps.next < sound_overlap * tridiagonal_.norm;
  const P noise = residual > 0 ? noise_margin * overlaps.next / (residual * growth_) : P{};
  noise_ = lane_max(noise, noise_measured_ ? noise_ : splat<P>(epsilon));
  noise_measured_ = true;
  previous_growth_ = growth_ = splat<P>(1);

  P norm = norm_of_next();
  const Mask<P> exhausted = norm <= breakdown * tridiagonal_.norm;
  if (any(active && (exhausted || norm < 0.7 * residual))) {
    // Little or nothing was left. Going on from a random vector finds further copies of repeated values.
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (P& value : std::span(unknowns(next), size_)) value = exhausted ? splat<P>(uniform(random_)) : value;
    reorthogonalise(j);
    reorthogonalise(j);
    norm = norm_of_next();
  }
  normalise(next, norm);
  return exhausted ? P{} : norm;
}

// One pass of classical Gram-Schmidt for two vectors, since reading the basis is most of the cost.
template <class P>
Lanczos<P>::Overlaps Lanczos<P>::reorthogonalise(int current) {
  constexpr int block = 4;
  Lanes* u = basis(current);
  Lanes* w = basis(current + 1);
  P* products = projections_.data();
  const int blocked = current / block * block;
  for (int b = 0; b < blocked; b += block) project<block>(basis(b), registers_, u, w, products + 2 * b);
  for (int b = blocked; b <= current; ++b) project<1>(basis(b), registers_, u, w, products + 2 * b);
  products[2 * current] = P{};
  // Backwards, because the vectors read last are still in the cache.
  for (int b = current; b >= blocked; --b) remove<1>(basis(b), registers_, u, w, products + 2 * b);
  for (int b = blocked - block; b >= 0; b -= block)
    remove<block>(basis(b), registers_, u, w, products + 2 * b);

  Overlaps squares{};
  for (int b = 0; b <= current; ++b) {
    squares.current += products[2 * b] * products[2 * b];
    squares.next += products[2 * b + 1] * products[2 * b + 1];
  }
  return {root(squares.current), root(squares.next)};
}

// target -= weight * source, then the product of target with `other`.
template <class P>
P Lanczos<P>::subtract_and_dot(Lanes* target, P weight, const Lanes* source, const Lanes* other) const {
  const auto term = [=](Index i) {
    target[i] -= weight * source[i];
    return target[i] * other[i];
  };
  Lanes even = term(0);
  Lanes odd{};
  for (Index i = 1; i < registers_; i += 2) {
    odd += term(i);
    even += term(i + 1);
  }
  return collapse<P>(even + odd);
}

template <class P>
void Lanczos<P>::normalise(Lanes* vector, P norm) const {
  const P factor = 1 / norm;
  for (Lanes& part : std::span(vector, registers_)) part *= factor;
}

template <class P>
void Lanczos<P>::expand(std::span<const P> coefficients, P* mode) {
  std::ranges::fill(work_, Lanes{});
  for (int j = 0; j < std::ssize(coefficients); ++j) {
    const Lanes* vector = basis(j);
    const P weight = coefficients[j];
    for (Index i = 0; i < registers_; ++i) work_[i] += weight * vector[i];
  }
  std::copy_n(unknowns(work_.data()), size_, mode);
  triangle_.backward(mode);
}

template class Lanczos<double>;
template class Lanczos<Lanes>;

}  // namespace varilens::eigen
