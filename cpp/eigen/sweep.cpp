#include <algorithm>
#include <memory>
#include <mutex>

#include "eigen/lane_solver.hpp"
#include "eigen/pencil.hpp"
#include "eigen/single_solver.hpp"

namespace varilens::eigen {
namespace {

// A sweep takes one sample at a time past this much memory for each thread, or past this many operations for
// each entry of the factor: its fronts then fill the registers on their own, and stay in the cache longer.
constexpr Index lane_memory = Index{512} << 20;
constexpr double lane_work_per_entry = 220;

class Sweep {
 public:
  Sweep(const Pencil& pencil, MatrixView<const double> samples, double tolerance, const SweepOutput& output,
        Execution& execution)
      : pencil_(pencil),
        samples_(samples),
        k_(static_cast<int>(output.values.cols)),
        tolerance_(tolerance),
        output_(output),
        execution_(execution),
        careful_(execution.threads()),
        first_failure_(samples.rows) {}

  void run() {
    const std::vector<Mode>& modes = careful(0).solve(samples_.middle_rows(0, 1), k_);
    record(0, modes);
    if (samples_.rows == 1) return;
    Pilot pilot(pencil_, modes, careful(0));
    if (!shapes_wanted() && pencil_.size() > 4 * k_ + 20) pilot.find_gap(k_);
    careful_[0].reset();
    const bool fills_lanes = 2 * (samples_.rows - 1) >= samples_in<Lanes>;
    const bool small_fronts = pencil_.structure.work <= lane_work_per_entry * pencil_.structure.factor_size;
    if (fills_lanes && small_fronts && LaneSolver<Lanes>::bytes(pencil_, k_) <= lane_memory) {
      follow<Lanes>(pilot);
    } else {
      follow<double>(pilot);
    }
    if (failure_) throw Unsolvable(*failure_);
  }

 private:
  bool shapes_wanted() const { return !output_.vectors.empty() || !output_.derivatives.empty(); }

  SingleSolver& careful(int worker) {
    if (!careful_[worker])
      careful_[worker] =
          std::make_unique<SingleSolver>(pencil_, shapes_wanted() ? 0 : tolerance_, execution_);
    return *careful_[worker];
  }

  template <class P>
  void follow(const Pilot& pilot) {
    std::vector<std::unique_ptr<LaneSolver<P>>> solvers(execution_.threads());
    execution_.parallel_for(ceil_div(samples_.rows - 1, samples_in<P>), [&](Index batch, int worker) {
      const Index first = 1 + batch * samples_in<P>;
      if (first > first_failure_) return;
      auto& solver = solvers[worker];
      if (!solver)
        solver = std::make_unique<LaneSolver<P>>(pencil_, pilot, k_, tolerance_, shapes_wanted(), execution_);
      const auto count = static_cast<int>(std::min<Index>(samples_in<P>, samples_.rows - first));
      const Mask<P> sound = solver->assign(samples_.middle_rows(first, count));
      const bool inside = pilot.gap && solver->solve_inside(sound, *pilot.gap);
      const Mask<P> settled = inside ? sound : solver->solve_below(sound);
      for (int l = 0; l < count; ++l) {
        if (lane(settled, l)) {
          record(first + l, solver->modes(l));
        } else {
          settle_carefully(first + l, worker);
        }
      }
    });
  }

  // Keeps the failure of the lowest row, so that the error does not depend on the threads.
  void settle_carefully(Index sample, int worker) {
    try {
      record(sample, careful(worker).solve(samples_.middle_rows(sample, 1), k_));
    } catch (const Unsolvable& failure) {
      const std::scoped_lock lock(failure_mutex_);
      if (sample > first_failure_) return;
      failure_ = failure;
      first_failure_ = failure_->sample = sample;
    }
  }

  void record(Index sample, const std::vector<Mode>& modes) const {
    for (int i = 0; i < k_; ++i) {
      const Mode& mode = modes[i];
      const Index slot = sample * k_ + i;
      output_.values(sample, i) = mode.value;
      if (!output_.vectors.empty()) {
        // The sign is free; making the largest entry positive makes it repeatable.
        const double sign =
            std::copysign(1, std::ranges::max(mode.shape, {}, [](double x) { return std::abs(x); }));
        double* vector = &output_.vectors[slot * pencil_.size()];
        for (int j = 0; j < pencil_.size(); ++j) vector[j] = sign * mode.shape[pencil_.position[j]];
      }
      if (!output_.derivatives.empty()) {
        const Energies energies(pencil_, mode);
        for (Index m = 0; m < pencil_.parameters; ++m) {
          output_.derivatives[slot * pencil_.parameters + m] =
              energies.stiffness[m + 1] - mode.value * energies.mass[m + 1];
        }
      }
    }
    execution_.advance(1);
  }

  const Pencil& pencil_;
  MatrixView<const double> samples_;
  int k_;
  double tolerance_;
  const SweepOutput& output_;
  Execution& execution_;
  std::vector<std::unique_ptr<SingleSolver>> careful_;
  std::atomic<Index> first_failure_;
  std::optional<Unsolvable> failure_;
  std::mutex failure_mutex_;
};

}  // namespace

void sweep(const Pencil& pencil, MatrixView<const double> samples, double tolerance,
           const SweepOutput& output, Execution& execution) {
  const Index k = output.values.cols;
  const auto fits = [&](std::span<double> result, Index width) {
    return result.empty() || std::ssize(result) == samples.rows * k * width;
  };
  require(k >= 1 && k <= pencil.size(), "k must be from 1 to the number of unknowns");
  require(samples.cols == pencil.parameters, "the samples need one column for each parameter");
  require(output.values.rows == samples.rows && fits(output.vectors, pencil.size()) &&
              fits(output.derivatives, pencil.parameters),
          "an output has the wrong size");
  if (samples.rows > 0) Sweep(pencil, samples, tolerance, output, execution).run();
}

}  // namespace varilens::eigen
