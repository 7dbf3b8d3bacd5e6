// Gradient steps for any number of hidden layers. A layer's units lie along the lanes, and only the rows of
// the units that fired are visited.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "common/lanes.hpp"
#include "network/network.hpp"
#include "network/samples.hpp"

namespace varilens::network::deep {

using Units = Pack<float>;
inline constexpr int lanes = width_of<Units>;

// Units that only fill a pack have no slope, and so never move.
class Layer {
 public:
  explicit Layer(MatrixView<const double> given)
      : rows_(given.rows),
        stride_(lanes * ceil_div(given.cols, lanes)),
        weights_(rows_ * stride_ / lanes),
        sums_(stride_),
        slopes_(stride_),
        fired_(rows_) {
    for (Index k = 0; k < rows_; ++k) {
      for (Index u = 0; u < given.cols; ++u) weight(k, u)[u % lanes] = static_cast<float>(given(k, u));
    }
  }

  void write(MatrixView<double> given) {
    for (Index k = 0; k < rows_; ++k) {
      for (Index u = 0; u < given.cols; ++u) given(k, u) = weight(k, u)[u % lanes];
    }
  }

  // The derivatives of the loss by the sums, times the rate.
  float* slopes() { return slopes_.data(); }

  // Returns the sums. With `rectify`, negative inputs count as 0.
  const float* forward(const float* inputs, bool rectify) {
    Index count = 0;
    for (Index k = 0; k < rows_ - 1; ++k) {
      fired_[count] = {k, inputs[k]};
      count += static_cast<Index>(!rectify || inputs[k] >= 0);  // right-continuous
    }
    fired_[count] = {rows_ - 1, 1.0F};
    count_ = count + 1;
    Index u = 0;
    for (; u + 4 * lanes <= stride_; u += 4 * lanes) sum_packs<4>(u);
    if (u + 2 * lanes <= stride_) sum_packs<2>(std::exchange(u, u + 2 * lanes));
    if (u < stride_) sum_packs<1>(u);
    return sums_.data();
  }

  // Moves the weights, and gives the layer below, if any, its slopes.
  void descend(Layer* below) {
    if (below != nullptr) std::ranges::fill(below->slopes_, 0.0F);
    const float* slopes = slopes_.data();
    for (const auto [k, input] : std::span(fired_).first(count_)) {
      Units back{};
      Units* row = &weight(k, 0);
      for (Index u = 0, end = stride_; u < end; u += lanes, ++row) {
        const auto slope = load<Units>(slopes + u);
        back += *row * slope;
        *row -= input * slope;
      }
      if (below != nullptr && k < rows_ - 1) below->slopes_[k] = sum_lanes(back);
    }
  }

 private:
  struct Input {
    Index row;
    float value;
  };

  Units& weight(Index k, Index u) { return weights_[static_cast<std::size_t>(k * stride_ + u) / lanes]; }

  template <int Count>
  void sum_packs(Index first) {
    Units sums[Count]{};
    for (const auto [k, input] : std::span(fired_).first(count_)) {
      const Units* row = &weight(k, first);
      for (int p = 0; p < Count; ++p) sums[p] += input * row[p];
    }
    for (Index p = 0; p < Count; ++p) store(&sums_[first + p * lanes], sums[p]);
  }

  Index rows_, stride_, count_ = 0;
  std::vector<Units> weights_;
  std::vector<float> sums_, slopes_;
  std::vector<Input> fired_;
};

class Trainer {
 public:
  explicit Trainer(const Layers<double>& layers)
      : inputs_(layers[0].rows - 1), outputs_(layers.back().cols), layers_(layers.begin(), layers.end()) {}

  void write(const Layers<double>& layers) {
    for (std::size_t l = 0; l < layers.size(); ++l) layers_[l].write(layers[l]);
  }

  // A sample is its inputs and then its outputs.
  Index padded_inputs() const { return inputs_; }
  Index sample_size() const { return inputs_ + outputs_; }

  // Descends on each sample in turn, and returns their summed absolute errors.
  double descend(Samples samples, float rate) {
    return sum_steps(samples, sample_size(), [&](const float* sample) { return step(sample, rate); });
  }

 private:
  float step(const float* sample, float rate) {
    const float* values = sample;
    for (Layer& layer : layers_) values = layer.forward(values, values != sample);
    float total = 0;
    for (Index j = 0; j < outputs_; ++j) {
      const float error = values[j] - sample[inputs_ + j];
      layers_.back().slopes()[j] = error >= 0 ? rate : -rate;
      total += std::abs(error);
    }
    for (std::size_t l = layers_.size(); l-- > 0;) layers_[l].descend(l > 0 ? &layers_[l - 1] : nullptr);
    return total;
  }

  Index inputs_, outputs_;
  std::vector<Layer> layers_;
};

}  // namespace varilens::network::deep
