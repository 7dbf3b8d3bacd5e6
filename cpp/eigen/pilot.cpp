#include "eigen/pilot.hpp"

#include <algorithm>

namespace varilens::eigen {
namespace {

// The share of the start vector that is random, for modes that the pilot's do not resemble.
constexpr double start_noise = 0.1;

// Between these shares of the wanted range, its two ends converge about equally fast.
constexpr double lowest_share = 0.45;
constexpr double highest_share = 0.62;

// The estimates tend to be too high, so the shift aims at the lower part of a gap.
constexpr double aim = 0.25;

// A shift inside needs eigenvalues that are this far, relative to its distance, from zero and from each
// other.
constexpr double least_size = 3e-3;
constexpr double least_spacing = 1e-6;

}  // namespace

Pilot::Pilot(const Pencil& pencil, const std::vector<Mode>& modes, SingleSolver& solver)
    : shift(solver.shift()) {
  Eigen::VectorXd mix = solver.random_shape(start_noise);
  for (const Mode& mode : modes) {
    mix += Eigen::Map<const Eigen::VectorXd>(mode.shape.data(), mix.size());
    values.push_back(mode.value);
    energies.emplace_back(pencil, mode);
  }
  start.assign(mix.begin(), mix.end());
}

void Pilot::find_gap(int k) {
  const double range = values[k - 1] - values[0];
  const auto repeated = [&](double a, double b) {
    return b - a <= least_spacing * std::max(range, std::abs(b));
  };
  const auto near_zero = [&](double value) { return std::abs(value) <= least_size * range / 2; };
  if (std::ranges::adjacent_find(values, repeated) != values.end() || std::ranges::any_of(values, near_zero))
    return;
  double widest = 0;
  for (int i = 1; i < k; ++i) {
    const double width = values[i] - values[i - 1];
    const double place = std::clamp(values[i - 1] + aim * width, values[0] + lowest_share * range,
                                    values[0] + highest_share * range);
    const double share = (place - values[i - 1]) / width;
    const double clearance = width * std::min(share / aim, (1 - share) / (1 - aim));
    if (clearance <= widest) continue;
    widest = clearance;
    gap = {i, share};
  }
}

}  // namespace varilens::eigen
