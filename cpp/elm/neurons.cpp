// Points go in the lanes, so that zero weights cost nothing. A lone point instead puts neurons in the lanes.
#include "elm/neurons.hpp"

#include <algorithm>
#include <numbers>
#include <optional>
#include <variant>
#include <vector>

#include "common/exp.hpp"
#include "common/panel.hpp"

namespace varilens::elm {
namespace {

constexpr Index exp_operations = 20;
constexpr Index neuron_block = 60;

void check(const Layer& layer, MatrixView<const double> X) {
  require(
      X.cols == layer.weights.rows && X.cols == std::ssize(layer.origin) && X.cols == std::ssize(layer.scale),
      "the points and the layer have different numbers of inputs");
  require(layer.weights.cols == std::ssize(layer.biases), "each neuron needs one bias");
}

// Exponents are to the base 2 throughout, which makes their powers cheaper.
constexpr double to_binary = std::numbers::log2e;

void exponentiate(Panel* values, Index count) {
  for (Index j = 0; j < count; ++j) {
    for (Lanes& value : values[j].pack) value = lane_exp2(value);
  }
}

// The buffer must have room for a whole number of packs.
void exponentiate(double* values, Index count) {
  for (Index j = 0; j < count; j += Panel::lanes) store(values + j, lane_exp2(load<Lanes>(values + j)));
}

// The nonzero weights of each neuron.
class SparseLayer {
 public:
  explicit SparseLayer(const Layer& layer) : biases_(layer.biases), starts_{0} {
    for (Index j = 0; j < layer.weights.cols; ++j) {
      for (Index k = 0; k < layer.weights.rows; ++k) {
        if (layer.weights(k, j) != 0) terms_.push_back({k, layer.weights(k, j)});
      }
      starts_.push_back(std::ssize(terms_));
    }
  }

  // Two loops, since the uneven lengths of the first would stall the long chains of the second.
  void evaluate(Index first, Index count, const Panel* scaled, Panel* values) const {
    for (Index j = 0; j < count; ++j) {
      Lanes sums[Panel::packs];
      for (Lanes& sum : sums) sum = broadcast<Lanes>(biases_[first + j] * to_binary);
      for (Index t = starts_[first + j]; t < starts_[first + j + 1]; ++t) {
        for (int p = 0; p < Panel::packs; ++p) sums[p] += terms_[t].weight * scaled[terms_[t].input].pack[p];
      }
      for (int p = 0; p < Panel::packs; ++p) values[j].pack[p] = sums[p];
    }
    exponentiate(values, count);
  }

 private:
  struct Term {
    Index input;
    double weight;
  };

  std::span<const double> biases_;
  std::vector<Index> starts_;
  std::vector<Term> terms_;
};

// All the weights, in a matrix for each block of neurons whose values stay in the first-level cache.
class DenseLayer {
 public:
  explicit DenseLayer(const Layer& layer) : biases_(layer.biases), inputs_(layer.weights.rows) {
    for (Index first = 0; first < layer.weights.cols; first += neuron_block) {
      for (Index k = 0; k < inputs_; ++k) {
        const auto row =
            layer.weights.row(k).subspan(first, std::min(neuron_block, layer.weights.cols - first));
        weights_.insert(weights_.end(), row.begin(), row.end());
      }
    }
  }

  void evaluate(Index first, Index count, const Panel* scaled, Panel* values) const {
    for (Index j = 0; j < count; ++j) values[j] = biases_[first + j] * to_binary;
    add_products({weights_.data() + first * inputs_, inputs_, count}, scaled, values);
    exponentiate(values, count);
  }

 private:
  std::span<const double> biases_;
  Index inputs_;
  std::vector<double> weights_;
};

}  // namespace

void activate(const Layer& layer, MatrixView<const double> X, MatrixView<double> values,
              Execution& execution) {
  check(layer, X);
  require(values.rows == layer.weights.cols && values.cols == X.rows, "the values have the wrong shape");
  constexpr Index task_panels = 16;  // enough to write each neuron's values in long runs
  const SparseLayer sparse(layer);
  execution.parallel_for(ceil_div(X.rows, task_panels * Panel::points), [&](Index task, int) {
    const Index first = task * task_panels * Panel::points;
    const Index count = std::min(task_panels * Panel::points, X.rows - first);
    const Index panels = ceil_div(count, Panel::points);
    std::vector<Panel> inputs(panels * X.cols, 0.0);
    for (Index i = 0; i < count; ++i) {
      for (Index k = 0; k < X.cols; ++k) {
        inputs[i / Panel::points * X.cols + k].pack[i % Panel::points / Panel::lanes][i % Panel::lanes] =
            (X(first + i, k) - layer.origin[k]) * (layer.scale[k] * to_binary);
      }
    }
    for (Index j = 0; j < values.rows; ++j) {
      Panel run[task_panels];
      for (Index p = 0; p < panels; ++p) sparse.evaluate(j, 1, inputs.data() + p * X.cols, run + p);
      std::memcpy(&values(j, first), run, count * sizeof(double));
    }
  });
}

void predict(const Layer& layer, MatrixView<const double> output_weights, std::span<const double> intercepts,
             MatrixView<const double> X, MatrixView<double> Y, Execution& execution) {
  check(layer, X);
  const Index neurons = layer.weights.cols;
  require(output_weights.rows == neurons && output_weights.cols == Y.cols && std::ssize(intercepts) == Y.cols,
          "the output weights have the wrong shape");
  // Rearranging the weights pays only if there are enough points to fill a panel.
  const auto nonzero = [](double weight) { return weight != 0; };
  const std::span weights(layer.weights.data, X.cols * neurons);
  std::optional<std::variant<SparseLayer, DenseLayer>> arranged;
  if (X.rows >= Panel::points) {
    if (2 * std::ranges::count_if(weights, nonzero) < std::ssize(weights)) {
      arranged = SparseLayer(layer);
    } else {
      arranged = DenseLayer(layer);
    }
  }

  const auto network = [&]<class Value>(const Value* x, Value* y, Value* scaled) {
    Value* values = scaled + X.cols;
    for (Index k = 0; k < X.cols; ++k) scaled[k] = (x[k] - layer.origin[k]) * (layer.scale[k] * to_binary);
    std::ranges::copy(intercepts, y);
    if constexpr (std::is_same_v<Value, Panel>) {
      if (arranged) {
        for (Index first = 0; first < neurons; first += neuron_block) {
          const Index count = std::min(neuron_block, neurons - first);
          std::visit([&](const auto& each) { each.evaluate(first, count, scaled, values); }, *arranged);
          add_products(output_weights.middle_rows(first, count), values, y);
        }
        return;
      }
    }
    for (Index j = 0; j < neurons; ++j) values[j] = layer.biases[j] * to_binary;
    add_products(layer.weights, scaled, values);
    exponentiate(values, neurons);
    add_products(output_weights, values, y);
  };
  const Index operations = neurons * (X.cols + exp_operations + Y.cols);
  map_points(X, Y, X.cols + neurons + Panel::lanes, operations, execution, network);
}

}  // namespace varilens::elm
