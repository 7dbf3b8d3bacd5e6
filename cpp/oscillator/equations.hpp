// The oscillator's equations and their linearisation, one set of rates in each lane.
#pragma once

#include <array>

#include "common/lanes.hpp"

namespace varilens::oscillator {

// Each gene is either free or bound to the activator A, so the bound shares stand for both.
enum Species { bound_a, bound_r, mrna_a, mrna_r, A, R, C, integral_of_r, species_count };

using State = std::array<Lanes, species_count>;

struct Rates {
  Lanes alpha_A, alpha_R, beta_A, beta_R, gamma_C, gamma_A, theta_A, gamma_R, theta_R, delta_A, delta_R,
      delta_MA, delta_MR, delta_A_prime, alpha_a, alpha_r;
};

[[gnu::always_inline]] inline State derivative(const Rates& k, const State& y) {
  const Lanes binding_a = k.gamma_A * (1 - y[bound_a]) * y[A] - k.theta_A * y[bound_a];
  const Lanes binding_r = k.gamma_R * (1 - y[bound_r]) * y[A] - k.theta_R * y[bound_r];
  const Lanes capture = k.gamma_C * y[A] * y[R];
  const Lanes net_capture = capture - k.delta_A_prime * y[C];
  return {binding_a,
          binding_r,
          k.alpha_A * (1 + (k.alpha_a - 1) * y[bound_a]) - k.delta_MA * y[mrna_a],
          k.alpha_R * (1 + (k.alpha_r - 1) * y[bound_r]) - k.delta_MR * y[mrna_r],
          k.beta_A * y[mrna_a] - binding_a - binding_r - capture - k.delta_A * y[A],
          k.beta_R * y[mrna_r] - net_capture - k.delta_R * y[R],
          net_capture,
          y[R]};
}

// Solves (shift I - J) x = b for the Jacobian J at one state. Every loop of reactions passes through A, so
// each unknown is what it would be with x[A] = 0, plus its response to x[A].
class ShiftedJacobian {
 public:
  [[gnu::always_inline]] ShiftedJacobian(const Rates& k, const State& y, Lanes shift)
      : k_(k),
        turnover_a_(k.gamma_A * y[A] + k.theta_A),
        turnover_r_(k.gamma_R * y[A] + k.theta_R),
        boost_a_(k.alpha_A * (k.alpha_a - 1)),
        boost_r_(k.alpha_R * (k.alpha_r - 1)),
        capture_per_r_(k.gamma_C * y[A]) {
    inverse_[bound_a] = 1 / (shift + turnover_a_);
    inverse_[bound_r] = 1 / (shift + turnover_r_);
    inverse_[mrna_a] = 1 / (shift + k.delta_MA);
    inverse_[mrna_r] = 1 / (shift + k.delta_MR);
    inverse_[C] = 1 / (shift + k.delta_A_prime);
    inverse_[R] = 1 / (shift + k.delta_R + capture_per_r_ * shift * inverse_[C]);
    inverse_[integral_of_r] = 1 / shift;

    State column{};  // the Jacobian's column of A, less the shift
    column[bound_a] = k.gamma_A * (1 - y[bound_a]);
    column[bound_r] = k.gamma_R * (1 - y[bound_r]);
    column[C] = k.gamma_C * y[R];
    column[R] = -column[C];
    column[A] = -(column[bound_a] + column[bound_r] + column[C] + k.delta_A + shift);
    response_ = with_a_fixed(column);
    inverse_[A] = -1 / response_[A];
  }

  [[gnu::always_inline]] State solve(const State& b) const {
    State x = with_a_fixed(b);
    const Lanes change = x[A] * inverse_[A];
#pragma GCC unroll 8
    for (int i = 0; i < species_count; ++i) x[i] += response_[i] * change;
    x[A] = change;
    return x;
  }

 private:
  // The solution of every equation but that of A, whose entry gets what that equation is left with.
  [[gnu::always_inline]] State with_a_fixed(const State& b) const {
    State x;
    x[bound_a] = b[bound_a] * inverse_[bound_a];
    x[bound_r] = b[bound_r] * inverse_[bound_r];
    x[mrna_a] = (b[mrna_a] + boost_a_ * x[bound_a]) * inverse_[mrna_a];
    x[mrna_r] = (b[mrna_r] + boost_r_ * x[bound_r]) * inverse_[mrna_r];
    x[R] = (b[R] + k_.delta_A_prime * inverse_[C] * b[C] + k_.beta_R * x[mrna_r]) * inverse_[R];
    x[C] = (b[C] + capture_per_r_ * x[R]) * inverse_[C];
    x[integral_of_r] = (b[integral_of_r] + x[R]) * inverse_[integral_of_r];
    x[A] = b[A] + turnover_a_ * x[bound_a] + turnover_r_ * x[bound_r] + k_.beta_A * x[mrna_a] -
           capture_per_r_ * x[R];
    return x;
  }

  const Rates& k_;
  Lanes turnover_a_, turnover_r_, boost_a_, boost_r_, capture_per_r_;
  State inverse_, response_;
};

}  // namespace varilens::oscillator
