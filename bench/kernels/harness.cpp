// Usage: microbenchmarks [SUITE...]
#include "harness.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <limits>

#include "common/buffer.hpp"
#include "common/lanes.hpp"

namespace varilens::bench {
namespace {

volatile double sink = 0;  // what is stored here cannot be optimised away

double best_seconds(const std::function<void()>& body, int milliseconds) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(milliseconds);
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < 3 || Clock::now() < deadline; ++repeat) {
    const auto start = Clock::now();
    body();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

// Independent multiply-adds on registers, in double precision.
double peak_flops() {
  constexpr int chains = 12;
  constexpr int steps = 100'000;
  const auto multiply_add = [] {
    std::array<Lanes, chains> x;
    for (Lanes& chain : x) chain = broadcast<Lanes>(sink);
    const auto factor = broadcast<Lanes>(sink);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (Lanes& chain : x) chain = chain * factor + factor;
    }
    for (const Lanes chain : x) sink = sum_lanes(chain);
  };
  return 2.0 * chains * steps * native_width<double> / best_seconds(multiply_add, 100);
}

// Bytes a second when reading `footprint` bytes in order, again and again.
double peak_bandwidth(double footprint) {
  using Block = std::array<Lanes, 8>;
  const Buffer<Block> data(1 + static_cast<std::size_t>(footprint) / sizeof(Block));
  const std::size_t passes = 1 + 20'000 / data.size();
  const auto read = [&] {
    Block sums{};
    for (std::size_t pass = 0; pass < passes; ++pass) {
      for (const Block& block : data) {
        for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += block[i];
      }
    }
    for (const Lanes sum : sums) sink = sum_lanes(sum);
  };
  return static_cast<double>(passes * data.size() * sizeof(Block)) / best_seconds(read, 50);
}

}  // namespace

void measure(const std::string& name, double items, const std::function<void()>& body, double flops,
             Traffic traffic, Precision precision) {
  static const double peak = peak_flops();
  const double seconds = best_seconds(body, 300) / items;
  const double footprint = traffic.footprint > 0 ? traffic.footprint : traffic.bytes * items;
  const double arithmetic = flops / seconds / (precision == Precision::single ? 2 * peak : peak);
  const double memory = traffic.bytes > 0 ? traffic.bytes / seconds / peak_bandwidth(footprint) : 0;
  const auto [unit, scale] = seconds < 1e-6   ? std::pair("ns", 1e9)
                             : seconds < 1e-3 ? std::pair("µs", 1e6)
                                              : std::pair("ms", 1e3);
  std::printf("| %s | %.3g %s |", name.c_str(), seconds * scale, unit);
  if (memory > arithmetic) {
    std::printf(" %.3g GB/s | %.1f%% of memory |\n", traffic.bytes / seconds * 1e-9, 100 * memory);
  } else if (arithmetic > 0) {
    std::printf(" %.0f GFlop/s | %.1f%% of arithmetic |\n", flops / seconds * 1e-9, 100 * arithmetic);
  } else {
    std::printf(" | |\n");
  }
}

}  // namespace varilens::bench

int main(int argc, char** argv) {
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  std::printf("| Kernel | Time | Rate | Share of the nearer limit |\n|---|--:|--:|--:|\n");
  for (const auto* suite : varilens::bench::Suite::all()) {
    if (wanted.empty() || std::ranges::count(wanted, suite->name) > 0) suite->run();
  }
}
