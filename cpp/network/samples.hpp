// The training samples, each its inputs and then its outputs in single precision.
#pragma once

#include <algorithm>
#include <span>

#include "common/views.hpp"

namespace varilens::network {

using Samples = std::span<const float* const>;

// The sum of step(sample) over samples of `size` numbers. Their order is random, so they are fetched ahead.
template <class Step>
[[gnu::always_inline]] inline double sum_steps(Samples samples, Index size, const Step& step) {
  double total = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const float* upcoming = samples[std::min(i + 4, samples.size() - 1)];
    for (Index k = 0; k < size; k += 16) __builtin_prefetch(upcoming + k);
    __builtin_prefetch(upcoming + size - 1);
    total += step(samples[i]);
  }
  return total;
}

}  // namespace varilens::network
