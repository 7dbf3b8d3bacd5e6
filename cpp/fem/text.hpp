// The numbers in the text of a mesh file.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/buffer.hpp"
#include "common/execution.hpp"

namespace varilens::fem {

template <class T>
struct Lines {
  Buffer<T> numbers;
  Buffer<std::int32_t> counts;  // of the numbers on each line that has any
};

// Blanks and at most one comma separate the numbers of a line. It throws at anything that is not a T.
template <class T>
Lines<T> parse_numbers(std::string_view text, Execution& execution);

}  // namespace varilens::fem
