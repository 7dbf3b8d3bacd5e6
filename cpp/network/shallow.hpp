// Gradient steps for one hidden layer, y = C relu(B x + b) + c. Hidden units lie along the lanes. One pass
// over the weights both descends on a sample and carries the next sample forward, so that each weight is
// loaded and stored once a step.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "common/lanes.hpp"
#include "network/network.hpp"

namespace varilens::network::shallow {

using Units = Pack<float>;
using Quad = Pack<float, 4>;
inline constexpr int lanes = width_of<Units>;
inline constexpr int widest = register_count / 8;  // packs of units that are handled together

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
inline Quad sum_four(const Units* packs) {
  const auto pair_up = [](Quad a, Quad b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pair_up(pair_up(fold_to_quad(packs[0]), fold_to_quad(packs[1])),
                 pair_up(fold_to_quad(packs[2]), fold_to_quad(packs[3])));
}

class Trainer {
 public:
  explicit Trainer(const Layers<double>& layers)
      : inputs_(layers[0].rows - 1),
        outputs_(layers[1].cols),
        packs_(ceil_div(layers[0].cols, lanes)),
        quads_(ceil_div(outputs_, 4)),
        weights_(packs_ * rows()),
        partial_sums_(4 * quads_),
        bias_(4 * quads_),
        steps_(4 * quads_),
        present_(4 * quads_),
        no_sample_(inputs_) {
    std::fill_n(present_.begin(), outputs_, 1.0F);
    pair_weights(layers, [](double& given, float& own) { own = static_cast<float>(given); });
  }

  void write(const Layers<double>& layers) {
    advance(last_, last_);
    pair_weights(layers, [](double& given, float& own) { given = own; });
  }

  // A sample is its inputs and then its outputs, padded with zeros.
  Index sample_size() const { return inputs_ + 4 * quads_; }

  // Descends on a sample, which must outlive the next call, and returns its summed absolute error.
  float step(const float* sample, float rate) {
    advance(std::exchange(last_, sample), sample);
    return compare(sample, rate);
  }

 private:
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

  // A group of packs keeps its rows together: the sums before the ReLU, C, b, and then B.
  Index rows() const { return 2 + outputs_ + inputs_; }

  template <class Visit>
  void pair_weights(const Layers<double>& layers, const Visit& visit) {
    for (Index pack = 0, width = widest; pack < packs_; pack += width) {
      while (pack + width > packs_) width /= 2;
      for (Index u = 0; u < width * lanes && pack * lanes + u < layers[0].cols; ++u) {
        const auto pair = [&](double& given, Index row) {
          Units& units = weights_[pack * rows() + row * width + u / lanes];
          float own = units[u % lanes];
          visit(given, own);
          units[u % lanes] = own;
        };
        const Index unit = pack * lanes + u;
        for (Index j = 0; j < outputs_; ++j) pair(layers[1](unit, j), 1 + j);
        pair(layers[0](inputs_, unit), 1 + outputs_);
        for (Index k = 0; k < inputs_; ++k) pair(layers[0](k, unit), 2 + outputs_ + k);
      }
    }
    for (Index j = 0; j < outputs_; ++j) visit(layers[1](layers[0].cols, j), bias_[j]);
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
  std::vector<float> bias_, steps_, present_, no_sample_;
  const float* last_ = no_sample_.data();
};

}  // namespace varilens::network::shallow
