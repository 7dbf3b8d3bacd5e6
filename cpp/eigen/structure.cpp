#include "eigen/structure.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace varilens::eigen {
namespace {

// Wider supernodes are quicker to factorise, but each stored zero slows every solve.
constexpr double allowed_share_of_zeros = 0.04;
constexpr Index free_zeros = 3;

// Walks the columns in order. Each either joins the open supernode or starts the next.
class Analysis {
 public:
  explicit Analysis(int size) : seen_by_(size, -1) {}

  void add_column(int col, const AffineMatrix& a, const AffineMatrix& b) {
    const bool follows_child = width() > 0 && width() < std::ssize(rows_) && rows_[width()] == col;
    if (!follows_child) start(col);
    const int children = find_new_rows(col, a, b);
    const Index zeros = zeros_ + std::ssize(new_rows_) * width();
    if (zeros > free_zeros + allowed_share_of_zeros * open_.factor_size()) {
      start(col);
      add_column(col, a, b);
      return;
    }
    waiting_.resize(waiting_.size() - children);
    std::ranges::sort(new_rows_);
    const auto middle = rows_.insert(rows_.end(), new_rows_.begin(), new_rows_.end());
    std::inplace_merge(rows_.begin(), middle, rows_.end());
    zeros_ = zeros;
    open_.children += children;
    open_.height = static_cast<int>(rows_.size());
    ++open_.width;
  }

  Structure finish() {
    close();
    std::vector<int> stack_of(seen_by_.size());
    for (Supernode& node : structure_.supernodes | std::views::reverse) {
      if (node.height > node.width) node.stack = 1 - stack_of[structure_.rows_of(node)[node.width]];
      std::fill_n(&stack_of[node.first], node.width, node.stack);
    }
    return std::move(structure_);
  }

 private:
  int width() const { return open_.width; }

  // The rows of `col` that the open supernode lacks. Returns how many waiting supernodes are its children.
  int find_new_rows(int col, const AffineMatrix& a, const AffineMatrix& b) {
    new_rows_.clear();
    const auto note = [&](std::span<const int> rows) {
      for (const int row : rows) {
        if (std::exchange(seen_by_[row], open_.first) != open_.first) new_rows_.push_back(row);
      }
    };
    note(a.rows_of(col));
    note(b.rows_of(col));
    int children = 0;
    for (auto index = waiting_.rbegin(); index != waiting_.rend(); ++index, ++children) {
      const Supernode& node = structure_.supernodes[*index];
      const auto below = structure_.rows_of(node).subspan(node.width);
      if (below.front() != col) break;
      note(below);
    }
    return children;
  }

  void start(int col) {
    if (width() > 0) close();
    open_ = {col, 0, 0, 0, std::ssize(structure_.rows), 0};
    rows_.clear();
    zeros_ = 0;
  }

  void close() {
    if (open_.height > open_.width) waiting_.push_back(std::ssize(structure_.supernodes));
    structure_.supernodes.push_back(open_);
    structure_.rows.insert(structure_.rows.end(), rows_.begin(), rows_.end());
    structure_.largest_front = std::max(structure_.largest_front, open_.height);
    structure_.factor_size += open_.factor_size();
    for (int j = 0; j < open_.width; ++j) structure_.work += 1.0 * (open_.height - j) * (open_.height - j);
  }

  Structure structure_;
  Supernode open_{};
  Index zeros_ = 0;
  std::vector<int> rows_;
  std::vector<int> new_rows_;
  std::vector<int> seen_by_;
  std::vector<Index> waiting_;
};

}  // namespace

Structure Structure::analyse(const AffineMatrix& a, const AffineMatrix& b) {
  Analysis analysis(a.size());
  for (int col = 0; col < a.size(); ++col) analysis.add_column(col, a, b);
  return analysis.finish();
}

}  // namespace varilens::eigen
