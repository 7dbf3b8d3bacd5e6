// The fourth-order Rosenbrock method RODAS of Hairer and Wanner. Each lane chooses its own steps, so a
// row's result does not depend on its neighbours.
#include "oscillator/oscillator.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "oscillator/equations.hpp"

namespace varilens::oscillator {
namespace {

constexpr Index width = width_of<Lanes>;
constexpr int max_steps = 1'000'000;
constexpr double smallest_amount = 1;  // below one molecule, errors count absolutely

// Stage s solves (I / (gamma h) - J) x_s = f(y + sum_j a[s][j] x_j) + sum_j c[s][j] x_j / h.
// The new state is the last stage's argument plus its x, which is also the error estimate.
constexpr int stages = 6;
constexpr double gamma = 0.25;
constexpr double a[stages][stages - 1] = {
    {},
    {1.544},
    {0.9466785280815826, 0.2557011698983284},
    {3.314825187068521, 2.896124015972201, 0.9986419139977817},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1}};
constexpr double c[stages][stages - 1] = {
    {},
    {-5.6688},
    {-2.430093356833875, -0.2063599157091915},
    {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
    {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
    {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054}};

// Returns the mean square of the relative error.
Lanes take_step(const Rates& rates, const State& y, Lanes step, State& next) {
  const Lanes per_step = 1 / step;
  const ShiftedJacobian jacobian(rates, y, per_step / gamma);
  State x[stages];
#pragma GCC unroll 6
  for (int s = 0; s < stages; ++s) {
    State argument = y, memory{};
#pragma GCC unroll 6
    for (int j = 0; j < s; ++j) {
#pragma GCC unroll 8
      for (int i = 0; i < species_count; ++i) {
        argument[i] += a[s][j] * x[j][i];
        memory[i] += c[s][j] * x[j][i];
      }
    }
    State right = derivative(rates, argument);
#pragma GCC unroll 8
    for (int i = 0; i < species_count; ++i) right[i] += memory[i] * per_step;
    x[s] = jacobian.solve(right);
    next = argument;
  }
  Lanes squares{};
  for (int i = 0; i < species_count; ++i) {
    next[i] += x[stages - 1][i];
    const Lanes error = x[stages - 1][i] / (lane_abs(y[i]) + smallest_amount);
    squares += error * error;
  }
  return squares / double{species_count};
}

Lanes solve(const Rates& rates, double duration, double rtol, std::atomic<Index>& steps,
            Execution& execution) {
  State y{}, next;
  Lanes left = broadcast<Lanes>(duration), step = broadcast<Lanes>(1e-4);
  int count = 1;
  for (; count <= max_steps && any_lane(left > 0 && step > 1e-30); ++count) {
    const auto running = left > 0;
    step = running ? lane_min(step, left) : step;
    const Lanes error = take_step(rates, y, step, next) * (1 / (rtol * rtol));
    const auto accepted = running && error <= 1;
    for (int i = 0; i < species_count; ++i) y[i] = accepted ? next[i] : y[i];
    left = accepted ? left - step : left;
    const Lanes growth = 0.9 / lane_sqrt(lane_sqrt(lane_sqrt(error)));  // NaN gives the least growth
    step = running ? step * lane_min(lane_max(growth, broadcast<Lanes>(0.2)), broadcast<Lanes>(5)) : step;
    if (count % 16384 == 0) execution.checkpoint();
  }
  steps += width * (count - 1);
  return left > 0 ? broadcast<Lanes>(std::numeric_limits<double>::quiet_NaN()) : y[integral_of_r] / duration;
}

}  // namespace

Index mean_repressor(MatrixView<const double> rates, double duration, double rtol, std::span<double> means,
                     Execution& execution) {
  require(rates.cols == rate_count && rates.rows == std::ssize(means),
          "each row needs 16 rates and one mean");
  std::atomic<Index> steps = 0;
  execution.parallel_for(ceil_div(rates.rows, width), [&](Index task, int) {
    const Index first = task * width, count = std::min(width, rates.rows - first);
    std::array<Lanes, rate_count> columns;
    for (Index k = 0; k < rate_count; ++k) {
      for (Index lane = 0; lane < width; ++lane)
        columns[k][lane] = rates(first + std::min(lane, count - 1), k);
    }
    const Lanes result = solve(std::bit_cast<Rates>(columns), duration, rtol, steps, execution);
    for (Index lane = 0; lane < count; ++lane) means[first + lane] = result[lane];
  });
  return steps;
}

}  // namespace varilens::oscillator
