// The triangular factor G, laid out for solving: one stream of narrow strips in elimination order.
#pragma once

#include <vector>

#include "eigen/front.hpp"
#include "eigen/matrices.hpp"

namespace varilens::eigen {

template <class P>
class Strips {
 public:
  explicit Strips(const Pencil& pencil);

  // Copies a supernode's columns from its front to `offset` in the stream, and returns the next offset.
  Index store(const Supernode& node, const Front<P>& front, Index offset);

  void forward(P* x) const;   // x = G^-1 x
  void backward(P* x) const;  // x = G^-T x

  // A weighted sum of three vectors, and where to put it.
  struct Recurrence {
    std::array<const P*, 3> vectors;
    std::array<P, 3> weights;
    P* sum;
  };

  struct Squares {
    P mass;   // x' M x
    P image;  // y' y
  };

  // y = G^-1 M G^-T z, leaving G^-T z in x.
  void transform(const Matrices<P>& matrices, const P* z, P* x, P* y) const;

  // The same for a z that is formed on the way, which spares a pass through the vectors.
  Squares transform(const Matrices<P>& matrices, const Recurrence& z, P* x, P* y) const;

 private:
  // A triangle of `width` columns with its diagonal inverted, then `count` rows, each contiguous.
  struct Strip {
    const P* entries;
    const int* rows;
    int first;
    int width;
    int count;
    int parent;  // the strip that holds its first row, or the number of strips
  };

  template <int Width>
  static P forward(const Strip& strip, P* x);
  template <int Width>
  static void backward(const Strip& strip, const auto& z, P* x);
  Squares walk(const AffineMatrix& pattern, const auto* mass, const auto& z, P* x, P* y) const;

  Buffer<P> entries_;
  std::vector<Strip> strips_;
};

}  // namespace varilens::eigen
