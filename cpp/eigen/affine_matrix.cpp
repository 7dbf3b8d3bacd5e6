#include "eigen/affine_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "common/buffer.hpp"

namespace varilens::eigen {
namespace {

constexpr Index max_stored_values = 1'000'000'000;

// An entry of one term; `row` may lie above the diagonal.
struct Entry {
  int row;
  int col;
  int term;
  int slack;  // the binary exponent of how far its mirror image may differ
  double value;

  int low() const { return std::min(row, col); }
  int high() const { return std::max(row, col); }
};

void counting_sort(const Buffer<Entry>& from, Buffer<Entry>& to, int size, int (Entry::*key)() const) {
  std::vector<int> next(size + 1);
  for (const Entry& entry : from) ++next[(entry.*key)() + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const Entry& entry : from) to[next[(entry.*key)()]++] = entry;
}

// Gathers entries that are listed term by term. value_of(group) merges those that share a place and a term.
template <class Merge>
AffineMatrix gather(Buffer<Entry>& entries, int size, const Merge& value_of) {
  {
    Buffer<Entry> by_row(entries.size());
    counting_sort(entries, by_row, size, &Entry::high);
    counting_sort(by_row, entries, size, &Entry::low);
  }
  AffineMatrix matrix;
  auto first = entries.begin();
  for (int col = 0; col < size; ++col) {
    const int diagonal = static_cast<int>(matrix.rows.size());
    matrix.column_start.push_back(diagonal);
    matrix.rows.push_back(col);
    if (first == entries.end() || first->high() != col) matrix.parts.push_back({diagonal, 0, 0.0});
    while (first != entries.end() && first->low() == col) {
      const auto last = std::find_if(first + 1, entries.end(), [&](const Entry& entry) {
        return entry.high() != first->high() || entry.low() != col || entry.term != first->term;
      });
      if (matrix.rows.back() != first->high()) matrix.rows.push_back(first->high());
      matrix.parts.push_back(
          {static_cast<int>(matrix.rows.size()) - 1, first->term, value_of({first, last})});
      first = last;
    }
  }
  matrix.column_start.push_back(static_cast<int>(matrix.rows.size()));
  return matrix;
}

// `row_scale` is zero on entry and on return, so that a term costs no more than its own entries.
void append_term(const Triplets& term, int index, std::vector<double>& row_scale, Buffer<Entry>& entries) {
  const Index size = std::ssize(row_scale);
  const Index count = std::ssize(term.values);
  require(std::ssize(term.rows) == count && std::ssize(term.cols) == count, "a sparse matrix is damaged");
  for (Index e = 0; e < count; ++e) {
    const int row = term.rows[e];
    const int col = term.cols[e];
    if (row < 0 || row >= size || col < 0 || col >= size) {
      throw std::invalid_argument(term.name + " has an index outside its shape");
    }
    if (!std::isfinite(term.values[e])) {
      throw std::invalid_argument(term.name + " has a NaN or infinite value at row " + std::to_string(row) +
                                  ", column " + std::to_string(col));
    }
    row_scale[row] = std::max(row_scale[row], std::abs(term.values[e]));
  }
  for (Index e = 0; e < count; ++e) {
    const int row = term.rows[e];
    const int col = term.cols[e];
    if (term.values[e] == 0) continue;
    const double slack = term.asymmetry * std::sqrt(row_scale[row]) * std::sqrt(row_scale[col]);
    entries.push_back({row, col, index, std::ilogb(slack), term.values[e]});
  }
  for (const int row : term.rows) row_scale[row] = 0;
}

}  // namespace

AffineMatrix AffineMatrix::from_terms(int size, std::span<const Triplets> terms) {
  Index count = 0;
  for (const Triplets& term : terms) count += std::ssize(term.values);
  require(count <= max_stored_values, "the terms of a matrix hold more than 1,000,000,000 values");
  Buffer<Entry> entries;
  entries.reserve(count);
  std::vector<double> row_scale(size);
  for (int t = 0; t < std::ssize(terms); ++t) append_term(terms[t], t, row_scale, entries);

  return gather(entries, size, [&](std::span<const Entry> group) {
    double lower = 0;
    double upper = 0;
    for (const Entry& entry : group) (entry.row >= entry.col ? lower : upper) += entry.value;
    const Entry& entry = group.front();
    if (entry.row == entry.col) return lower;
    if (lower != upper && std::ilogb(lower - upper) > entry.slack) {
      std::ostringstream message;
      message.precision(12);
      message << terms[entry.term].name << " is not symmetric: it has " << lower << " at row " << entry.high()
              << ", column " << entry.low() << ", but " << upper << " at row " << entry.low() << ", column "
              << entry.high() << (lower == 0 || upper == 0 ? ". Does it hold only one triangle?" : "");
      throw std::invalid_argument(message.str());
    }
    return std::midpoint(lower, upper);
  });
}

AffineMatrix AffineMatrix::from_blocks(int size, DenseTerms blocks, bool full) {
  const auto [terms, stride] = blocks;
  require(size <= stride && terms.cols == Index{stride} * stride, "the terms are smaller than their blocks");
  AffineMatrix matrix;
  matrix.parts.reserve(terms.rows * size * (size + 1) / 2);
  for (int col = 0; col < size; ++col) {
    matrix.column_start.push_back(static_cast<int>(matrix.entries()));
    for (int row = col; row < size; ++row) {
      const std::size_t before = matrix.parts.size();
      for (int t = 0; t < terms.rows; ++t) {
        const double value = terms(t, Index{col} * stride + row);
        if (value != 0 || (t == 0 && (full || row == col)))
          matrix.parts.push_back({static_cast<int>(matrix.entries()), t, value});
      }
      if (matrix.parts.size() > before) matrix.rows.push_back(row);
    }
  }
  matrix.column_start.push_back(static_cast<int>(matrix.entries()));
  return matrix;
}

AffineMatrix AffineMatrix::renumbered(std::span<const int> position) const {
  Buffer<Entry> moved;
  moved.reserve(parts.size());
  int col = 0;
  for (const Part& part : parts) {
    if (part.entry == column_start[col + 1]) ++col;
    moved.push_back({position[rows[part.entry]], position[col], part.term, 0, part.value});
  }
  return gather(moved, size(), [](std::span<const Entry> group) { return group.front().value; });
}

bool AffineMatrix::is_constant() const {
  return std::ranges::all_of(parts, [](const Part& part) { return part.term == 0; });
}

void AffineMatrix::add_energies(const double* x, std::span<double> energies) const {
  int col = 0;
  for (const Part& part : parts) {
    if (part.entry == column_start[col + 1]) ++col;
    const int row = rows[part.entry];
    energies[part.term] += (row == col ? 1 : 2) * part.value * x[row] * x[col];
  }
}

}  // namespace varilens::eigen
