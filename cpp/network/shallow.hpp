// Gradient steps for one hidden layer, y = C relu(B x + b) + c. Hidden units lie along the lanes. One pass
// over the weights both descends on an earlier sample and carries the next one forward, so that each weight
// is loaded and stored once a step.
//
// B and b lag a step behind C, so that the pass over them need not wait for the last error. Nothing is lost:
// the step that they still owe, -back (x', 1), changes B x + b by exactly -back (x' . x + 1).
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/packs.hpp"
#include "network/network.hpp"
#include "network/samples.hpp"

namespace varilens::network::shallow {

using Units = Pack<float>;
using Bits = Pack<std::uint32_t>;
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

template <int Flip, int... L>
Units swapped(Units x, std::integer_sequence<int, L...>) {
  return __builtin_shufflevector(x, x, (L ^ Flip)...);
}

// The sum of the lanes, in every lane. Adding four at a time waits for fewer shuffles.
template <int Stride = 1>
Units sum_everywhere(Units x) {
  constexpr auto each = std::make_integer_sequence<int, lanes>{};
  if constexpr (4 * Stride <= lanes) {
    return sum_everywhere<4 * Stride>((x + swapped<Stride>(x, each)) +
                                      (swapped<2 * Stride>(x, each) + swapped<3 * Stride>(x, each)));
  } else if constexpr (2 * Stride == lanes) {
    return x + swapped<Stride>(x, each);
  } else {
    return x;
  }
}

// With one output, a step is bound by the wait for its error, which therefore stays in the registers.
template <bool OneOutput>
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
        no_sample_(padded_inputs()) {
    std::fill_n(present_.begin(), outputs_, 1.0F);
    pair_weights(layers, [](double& given, float& own) { own = static_cast<float>(given); });
  }

  void write(const Layers<double>& layers) {
    advance(last_, broadcast<Units>(steps_[0]), Units{});
    std::ranges::fill(steps_, 0.0F);
    advance(last_, Units{}, Units{});
    pair_weights(layers, [](double& given, float& own) { given = own; });
  }

  // A sample is its inputs and then its outputs, each padded with zeros.
  Index padded_inputs() const { return (inputs_ + 3) & ~Index{3}; }
  Index sample_size() const { return padded_inputs() + 4 * quads_; }

  // Descends on each sample in turn, and returns their summed absolute errors. They must stay alive.
  double descend(Samples samples, float rate) {
    auto step = broadcast<Units>(steps_[0]);
    const double total = sum_steps(samples, sample_size(), [&](const float* sample) {
      const float* targets = sample + padded_inputs();
      const Units partial = advance(sample, step, Units{bias_[0] - *targets});
      if constexpr (!OneOutput) return compare(targets, rate);
      const Units error = sum_everywhere(partial);
      const Bits sign = std::bit_cast<Bits>(error) & 0x80000000;  // an error of zero has none
      step = std::bit_cast<Units>(sign | std::bit_cast<std::uint32_t>(rate));
      bias_[0] -= step[0];
      return std::abs(error[0]);
    });
    if (OneOutput) steps_[0] = step[0];
    return total;
  }

 private:
  // Takes the pending steps, and applies the network to `next`. A lone output has its step and its partial
  // sums passed by value.
  [[gnu::always_inline]] Units advance(const float* next, Units step, Units partial) {
    Quad products{};
    for (Index k = 0; k < inputs_; k += 4) products += load<Quad>(last_ + k) * load<Quad>(next + k);
    const float overlap = 1 + sum_lanes(products);
    Index pack = 0;
    for (; pack + widest <= packs_; pack += widest) advance_group<widest>(pack, next, overlap, step, partial);
    if (pack + 2 <= packs_) advance_group<2>(std::exchange(pack, pack + 2), next, overlap, step, partial);
    if (pack < packs_) advance_group<1>(pack, next, overlap, step, partial);
    before_last_ = std::exchange(last_, next);
    return partial;
  }

