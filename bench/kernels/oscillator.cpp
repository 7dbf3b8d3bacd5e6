#include "oscillator/oscillator.hpp"

#include <random>
#include <vector>

#include "harness.hpp"

namespace varilens::bench {
namespace {

// One step of RODAS: 480 to combine the stages, 284 for their right sides, 322 to solve, 58 for the error.
constexpr double flops_per_step = 1144;

void run() {
  constexpr Index solves = 64;
  constexpr double nominal[] = {50, 0.01, 50, 5, 20, 1, 50, 1, 100, 1, 0.2, 10, 0.5, 1, 10, 5000};
  std::mt19937 random;
  std::uniform_real_distribution factor(0.95, 1.05);
  std::vector<double> rates, means(solves);
  for (Index solve = 0; solve < solves; ++solve) {
    for (const double rate : nominal) rates.push_back(rate * factor(random));
  }
  Execution execution;
  const auto solve_all = [&] {
    return oscillator::mean_repressor({rates.data(), solves, oscillator::rate_count}, 50, 1e-6, means,
                                      execution);
  };
  const double steps = static_cast<double>(solve_all()) / solves;
  measure("Genetic oscillator, rtol 1e-6, per solve", solves, solve_all, steps * flops_per_step);
}

const Suite suite("oscillator", run);

}  // namespace
}  // namespace varilens::bench
