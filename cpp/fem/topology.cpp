#include "fem/topology.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "fem/blocks.hpp"

namespace varilens::fem {
namespace {

// The nodes of a cell or a facet in ascending order; a set of fewer than four repeats its last.
using Nodes = std::array<std::uint32_t, 4>;

Nodes sorted_nodes(std::span<const std::int32_t> cell) {
  Nodes nodes;
  for (std::size_t place = 0; place < 4; ++place) nodes[place] = cell[std::min(place, cell.size() - 1)];
  const auto order = [&](int i, int j) {
    const auto low = std::min(nodes[i], nodes[j]);
    nodes[j] ^= nodes[i] ^ low;
    nodes[i] = low;
  };
  if (cell.size() == 3) nodes[3] = std::max({nodes[0], nodes[1], nodes[2]});
  order(0, 1), order(2, 3), order(0, 2), order(1, 3), order(1, 2);
  return nodes;
}

// A set without its lowest node, and the cell that it comes from.
struct Rest {
  std::array<std::uint32_t, 3> nodes;
  std::int32_t cell;
};

// for_each_set(visit) calls visit(nodes, cell) on every set. They are bucketed by their lowest node, and
// each bucket gets found(rest, first) for every set and the first that equals it, then done(lowest, bucket).
template <class Sets, class Found, class Done>
void match(Index nodes, Execution& execution, const Sets& for_each_set, const Found& found,
           const Done& done) {
  Buffer<std::uint32_t> starts(nodes + 2);
  for_each_set([&](const Nodes& set, std::int32_t) { ++starts[set[0] + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Unset<Rest> rests(starts.back());
  for_each_set([&](const Nodes& set, std::int32_t cell) {
    rests[starts[set[0] + 1]++] = {{set[1], set[2], set[3]}, cell};
  });

  std::vector<Rest*> table;  // open addressing, at most a quarter full
  for (Index lowest = 0; lowest < nodes; ++lowest) {
    if (lowest % 65536 == 0) execution.checkpoint();
    const std::span bucket(rests.data() + starts[lowest], rests.data() + starts[lowest + 1]);
    if (bucket.empty()) continue;
    const int bits = std::bit_width(4 * bucket.size() - 1);
    table.assign(std::size_t{1} << bits, nullptr);
    for (Rest& rest : bucket) {
      std::uint64_t hash = 0;
      for (const auto node : rest.nodes) hash = (hash + node) * 0x9E3779B97F4A7C15;
      auto slot = hash >> (64 - bits);
      while (table[slot] && table[slot]->nodes != rest.nodes) slot = (slot + 1) & (table.size() - 1);
      if (!table[slot]) table[slot] = &rest;
      found(rest, *table[slot]);
    }
    done(lowest, bucket);
  }
}

}  // namespace

void first_copies(MatrixView<const std::int32_t> cells, std::span<std::int32_t> firsts,
                  Execution& execution) {
  require(cells.cols == 3 || cells.cols == 4, "a cell must have three or four nodes");
  require(std::ssize(firsts) == cells.rows, "wrong output size");
  match(
      count_nodes(cells), execution,
      [&](const auto& visit) {
        for (std::int32_t cell = 0; cell < cells.rows; ++cell) visit(sorted_nodes(cells.row(cell)), cell);
      },
      [&](const Rest& rest, const Rest& first) { firsts[rest.cell] = first.cell; },
      [](Index, std::span<Rest>) {});
}

void mark_surface(MeshView mesh, std::span<bool> on_surface, Execution& execution) {
  mesh.check();
  require(std::ssize(on_surface) == mesh.points.rows, "wrong output size");
  std::ranges::fill(on_surface, false);
  constexpr std::int32_t shared = -1;
  match(
      mesh.points.rows, execution,
      [&](const auto& visit) {
        for (std::int32_t cell = 0; cell < mesh.cells.rows; ++cell) {
          const auto [a, b, c, d] = sorted_nodes(mesh.cells.row(cell));
          if (mesh.cells.cols == 3) {
            visit({a, b, b, b}, cell), visit({a, c, c, c}, cell), visit({b, c, c, c}, cell);
          } else {
            visit({a, b, c, c}, cell), visit({a, b, d, d}, cell), visit({a, c, d, d}, cell);
            visit({b, c, d, d}, cell);
          }
        }
      },
      [](Rest& rest, Rest& first) {
        if (&rest != &first) rest.cell = first.cell = shared;
      },
      [&](Index lowest, std::span<Rest> bucket) {
        for (const Rest& rest : bucket) {
          if (rest.cell != shared)
            on_surface[lowest] = on_surface[rest.nodes[0]] = on_surface[rest.nodes[1]] = true;
        }
      });
}

}  // namespace varilens::fem
