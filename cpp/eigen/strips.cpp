#include "eigen/strips.hpp"

namespace varilens::eigen {
namespace {

constexpr int strip_width = 4;

constexpr Index strip_size(Index width, Index count) { return width * (width + 1) / 2 + width * count; }

}  // namespace

template <class P>
Strips<P>::Strips(const Pencil& pencil) : entries_(pencil.structure.factor_size) {
  std::vector<int> strip_of(pencil.size());
  const P* entries = entries_.data();
  for (const Supernode& node : pencil.structure.supernodes) {
    for (int j = 0; j < node.width; j += strip_width) {
      const int width = std::min(strip_width, node.width - j);
      const auto rows = pencil.structure.rows_of(node).subspan(j + width);
      std::fill_n(&strip_of[node.first + j], width, static_cast<int>(strips_.size()));
      strips_.push_back({entries, rows.data(), node.first + j, width, static_cast<int>(rows.size()), 0});
      entries += strip_size(width, std::ssize(rows));
    }
  }
  for (Strip& strip : strips_) {
    strip.parent = strip.count > 0 ? strip_of[strip.rows[0]] : static_cast<int>(strips_.size());
  }
}

template <class P>
Index Strips<P>::store(const Supernode& node, const Front<P>& front, Index offset) {
  P* target = entries_.data() + offset;
  for (int first = 0; first < node.width; first += strip_width) {
    with_width(std::min(strip_width, node.width - first), [&](auto width) {
      for (int a = 0; a < width; ++a) {
        for (int b = 0; b <= a; ++b) *target++ = front.column(first + b)[first + a];
      }
      for (int i = first + width; i < node.height; ++i) {
        for (int b = 0; b < width; ++b) *target++ = front.column(first + b)[i];
      }
    });
  }
  return offset + node.factor_size();
}

// Returns the sum of the squares that it solved for.
template <class P>
template <int Width>
[[gnu::always_inline]] inline P Strips<P>::forward(const Strip& strip, P* x) {
  const P* entries = strip.entries;
  P solved[Width];
  P square{};
  for (int a = 0; a < Width; ++a) {
    P sum = x[strip.first + a];
    for (int b = 0; b < a; ++b) sum -= *entries++ * solved[b];
    x[strip.first + a] = solved[a] = sum * *entries++;
    square += solved[a] * solved[a];
  }
  for (const int row : std::span(strip.rows, strip.count)) {
    P sum = x[row];
    for (int a = 0; a < Width; ++a) sum -= *entries++ * solved[a];
    x[row] = sum;
  }
  return square;
}

// Reads the strip from its end down, so that the whole solve is one descending stream.
template <class P>
template <int Width>
[[gnu::always_inline]] inline void Strips<P>::backward(const Strip& strip, const auto& z, P* x) {
  const P* end = strip.entries + strip_size(Width, strip.count);
  P sums[Width];
  for (int a = 0; a < Width; ++a) sums[a] = z(strip.first + a);
  for (int i = strip.count - 1; i >= 0; --i) {
    end -= Width;
    const P known = x[strip.rows[i]];
    for (int a = 0; a < Width; ++a) sums[a] -= end[a] * known;
  }
  for (int a = Width - 1; a >= 0; --a) {
    x[strip.first + a] = sums[a] *= *--end;
    for (int b = a - 1; b >= 0; --b) sums[b] -= *--end * sums[a];
  }
}

template <class P>
void Strips<P>::forward(P* x) const {
  for (const Strip& strip : strips_) with_width(strip.width, [&](auto width) { forward<width>(strip, x); });
}

template <class P>
void Strips<P>::backward(P* x) const {
  for (auto strip = strips_.rbegin(); strip != strips_.rend(); ++strip) {
    with_width(strip->width, [&](auto width) { backward<width>(*strip, [x](int i) { return x[i]; }, x); });
  }
}

// One depth-first walk of the tree. The backward solve and a column of M need only a strip's ancestors, and
// are done on the way down. The forward solve needs only its descendants, and is done on the way up, from the
// cache.
template <class P>
Strips<P>::Squares Strips<P>::walk(const AffineMatrix& pattern, const auto* mass, const auto& z, P* x,
                                   P* y) const {
  const int count = static_cast<int>(strips_.size());
  Squares squares{};
  for (int next = count - 1; next >= 0; --next) {
    const Strip& down = strips_[next];
    with_width(down.width, [&](auto width) __attribute__((always_inline)) {
      backward<width>(down, z, x);
      for (int a = width - 1; a >= 0; --a)
        squares.mass += multiply_column(pattern, mass, down.first + a, x, y);
    });
    const int stop = next > 0 ? strips_[next - 1].parent : count;
    for (int up = next; up != stop; up = strips_[up].parent) {
      with_width(strips_[up].width, [&](auto width) __attribute__((always_inline)) {
        squares.image += forward<width>(strips_[up], y);
      });
    }
  }
  return squares;
}

template <class P>
void Strips<P>::transform(const Matrices<P>& matrices, const P* z, P* x, P* y) const {
  matrices.with_mass(
      [&](const auto* mass) { walk(matrices.pencil().mass, mass, [z](int i) { return z[i]; }, x, y); });
}

template <class P>
Strips<P>::Squares Strips<P>::transform(const Matrices<P>& matrices, const Recurrence& z, P* x, P* y) const {
  const auto entry = [z](int i) {
    return z.sum[i] = z.weights[0] * z.vectors[0][i] + z.weights[1] * z.vectors[1][i] +
                      z.weights[2] * z.vectors[2][i];
  };
  return matrices.with_mass(
      [&](const auto* mass) { return walk(matrices.pencil().mass, mass, entry, x, y); });
}

template class Strips<double>;
template class Strips<Lanes>;

}  // namespace varilens::eigen