  // Plans the step for the sample that was just applied, and returns its summed absolute error.
  float compare(const float* targets, float rate) {
    Quad total{};
    for (Index j = 0; j < outputs_; j += 4) {
      const Quad bias = load<Quad>(&bias_[j]);
      const Quad error = sum_four(&partial_sums_[j]) + (bias - load<Quad>(targets + j));
      const Quad size = rate * load<Quad>(&present_[j]);
      const Quad step = error >= 0 ? size : -size;  // right-continuous
      store(&steps_[j], step);
      store(&bias_[j], bias - step);
      total += lane_abs(error);
    }
    return sum_lanes(total);
  }

  // A group of packs keeps its rows together: the sums before the ReLU, the step owed to b, C, b, and B.
  Index rows() const { return 3 + outputs_ + inputs_; }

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
        for (Index j = 0; j < outputs_; ++j) pair(layers[1](unit, j), 2 + j);
        pair(layers[0](inputs_, unit), 2 + outputs_);
        for (Index k = 0; k < inputs_; ++k) pair(layers[0](k, unit), 3 + outputs_ + k);
      }
    }
    for (Index j = 0; j < outputs_; ++j) visit(layers[1](layers[0].cols, j), bias_[j]);
  }

  // Units that only fill a pack have zero weights in C, and so never move.
  template <int Width>
  [[gnu::always_inline]] void advance_group(Index pack, const float* next, float overlap, Units lone_step,
                                            Units& lone_partial) {
    const Index inputs = inputs_, outputs = OneOutput ? 1 : outputs_;
    const float *steps = steps_.data(), *earlier = before_last_;
    Units* partial_sums = partial_sums_.data();
    Units* sums = &weights_[pack * rows()];
    Units* owed = sums + Width;
    Units* second = owed + Width;
    Units* bias = second + outputs * Width;
    Units* first = bias + Width;

    const Units zero = held(Units{});
    Units active[Width], back[Width], sum[Width];
    for (int p = 0; p < Width; ++p) back[p] = owed[p], sum[p] = bias[p] -= back[p];
    for (Index k = 0; k < inputs; ++k) {
      const float was = earlier[k], is = next[k];
      for (int p = 0; p < Width; ++p) sum[p] += is * (first[k * Width + p] -= was * back[p]);
    }
    for (int p = 0; p < Width; ++p) {
      active[p] = lane_max(sums[p], zero), back[p] = Units{};
      // All but the last multiplication is done before the step is known.
      if (OneOutput) sum[p] -= lone_step * (overlap * (sums[p] >= 0 ? second[p] : Units{}));
    }
    for (Index j = 0; j < outputs; ++j) {
      const Units step = OneOutput ? lone_step : broadcast<Units>(steps[j]);
      for (int p = 0; p < Width; ++p) {
        const Units weight = second[j * Width + p];
        back[p] += step * weight;
        second[j * Width + p] = weight - step * active[p];
      }
    }
    for (int p = 0; p < Width; ++p) {
      owed[p] = sums[p] >= 0 ? back[p] : Units{};
      sums[p] = OneOutput ? sum[p] : sum[p] - overlap * owed[p];
      active[p] = lane_max(sums[p], zero);
    }
    for (Index j = 0; j < outputs; ++j) {
      Units partial = OneOutput ? lone_partial : pack == 0 ? Units{} : partial_sums[j];
      for (int p = 0; p < Width; ++p) partial += second[j * Width + p] * active[p];
      (OneOutput ? lone_partial : partial_sums[j]) = partial;
    }
  }

  Index inputs_, outputs_, packs_, quads_;
  std::vector<Units> weights_, partial_sums_;
  std::vector<float> bias_, steps_, present_, no_sample_;
  const float *last_ = no_sample_.data(), *before_last_ = last_;
};

}  // namespace varilens::network::shallow
