// Hidden units lie along the lanes. One pass over the weights both descends on a sample and carries the
// next sample forward, so that each weight is loaded and stored once a step.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/lanes.hpp"
#include "network/network.hpp"

namespace varilens::network {
namespace {

using Units = Pack<float>;
using Quad = Pack<float, 4>;
constexpr int lanes = width_of<Units>;
constexpr int widest = register_count / 8;  // packs of units that are handled together

template <class P>
Quad fold_to_quad(P x) {
  if constexpr (width_of<P> == 4) {
    return x;
  } else {
    Pack<float, width_of<P> / 2> halves[2];
    std::memcpy(&halves, &x, sizeof x);
    return fold_to_quad(halves[0] + halves[1]);
  }
}

// The sums of the lanes of four packs.
Quad sum_four(const Units* packs) {
  const auto pair_up = [](Quad a, Quad b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pair_up(pair_up(fold_to_quad(packs[0]), fold_to_quad(packs[1])),
                 pair_up(fold_to_quad(packs[2]), fold_to_quad(packs[3])));
}

// SplitMix64 and a multiply-shift: unlike std::shuffle, the same order with every standard library.
void shuffle(std::vector<const float*>& samples, std::uint64_t& state) {
  for (std::size_t left = samples.size(); left > 1; --left) {
    std::uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    std::swap(samples[left - 1], samples[static_cast<__uint128_t>(bits ^ (bits >> 31)) * left >> 64]);
  }
}

class Trainer {
 public:
  explicit Trainer(Layers<double> layers)
      : inputs_(layers.inputs()),
        outputs_(layers.outputs()),
        packs_(ceil_div(layers.hidden(), lanes)),
        quads_(ceil_div(outputs_, 4)),
        weights_(packs_ * rows()),
        partial_sums_(4 * quads_),
        bias_(4 * quads_),
        steps_(4 * quads_),
        present_(4 * quads_) {
    std::fill_n(present_.begin(), outputs_, 1.0F);
    pair_weights(layers, [](double& given, float& own) { own = static_cast<float>(given); });
  }

  void write(Layers<double> layers) {
    pair_weights(layers, [](double& given, float& own) { given = own; });
  }

  // A sample is its inputs and then its outputs, padded with zeros.
  Index sample_size() const { return inputs_ + 4 * quads_; }

  // Takes the pending step, which belongs to the sample `last`, and applies the network to `next`.
  void advance(const float* last, const float* next) {
    Index pack = 0;
    for (; pack + widest <= packs_; pack += widest) advance_group<widest>(pack, last, next);
    if (pack + 2 <= packs_) advance_group<2>(std::exchange(pack, pack + 2), last, next);
    if (pack < packs_) advance_group<1>(pack, last, next);
  }

  // Plans the step for the sample that was just applied, and returns its summed absolute error.
  float compare(const float* sample, float rate) {
    Quad total{};
    for (Index j = 0; j < outputs_; j += 4) {
      const Quad bias = load<Quad>(&bias_[j]);
      const Quad error = sum_four(&partial_sums_[j]) + (bias - load<Quad>(sample + inputs_ + j));
      const Quad size = rate * load<Quad>(&present_[j]);
      const Quad step = error >= 0 ? size : -size;  // right-continuous
      store(&steps_[j], step);
      store(&bias_[j], bias - step);
      total += lane_abs(error);
    }
    return sum_lanes(total);
  }

 private:
  // A group of packs keeps its rows together: the sums before the ReLU, C, b, and then B.
  Index rows() const { return 2 + outputs_ + inputs_; }

  template <class Visit>
  void pair_weights(Layers<double> layers, const Visit& visit) {
    for (Index pack = 0, width = widest; pack < packs_; pack += width) {
      while (pack + width > packs_) width /= 2;
      for (Index u = 0; u < width * lanes && pack * lanes + u < layers.hidden(); ++u) {
        const auto pair = [&](double& given, Index row) {
          Units& units = weights_[pack * rows() + row * width + u / lanes];
          float own = units[u % lanes];
          visit(given, own);
          units[u % lanes] = own;
        };
        const Index unit = pack * lanes + u;
        for (Index j = 0; j < outputs_; ++j) pair(layers.second(unit, j), 1 + j);
        pair(layers.first(inputs_, unit), 1 + outputs_);
        for (Index k = 0; k < inputs_; ++k) pair(layers.first(k, unit), 2 + outputs_ + k);
      }
    }
    for (Index j = 0; j < outputs_; ++j) visit(layers.second(layers.hidden(), j), bias_[j]);
  }

  // Units that only fill a pack have zero weights in C, and so never move.
  template <int Width>
  [[gnu::always_inline]] void advance_group(Index pack, const float* last, const float* next) {
    const Index inputs = inputs_, outputs = outputs_;
    const float* steps = steps_.data();
    Units* partial_sums = partial_sums_.data();
    Units* sums = &weights_[pack * rows()];
    Units* second = sums + Width;
    Units* bias = second + outputs * Width;
    Units* first = bias + Width;

    Units active[Width], back[Width], sum[Width];
    for (int p = 0; p < Width; ++p) active[p] = lane_max(sums[p], Units{}), back[p] = Units{};
    for (Index j = 0; j < outputs; ++j) {
      const float step = steps[j];
      for (int p = 0; p < Width; ++p) {
        const Units weight = second[j * Width + p];
        back[p] += step * weight;
        second[j * Width + p] = weight - step * active[p];
      }
    }
    for (int p = 0; p < Width; ++p) {
      back[p] = sums[p] >= 0 ? back[p] : Units{};
      sum[p] = bias[p] -= back[p];
    }
    for (Index k = 0; k < inputs; ++k) {
      const float was = last[k], is = next[k];
      for (int p = 0; p < Width; ++p) sum[p] += is * (first[k * Width + p] -= was * back[p]);
    }
    for (int p = 0; p < Width; ++p) sums[p] = sum[p], active[p] = lane_max(sum[p], Units{});
    for (Index j = 0; j < outputs; ++j) {
      Units partial = pack == 0 ? Units{} : partial_sums[j];
      for (int p = 0; p < Width; ++p) partial += second[j * Width + p] * active[p];
      partial_sums[j] = partial;
    }
  }

  Index inputs_, outputs_, packs_, quads_;
  std::vector<Units> weights_, partial_sums_;
  std::vector<float> bias_, steps_, present_;
};

}  // namespace

void train(Layers<double> layers, MatrixView<const double> X, MatrixView<const double> Y, Schedule schedule,
           std::span<double> losses, Execution& execution) {
  layers.check(X, Y);
  require(X.rows > 0, "training needs at least one sample");
  Trainer trainer(layers);
  std::vector<float> data(X.rows * trainer.sample_size());
  std::vector<const float*> samples(X.rows);
  for (Index i = 0; i < X.rows; ++i) {
    float* sample = &data[i * trainer.sample_size()];
    std::ranges::copy(Y.row(i), std::ranges::copy(X.row(i), sample).out);
    samples[i] = sample;
  }

  const Index steps_between_checks = ceil_div(Index{1} << 24, (layers.hidden() + 64) * (X.cols + Y.cols));
  Index until_check = steps_between_checks;
  const float* last = samples[0];  // no step is pending yet, so any sample will do
  double rate = schedule.first_rate;
  for (double& loss : losses) {
    shuffle(samples, schedule.seed);
    const auto step_size = static_cast<float>(rate / static_cast<double>(Y.cols));
    double total = 0;
    for (Index i = 0; i < X.rows; last = samples[i++]) {
      const float* upcoming = samples[std::min(i + 4, X.rows - 1)];
      for (Index k = 0; k < trainer.sample_size() + 15; k += 16) {
        __builtin_prefetch(upcoming + std::min(k, trainer.sample_size() - 1));
      }
      trainer.advance(last, samples[i]);
      total += trainer.compare(samples[i], step_size);
      if (--until_check == 0) {
        until_check = steps_between_checks;
        execution.checkpoint();
      }
    }
    loss = total / static_cast<double>(Y.rows * Y.cols);
    if (!std::isfinite(loss)) break;
    rate = schedule.rate_share * loss;
    execution.advance(1);
  }
  trainer.advance(last, last);
  trainer.write(layers);
}

}  // namespace varilens::network
