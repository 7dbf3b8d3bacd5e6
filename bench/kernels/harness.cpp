// Usage: microbenchmarks [SUITE...]
#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>

void varilens::bench::measure(const std::string& name, double items, const std::function<void()>& body,
                              double flops) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(500);
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < 3 || Clock::now() < deadline; ++repeat) {
    const auto start = Clock::now();
    body();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count() / items);
  }
  std::printf("%-64s %12.4f us", name.c_str(), best * 1e6);
  if (flops > 0) std::printf(" %8.1f GFlop/s", flops / best * 1e-9);
  std::printf("\n");
}

int main(int argc, char** argv) {
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  for (const auto* suite : varilens::bench::Suite::all()) {
    if (wanted.empty() || std::ranges::count(wanted, suite->name) > 0) suite->run();
  }
}
