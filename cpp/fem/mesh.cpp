#include "fem/mesh.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "common/lanes.hpp"
#include "fem/simplex.hpp"

namespace varilens::fem {
namespace {

constexpr Index max_index = std::numeric_limits<std::int32_t>::max();

// Rounding a coordinate moves a corner by eps times its distance from the origin. A cell whose least
// height is a few times that may as well be flat.
template <int Dim>
bool is_flat(const Simplex<Dim>& simplex, const double* first_corner) {
  double reach = 0;
  double largest_face = 0;
  for (int axis = 0; axis < Dim; ++axis) {
    reach = std::max(reach, std::abs(first_corner[axis]));
    for (const auto& edge : simplex.edges) reach = std::max(reach, std::abs(edge[axis]));
    for (const auto& normal : simplex.normals) largest_face = std::max(largest_face, std::abs(normal[axis]));
  }
  return std::abs(simplex.determinant) <= 16 * std::numeric_limits<double>::epsilon() * reach * largest_face;
}

// Sorts distinct numbers into `sorted`. A short list is ranked by counting, which has no branch to
// mispredict; `list` must have room to be padded to `short_list` entries.
constexpr int short_list = 32;
void sort_into(std::int32_t* list, int count, std::int32_t* sorted) {
  if (count > short_list) {
    std::sort(sorted, std::copy_n(list, count, sorted));
    return;
  }
  using Numbers = Pack<std::int32_t>;
  for (int first = 0; first < count; first += width_of<Numbers>) {
    const auto numbers = load<Numbers>(list + first);
    Numbers ranks{};
    for (int other = 0; other < count; ++other) ranks -= numbers > list[other];
    const int filled = std::min(width_of<Numbers>, count - first);
    for (int lane = 0; lane < filled; ++lane) sorted[ranks[lane]] = list[first + lane];
  }
}

}  // namespace

void MeshView::check() const {
  require(points.cols == 2 || points.cols == 3, "points must have two or three coordinates");
  require(cells.cols == points.cols + 1, "a cell must have one node more than a point has coordinates");
  require(points.rows < max_index && cells.rows <= max_index / 16, "the mesh is too large");
  std::uint32_t highest = 0;
  for (const auto node : std::span(cells.data, cells.rows * cells.cols)) {
    highest = std::max(highest, static_cast<std::uint32_t>(node));
  }
  require(cells.rows == 0 || highest < points.rows, "a cell lists a node that does not exist");
}

void measure(MeshView mesh, std::span<double> volumes, std::span<bool> used, Execution& execution) {
  mesh.check();
  require(std::ssize(volumes) == mesh.cells.rows && std::ssize(used) == mesh.points.rows,
          "wrong output size");
  with_dimension(mesh.points.cols, [&](auto dimension) {
    execution.parallel_for(ceil_div(mesh.cells.rows, task_size), [&](Index task, int) {
      for (Index cell = task * task_size; cell < std::min((task + 1) * task_size, mesh.cells.rows); ++cell) {
        const auto* nodes = &mesh.cells(cell, 0);
        const Simplex<dimension> simplex(mesh.points.data, nodes);
        volumes[cell] = is_flat(simplex, &mesh.points(nodes[0], 0)) ? 0 : simplex.volume();
      }
    });
  });
  std::ranges::fill(used, false);
  for (const auto node : std::span(mesh.cells.data, mesh.cells.rows * mesh.cells.cols)) used[node] = true;
}

NodeLists corners_of_nodes(MeshView mesh, Execution& execution) {
  const std::span nodes(mesh.cells.data, mesh.cells.rows * mesh.cells.cols);
  NodeLists corners;
  corners.starts.assign(mesh.points.rows + 2, 0);
  corners.items.resize(nodes.size());
  // A counting sort. Shifted by one place, the cursors end up as the starts.
  for (const auto node : nodes) ++corners.starts[node + 2];
  std::partial_sum(corners.starts.begin(), corners.starts.end(), corners.starts.begin());
  with_dimension(mesh.points.cols, [&](auto dimension) {
    for (std::int32_t cell = 0; cell < mesh.cells.rows; ++cell) {
      if (cell % task_size == 0) execution.checkpoint();
      for (int place = 0; place <= dimension; ++place) {
        corners.items[corners.starts[mesh.cells(cell, place) + 1]++] = 4 * cell + place;
      }
    }
  });
  corners.starts.pop_back();
  return corners;
}

NodeLists neighbours_of_nodes(MeshView mesh, const NodeLists& corners, Execution& execution) {
  const Index nodes = mesh.points.rows;
  const Index tasks = ceil_div(nodes, task_size);
  NodeLists neighbours;
  neighbours.starts.assign(nodes + 1, 0);
  std::vector<std::vector<std::int32_t>> pieces(tasks);
  struct Scratch {
    std::vector<std::int32_t> last_met_by, unsorted, sorted;
  };
  std::vector<Scratch> scratch(execution.threads());

  with_dimension(mesh.points.cols, [&](auto dimension) {
    execution.parallel_for(tasks, [&](Index task, int worker) {
      const Index first = task * task_size;
      const Index last = std::min(first + task_size, nodes);
      auto& [last_met_by, unsorted, sorted] = scratch[worker];
      const std::size_t most = (dimension + 1) * (corners.starts[last] - corners.starts[first]) + short_list;
      last_met_by.resize(nodes, -1);
      unsorted.resize(std::max(most, unsorted.size()));
      sorted.resize(unsorted.size());
      Index total = 0;
      for (auto node = static_cast<std::int32_t>(first); node < last; ++node) {
        int count = 0;
        for (const auto corner : corners[node]) {
          const auto* cell = mesh.cells.data + Index{corner / 4} * (dimension + 1);
          for (int place = 0; place <= dimension; ++place) {
            const auto other = cell[place];
            unsorted[count] = other;
            count += last_met_by[other] != node;
            last_met_by[other] = node;
          }
        }
        sort_into(unsorted.data(), count, sorted.data() + total);
        neighbours.starts[node + 1] = count;
        total += count;
      }
      pieces[task].assign(sorted.begin(), sorted.begin() + total);
    });
  });

  std::partial_sum(neighbours.starts.begin(), neighbours.starts.end(), neighbours.starts.begin());
  neighbours.items.reserve(neighbours.starts.back());
  for (const auto& piece : pieces)
    neighbours.items.insert(neighbours.items.end(), piece.begin(), piece.end());
  return neighbours;
}

}  // namespace varilens::fem
