#include <algorithm>
#include <cmath>
#include <vector>

#include "network/deep.hpp"
#include "network/network.hpp"
#include "network/shallow.hpp"

namespace varilens::network {
namespace {

// SplitMix64 and a multiply-shift: unlike std::shuffle, the same order with every standard library.
void shuffle(std::vector<const float*>& samples, std::uint64_t& state) {
  for (std::size_t left = samples.size(); left > 1; --left) {
    std::uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    std::swap(samples[left - 1], samples[static_cast<__uint128_t>(bits ^ (bits >> 31)) * left >> 64]);
  }
}

template <class Trainer>
void run_epochs(const Layers<double>& layers, MatrixView<const double> X, MatrixView<const double> Y,
                Schedule schedule, std::span<double> losses, Execution& execution) {
  const Index weights = check_layers(layers, X, Y);
  require(X.rows > 0, "training needs at least one sample");
  Trainer trainer(layers);
  std::vector<float> data(X.rows * trainer.sample_size());
  std::vector<const float*> samples(X.rows);
  for (Index i = 0; i < X.rows; ++i) {
    float* sample = &data[i * trainer.sample_size()];
    std::ranges::copy(X.row(i), sample);
    std::ranges::copy(Y.row(i), sample + trainer.padded_inputs());
    samples[i] = sample;
  }

  const Index steps_between_checks = ceil_div(Index{1} << 24, weights + 64 * (X.cols + Y.cols));
  double rate = schedule.first_rate;
  for (double& loss : losses) {
    shuffle(samples, schedule.seed);
    const auto step_size = static_cast<float>(rate / static_cast<double>(Y.cols));
    double total = 0;
    for (Index i = 0; i < X.rows; i += steps_between_checks) {
      total +=
          trainer.descend(Samples(samples).subspan(i, std::min(steps_between_checks, X.rows - i)), step_size);
      execution.checkpoint();
    }
    loss = total / static_cast<double>(Y.rows * Y.cols);
    if (!std::isfinite(loss)) break;
    const double fall = schedule.first_rate / static_cast<double>(losses.size());
    rate = schedule.rate_share > 0 ? schedule.rate_share * loss : rate - fall;
    execution.advance(1);
  }
  trainer.write(layers);
}

}  // namespace

void train(const Layers<double>& layers, MatrixView<const double> X, MatrixView<const double> Y,
           Schedule schedule, std::span<double> losses, Execution& execution) {
  const auto run = layers.size() != 2 ? run_epochs<deep::Trainer>
                   : Y.cols == 1      ? run_epochs<shallow::Trainer<true>>
                                      : run_epochs<shallow::Trainer<false>>;
  run(layers, X, Y, schedule, losses, execution);
}

}  // namespace varilens::network
