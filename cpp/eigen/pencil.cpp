#include "eigen/pencil.hpp"

#include <numeric>

namespace varilens::eigen {
namespace {

constexpr Index max_factor_size = 2'000'000'000;

// Nested dissection halves the work on solids, but takes as long as this many operations for each entry of K,
// shared among the samples that a problem with parameters can expect.
constexpr double dissection_cost = 16'000;
constexpr double expected_samples = 16;

}  // namespace

Pencil::Pencil(int size, std::span<const Triplets> stiffness_terms, std::span<const Triplets> mass_terms,
               const Dissection& dissection)
    : parameters(std::ssize(stiffness_terms) - 1) {
  require(size > 0 && parameters >= 0 && mass_terms.size() == stiffness_terms.size(),
          "a pencil needs unknowns, and as many mass terms as stiffness terms");
  stiffness = AffineMatrix::from_terms(size, stiffness_terms);
  mass = AffineMatrix::from_terms(size, mass_terms);
  constant_mass = mass.is_constant();
  position.resize(size);
  std::iota(position.begin(), position.end(), 0);
  renumber(fill_reducing_positions(stiffness, mass));

  const double work = structure.work * (parameters > 0 ? expected_samples : 1);
  const Index entries = std::max(stiffness.entries(), mass.entries());
  if (dissection && structure.factor_size > 2 * entries && work > dissection_cost * entries) {
    Pencil dissected = *this;
    dissected.renumber(fill_reducing_positions(stiffness, mass, dissection));
    if (dissected.structure.work < structure.work) *this = std::move(dissected);
  }
  require(structure.factor_size <= max_factor_size,
          "the problem is too large: its triangular factor would have more than 2,000,000,000 entries");
}

Pencil::Pencil(int size, DenseTerms stiffness_terms, DenseTerms mass_terms)
    : parameters(stiffness_terms.terms.rows - 1) {
  require(size > 0 && mass_terms.terms.rows > 0 && mass_terms.terms.rows <= parameters + 1,
          "a pencil needs unknowns, and no more mass terms than stiffness terms");
  stiffness = AffineMatrix::from_blocks(size, stiffness_terms, true);
  mass = AffineMatrix::from_blocks(size, mass_terms, false);
  constant_mass = mass.is_constant();
  position.resize(size);
  std::iota(position.begin(), position.end(), 0);
  structure = Structure::analyse(stiffness, mass);
}

void Pencil::renumber(const std::vector<int>& moves) {
  for (int& place : position) place = moves[place];
  stiffness = stiffness.renumbered(moves);
  mass = mass.renumbered(moves);
  structure = Structure::analyse(stiffness, mass);
}

}  // namespace varilens::eigen
