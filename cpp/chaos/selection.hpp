// Choosing among terms.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <vector>

#include "chaos/model.hpp"

namespace varilens::chaos {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// The positions, ascending, of the `count` largest values above `floor`. Of equal ones the first are taken.
inline std::vector<Index> largest(std::span<const double> values, Index count, double floor = -infinity) {
  std::vector<double> above(values.size() + 1);
  auto end = above.begin();
  for (const double value : values) {
    *end = value;
    end += value > floor ? 1 : 0;
  }
  Index ties = 0;
  if (count < end - above.begin()) {
    std::nth_element(above.begin(), above.begin() + count, end, std::greater{});
    floor = above[count];
    ties = std::count(above.begin(), above.begin() + count, floor);
  }
  std::vector<Index> positions;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (values[i] > floor || (values[i] == floor && ties-- > 0)) positions.push_back(i);
  }
  return positions;
}

// Numbers distinct terms in their order of arrival. It takes a fifth of the time of std::unordered_map.
class TermSet {
 public:
  explicit TermSet(Index most) : slots_(std::bit_ceil(static_cast<std::size_t>(2 * most + 1)), -1) {}

  Index number_of(const Term& term) {
    std::uint64_t hash = 0;
    for (const auto f : term) hash = (hash + f) * 0x9E3779B97F4A7C15;
    for (std::size_t slot = hash >> 32;; ++slot) {
      auto& number = slots_[slot & (slots_.size() - 1)];
      if (number < 0) {
        number = static_cast<std::int32_t>(terms_.size());
        terms_.push_back(term);
      }
      if (terms_[number] == term) return number;
    }
  }

  const std::vector<Term>& terms() const { return terms_; }

 private:
  std::vector<std::int32_t> slots_;
  std::vector<Term> terms_;
};

}  // namespace varilens::chaos
