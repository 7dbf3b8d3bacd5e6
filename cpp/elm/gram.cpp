// Neurons go in the lanes, so that both the exponents and the products are sums of the same register tile.
#include <algorithm>
#include <numbers>
#include <vector>

#include "common/buffer.hpp"
#include "common/exp.hpp"
#include "common/panel.hpp"
#include "common/share_out.hpp"
#include "elm/neurons.hpp"

namespace varilens::elm {
namespace {

using std::numbers::log2e;

constexpr Index width = Panel::points;
constexpr Index chunk_rows = 1008;  // a panel of columns with so many rows stays in the second-level cache
constexpr Index strip_rows = 48;    // and with so many, in the first

// Columns [first, first + width) of [H Y], with a Panel for each row of X.
class Columns {
 public:
  Columns(const Layer& layer, Index first)
      : first_(first), neurons_(layer.weights.cols), weights_(layer.weights.rows, 0.0) {
    for (Index j = first; j < std::min(first + width, neurons_); ++j) {
      biases_[j - first] = layer.biases[j] * log2e;
      for (Index k = 0; k < layer.weights.rows; ++k) weights_[k][j - first] = layer.weights(k, j);
    }
  }

  // `u` has a row for each scaled input, and a column for each row of Y.
  void fill(MatrixView<const double> u, MatrixView<const double> Y, Panel* rows) const {
    std::fill_n(rows, u.cols, biases_);
    add_products(u, weights_.data(), rows);
    for (Index i = 0; i < u.cols; ++i) rows[i] = lane_exp2(rows[i]);
    for (Index j = std::max(first_, neurons_); j < std::min(first_ + width, neurons_ + Y.cols); ++j) {
      for (Index i = 0; i < u.cols; ++i) rows[i][j - first_] = Y(i, j - neurons_);
    }
  }

 private:
  Index first_, neurons_;
  Panel biases_ = 0.0;
  std::vector<Panel> weights_;
};

}  // namespace

void gram(const Layer& layer, MatrixView<const double> X, MatrixView<const double> Y,
          MatrixView<double> products, Execution& execution) {
  layer.check(X);
  const Index neurons = layer.weights.cols, panels = ceil_div(neurons + Y.cols, width);
  require(Y.rows == X.rows && products.rows == neurons + Y.cols && products.cols == neurons,
          "the products have the wrong shape");
  std::fill_n(products.data, products.rows * products.cols, 0.0);
  std::vector<Columns> columns;
  columns.reserve(panels);
  for (Index p = 0; p < panels; ++p) columns.emplace_back(layer, p * width);
  const Index stride = std::min(chunk_rows, X.rows);
  Buffer<Panel> values(panels * stride);

  for (Index begin = 0; begin < X.rows; begin += chunk_rows) {
    const Index rows = std::min(chunk_rows, X.rows - begin);
    execution.checkpoint();
    share_out(execution, ceil_div(rows, strip_rows), rows * neurons * (2 * X.cols + 30),
              [&](Index task, int) {
                const Index first = task * strip_rows, count = std::min(strip_rows, rows - first);
                std::vector<double> u(X.cols * count);
                for (Index i = 0; i < count; ++i) {
                  for (Index k = 0; k < X.cols; ++k)
                    u[k * count + i] = layer.scaled(k, X(begin + first + i, k));
                }
                for (Index p = 0; p < panels; ++p) {
                  columns[p].fill({u.data(), X.cols, count}, Y.middle_rows(begin + first, count),
                                  &values[p * stride + first]);
                }
              });
    share_out(execution, panels, rows * neurons * products.rows, [&](Index task, int) {
      const Index p = panels - 1 - task;  // the longest first
      for (Index q = 0; q <= p && q * width < neurons; ++q) {
        Panel sums[width];
        std::ranges::fill(sums, 0.0);
        add_products({&values[p * stride][0], rows, width}, &values[q * stride], sums);
        for (Index j = p * width; j < std::min((p + 1) * width, products.rows); ++j) {
          const Panel& sum = sums[j % width];
          const Index count = std::min({width, j + 1 - q * width, neurons - q * width});
          for (Index i = 0; i < count; ++i) products(j, q * width + i) += sum[i];
        }
      }
    });
  }
}

}  // namespace varilens::elm
