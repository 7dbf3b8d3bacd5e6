// The geometry of one triangle (Dim = 2) or tetrahedron (Dim = 3).
#pragma once

#include <array>
#include <cmath>
#include <type_traits>

#include "common/views.hpp"

namespace varilens::fem {

template <int Dim>
using Vector = std::array<double, Dim>;

template <std::size_t Dim>
double dot(const std::array<double, Dim>& a, const std::array<double, Dim>& b) {
  double sum = a[0] * b[0];
  for (std::size_t axis = 1; axis < Dim; ++axis) sum += a[axis] * b[axis];
  return sum;
}

inline Vector<3> cross(const Vector<3>& a, const Vector<3>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

template <int Dim>
struct Simplex {
  static constexpr double factorial = Dim == 2 ? 2 : 6;

  std::array<Vector<Dim>, Dim> edges;        // from the first corner to the others
  std::array<Vector<Dim>, Dim + 1> normals;  // each corner's hat function's gradient, times the determinant
  double determinant;

  template <class Number>
  [[gnu::always_inline]] Simplex(const double* points, const Number* nodes) {
    for (int edge = 0; edge < Dim; ++edge) {
      for (int axis = 0; axis < Dim; ++axis) {
        edges[edge][axis] =
            points[Index{nodes[edge + 1]} * Dim + axis] - points[Index{nodes[0]} * Dim + axis];
      }
    }
    if constexpr (Dim == 2) {
      normals[1] = {edges[1][1], -edges[1][0]};
      normals[2] = {-edges[0][1], edges[0][0]};
    } else {
      for (int edge = 0; edge < 3; ++edge)
        normals[edge + 1] = cross(edges[(edge + 1) % 3], edges[(edge + 2) % 3]);
    }
    for (int axis = 0; axis < Dim; ++axis) {
      normals[0][axis] = -normals[1][axis];
      for (int corner = 2; corner <= Dim; ++corner) normals[0][axis] -= normals[corner][axis];
    }
    determinant = dot(edges[0], normals[1]);
  }

  // normals[corner], picked by weights of 0 and 1: an index would move them all from registers to memory.
  [[gnu::always_inline]] Vector<Dim> normal(int corner) const {
    static constexpr double weights[4][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};
    Vector<Dim> picked;
    for (int axis = 0; axis < Dim; ++axis) {
      picked[axis] = weights[corner][0] * normals[0][axis];
      for (int other = 1; other <= Dim; ++other)
        picked[axis] += weights[corner][other] * normals[other][axis];
    }
    return picked;
  }

  double volume() const { return std::abs(determinant) * (1 / factorial); }

  // Turns a product of two normals into the integral of the product of the two gradients.
  double gradient_weight() const { return 1 / (factorial * std::abs(determinant)); }
};

// Calls body with the dimension as a compile-time constant.
template <class Body>
auto with_dimension(Index dimension, const Body& body) {
  return dimension == 2 ? body(std::integral_constant<int, 2>{}) : body(std::integral_constant<int, 3>{});
}

}  // namespace varilens::fem
