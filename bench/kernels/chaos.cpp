// Times are per point, for 16 inputs with 32 functions each and 1,000 terms in three inputs.
#include "chaos/chaos.hpp"

#include <numeric>
#include <random>
#include <vector>

#include "harness.hpp"

namespace varilens::bench {
namespace {

constexpr Index points = 2048;
constexpr Index inputs = 16;
constexpr Index degree = 32;
constexpr Index functions = 1 + inputs * degree;
constexpr Index terms = 1000;
constexpr Index order = 3;
constexpr Index product_orders = 9;

void run() {
  std::mt19937 generator;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same work on every run
  const auto random_values = [&](Index count) {
    std::vector<double> values(count);
    for (double& value : values) value = std::uniform_real_distribution(-0.5, 0.5)(generator);
    return values;
  };
  Execution execution;

  std::vector<double> maps;
  std::vector<std::int64_t> offsets{1};
  for (Index k = 0; k < inputs; ++k) {
    maps.insert(maps.end(), {chaos::plain, 0, 1, 0, 1, 1.7, -1, 1});
    offsets.push_back(offsets.back() + degree);
  }
  const auto table = random_values(functions * (degree + 1));
  const auto X = random_values(points * inputs);
  const chaos::Basis basis{
      {maps.data(), inputs, chaos::map_size}, offsets, {table.data(), functions, degree + 1}};
  std::vector<double> values(functions * points);
  const MatrixView<double> value_view{values.data(), functions, points};
  measure(
      "basis_values", points,
      [&] { chaos::basis_values(basis, {X.data(), points, inputs}, value_view, execution); },
      inputs * degree * (degree + 3));

  std::vector<std::int64_t> factors(terms * order);
  for (auto& factor : factors) factor = std::uniform_int_distribution<Index>(1, functions - 1)(generator);
  std::vector<std::int64_t> slots(terms);
  const auto weights = random_values(terms);
  std::vector<double> sums(terms * points);
  const auto sum_into = [&](Index rows) {
    chaos::sum_terms(value_view, {factors.data(), terms, order}, weights, slots, {sums.data(), rows, points},
                     execution);
  };
  measure("sum_terms, one sum", points, [&] { sum_into(1); }, terms * (order + 1));
  std::iota(slots.begin(), slots.end(), 0);
  measure("sum_terms, a row for each term", points, [&] { sum_into(terms); }, terms * order);

  std::vector<double> slopes(inputs * points);
  measure(
      "symmetric_sums", points,
      [&] {
        chaos::symmetric_sums({X.data(), inputs, points}, {weights.data(), product_orders, 1},
                              {sums.data(), product_orders, points}, {slopes.data(), inputs, points});
      },
      6 * inputs * (product_orders - 1));
}

const Suite suite("chaos", run);

}  // namespace
}  // namespace varilens::bench
