#include "fem/pattern.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "common/lanes.hpp"
#include "fem/simplex.hpp"

namespace varilens::fem {
namespace {

using Numbers = Pack<std::int32_t>;
constexpr int lanes = width_of<Numbers>;

// A counting sort. Shifted by one place, its cursors end up as the starts.
template <int Dim>
void find_corners(MeshView mesh, Pattern& pattern, Execution& execution) {
  auto& starts = pattern.corner_starts;
  std::ranges::fill(starts, 0);
  for (const auto node : mesh.cell_nodes()) ++starts[node + 1];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
  for (std::int32_t cell = 0; cell < mesh.cells.rows; ++cell) {
    if (cell % (32 * task_size) == 0) execution.checkpoint();
    for (int place = 0; place <= Dim; ++place) {
      pattern.corners[starts[mesh.cells(cell, place) + 1]++] = 4 * cell + place;
    }
  }
}

// Sorts distinct numbers, with room for a pack after them, into `sorted`. A short list is ranked by
// counting, which has no branch to mispredict.
void sort_into(const std::int32_t* list, int count, std::int32_t* sorted) {
  if (count > 8 * lanes) {
    std::sort(sorted, std::copy_n(list, count, sorted));
    return;
  }
  for (int first = 0; first < count; first += lanes) {
    const auto numbers = load<Numbers>(list + first);
    Numbers ranks{};
    for (int other = 0; other < count; ++other) ranks -= numbers > list[other];
    for (int lane = 0; lane < std::min(lanes, count - first); ++lane)
      sorted[ranks[lane]] = list[first + lane];
  }
}

struct Scratch {
  std::vector<std::int32_t> marks;  // for each node: the last node that met it, or its slot
  std::vector<std::int32_t> met;    // the nodes of each corner's cell
  std::vector<std::int32_t> distinct;
};

// Writes the neighbours of nodes [first, last) end to end at `found`, their counts, and their slots. Each
// stage is a loop of its own, so that one node's work overlaps the next one's cache misses.
template <int Dim>
void find_neighbours(MeshView mesh, std::int32_t first, std::int32_t last, std::int32_t* found,
                     Pattern& pattern, Scratch& scratch) {
  constexpr int size = Dim + 1;
  const std::int32_t* starts = pattern.corner_starts.data();
  const Index base = starts[first];
  const Index corners = starts[last] - base;
  scratch.marks.resize(mesh.points.rows, -1);
  scratch.met.resize(size * corners);
  scratch.distinct.resize(size * corners + lanes);
  std::int32_t* const marks = scratch.marks.data();
  std::int32_t* const met = scratch.met.data();
  std::int32_t* const counts = pattern.neighbour_starts.data() + 1;

  for (Index corner = 0; corner < corners; ++corner) {
    std::memcpy(met + size * corner, mesh.cells.data + Index{size} * (pattern.corners[base + corner] >> 2),
                size * sizeof *met);
  }

  std::int32_t* distinct = scratch.distinct.data();
  for (auto node = first; node < last; ++node) {
    const std::int32_t stamp = -2 - node;  // unlike any slot
    int count = 0;
    for (const auto other :
         std::span(met + size * (starts[node] - base), met + size * (starts[node + 1] - base))) {
      distinct[count] = other;
      count += marks[other] != stamp;
      marks[other] = stamp;
    }
    require(count <= std::numeric_limits<std::uint16_t>::max(), "a node has more than 65,534 neighbours");
    counts[node] = count;
    distinct += count;
  }

  for (Index node = first, done = 0; node < last; done += counts[node++]) {
    sort_into(scratch.distinct.data() + done, counts[node], found + done);
  }

  for (auto node = first; node < last; found += counts[node++]) {
    for (int slot = 0, count = counts[node]; slot < count; ++slot) marks[found[slot]] = slot;
    for (Index corner = starts[node]; corner < starts[node + 1]; ++corner) {
      for (int place = 0; place < size; ++place) {
        pattern.slots[corner][place] = static_cast<std::uint16_t>(marks[met[size * (corner - base) + place]]);
      }
    }
  }
}

}  // namespace

Pattern find_pattern(MeshView mesh, Execution& execution) {
  mesh.check();
  const Index nodes = mesh.points.rows;
  const Index corners = std::ssize(mesh.cell_nodes());
  Pattern pattern{.corner_starts = RawArray<std::int32_t>(nodes + 1),
                  .corners = RawArray<std::int32_t>(corners),
                  .slots = RawArray<Pattern::Slots>(corners),
                  .neighbour_starts = RawArray<std::int32_t>(nodes + 1),
                  .neighbours = {}};
  with_dimension(mesh.points.cols, [&](auto dimension) {
    find_corners<dimension>(mesh, pattern, execution);
    auto& starts = pattern.neighbour_starts;
    starts[0] = 0;

    // Each task writes where it would if no two cells around a node shared a neighbour.
    const auto room_before = [&](Index node) {
      return node + Index{dimension} * pattern.corner_starts[node];
    };
    RawArray<std::int32_t> spaced(room_before(nodes));
    std::vector<Scratch> scratch(execution.threads());
    execution.parallel_for(ceil_div(nodes, task_size), [&](Index task, int worker) {
      const auto first = static_cast<std::int32_t>(task * task_size);
      const auto last = static_cast<std::int32_t>(std::min(first + task_size, nodes));
      find_neighbours<dimension>(mesh, first, last, spaced.data() + room_before(first), pattern,
                                 scratch[worker]);
    });

    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    pattern.neighbours = RawArray<std::int32_t>(starts[nodes]);
    for (Index first = 0; first < nodes; first += task_size) {
      const auto count = starts[std::min(first + task_size, nodes)] - starts[first];
      std::copy_n(spaced.data() + room_before(first), count, pattern.neighbours.data() + starts[first]);
    }
  });
  return pattern;
}

}  // namespace varilens::fem
