#include "eigen/pencil.hpp"

#include "eigen/ordering.hpp"

namespace varilens::eigen {

Pencil::Pencil(int size, std::span<const Triplets> stiffness_terms, std::span<const Triplets> mass_terms)
    : parameters(std::ssize(stiffness_terms) - 1) {
  require(size > 0 && parameters >= 0 && mass_terms.size() == stiffness_terms.size(),
          "a pencil needs unknowns, and as many mass terms as stiffness terms");
  stiffness = AffineMatrix::from_terms(size, stiffness_terms);
  mass = AffineMatrix::from_terms(size, mass_terms);
  position = fill_reducing_positions(stiffness, mass);
  stiffness = stiffness.renumbered(position);
  mass = mass.renumbered(position);
  structure = Structure::analyse(stiffness, mass);
  constant_mass = mass.is_constant();
}

}  // namespace varilens::eigen
