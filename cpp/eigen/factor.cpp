#include "eigen/factor.hpp"

namespace varilens::eigen {
namespace {

// A singular K can pass for definite by round-off, so its pivots must be clearly positive. Any shift
// cures that, and then only a pencil that is singular as a whole has pivots at round-off level.
constexpr double least_pivot_unshifted = 1e-10;
constexpr double least_pivot_shifted = 16 * epsilon;

// A mass matrix may be indefinite by this share of its diagonal: files round their numbers.
constexpr double mass_slack = 1e-10;

// Stands in for the nudge on a diagonal that is exactly zero.
constexpr double vanishing = 1e-190;

template <class P>
Index front_size(const Structure& structure) {
  return Front<P>::stride_for(structure.largest_front) * structure.largest_front;
}

}  // namespace

template <class P>
Factor<P>::Factor(const Matrices<P>& matrices, Execution& execution)
    : matrices_(matrices),
      structure_(matrices.pencil().structure),
      execution_(execution),
      strips_(matrices.pencil()),
      front_(front_size<P>(structure_)),
      stack_(structure_.stack_size),
      diagonal_(matrices.pencil().size()),
      place_(matrices.pencil().size()),
      child_places_(structure_.largest_front) {}

template <class P>
Index Factor<P>::bytes(const Structure& structure) {
  return (structure.factor_size + front_size<P>(structure) + structure.stack_size) * Index{sizeof(P)};
}

template <class P>
Mask<P> Factor<P>::factorize(P shift) {
  const Pivots<P> pivots = eliminate({splat<P>(1), -shift, 0}, true);
  const P least = shift == 0 ? splat<P>(least_pivot_unshifted) : splat<P>(least_pivot_shifted);
  return pivots.negative == 0 && pivots.smallest > least;
}

template <class P>
Pivots<P> Factor<P>::count_below(P bound) {
  return eliminate({splat<P>(1), -bound, 0}, false);
}

template <class P>
Mask<P> Factor<P>::mass_is_semidefinite() {
  const Mask<P> dominant = matrices_.mass_is_diagonally_dominant(diagonal_.data());
  if (!any(!dominant)) return dominant;
  const Pivots<P> pivots = eliminate({P{}, splat<P>(1), mass_slack}, false);
  return pivots.negative == 0 && pivots.reliable();
}

template <class P>
P Factor<P>::mass_rank() {
  const double round_off = 4 * epsilon * (structure_.largest_front + 4);
  return matrices_.pencil().size() - eliminate({P{}, splat<P>(1), -round_off}, false).negative;
}

template <class P>
Pivots<P> Factor<P>::eliminate(const Combination& matrix, bool keep) {
  Pivots<P> pivots;
  Index stored = 0;
  P* top = stack_.data();
  waiting_.clear();
  for (const Supernode& node : structure_.supernodes) {
    Front<P> front(front_.data(), node.height);
    assemble(node, matrix, front);
    for (int child = 0; child < node.children; ++child) {
      top -= waiting_.back()->update_size();
      add_update(*waiting_.back(), top, front);
      waiting_.pop_back();
    }
    front.eliminate(node.width, &diagonal_[node.first], pivots, execution_);
    if (keep) stored = strips_.store(node, front, stored);
    if (node.height > node.width) waiting_.push_back(&node);
    for (int j = node.width; j < node.height; ++j) {
      const P* column = front.column(j);
      for (int i = j; i < node.height; ++i) *top++ = column[i];
    }
  }
  return pivots;
}

template <class P>
void Factor<P>::assemble(const Supernode& node, const Combination& matrix, const Front<P>& front) {
  const auto rows = structure_.rows_of(node);
  for (int j = 0; j < node.height; ++j) {
    place_[rows[j]] = j;
    P* column = front.column(j);
    for (int i = j; i < node.height; ++i) column[i] = P{};
  }
  for (int j = 0; j < node.width; ++j) {
    const int col = node.first + j;
    P* column = front.column(j);
    const auto add = [&](const AffineMatrix& pattern, const P* values, P weight) {
      for (int e = pattern.column_start[col]; e < pattern.column_start[col + 1]; ++e) {
        column[place_[pattern.rows[e]]] += weight * values[e];
      }
    };
    add(matrices_.pencil().stiffness, matrices_.stiffness(), matrix.stiffness);
    add(matrices_.pencil().mass, matrices_.mass(), matrix.mass);
    column[j] += matrix.nudge * (column[j] + vanishing);
    diagonal_[col] = lane_abs(column[j]);
  }
}

template <class P>
void Factor<P>::add_update(const Supernode& child, const P* update, const Front<P>& front) {
  const auto rows = structure_.rows_of(child).subspan(child.width);
  const int count = static_cast<int>(rows.size());
  int* places = child_places_.data();
  for (int i = 0; i < count; ++i) places[i] = place_[rows[i]];
  for (int j = 0; j < count; ++j) {
    P* column = front.column(places[j]);
    for (int i = j; i < count; ++i) column[places[i]] += *update++;
  }
}

template class Factor<double>;
template class Factor<Lanes>;

}  // namespace varilens::eigen
