// Times are per cell.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "fem/assembler.hpp"
#include "harness.hpp"

namespace varilens::bench {
namespace {

// A grid of `side` nodes along each axis. Each path along the edges of a square or cube makes one cell.
struct Grid {
  int dimension;
  std::vector<double> points;
  std::vector<std::int32_t> cells;

  Grid(int axes, int side) : dimension(axes) {
    const std::array strides{1, side, side * side, side * side * side};
    for (int node = 0; node < strides[dimension]; ++node) {
      bool starts_cube = true;
      for (int axis = 0; axis < dimension; ++axis) {
        const int step = node / strides[axis] % side;
        points.push_back(step);
        starts_cube &= step < side - 1;
      }
      std::vector path(strides.begin(), strides.begin() + dimension);
      for (bool more = starts_cube; more; more = std::ranges::next_permutation(path).found) {
        cells.push_back(node);
        for (const int stride : path) cells.push_back(cells.back() + stride);
      }
    }
  }

  fem::MeshView view() const {
    return {{points.data(), std::ssize(points) / dimension, dimension},
            {cells.data(), std::ssize(cells) / (dimension + 1), dimension + 1}};
  }
};

void time_kernels(const Grid& grid, const std::string& kind) {
  const auto mesh = grid.view();
  const auto cells = static_cast<double>(mesh.cells.rows);
  const auto name = [&](const char* kernel) {
    return kernel + (", " + std::to_string(mesh.cells.rows)) + " " + kind;
  };
  Execution execution;
  std::vector<double> volumes(mesh.cells.rows);
  const fem::RawArray<bool> used(mesh.points.rows);
  const fem::Assembler assembler(mesh, execution);
  measure(name("volumes"), cells, [&] { fem::measure(mesh, volumes, used, execution); });
  measure(name("pattern"), cells, [&] { fem::find_pattern(mesh, execution); });
  measure(name("stiffness"), cells, [&] { assembler.stiffness(volumes, execution); });
  measure(name("mass"), cells, [&] { assembler.mass(volumes, false, execution); });
  measure(name("elasticity"), cells, [&] { assembler.elasticity(volumes, volumes, execution); });
}

const Suite suite("fem", [] {
  time_kernels(Grid(2, 501), "triangles");
  time_kernels(Grid(3, 45), "tetrahedra");
});

}  // namespace
}  // namespace varilens::bench
