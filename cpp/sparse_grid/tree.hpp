// A downward-closed set of multi-degrees, stored as a tree. Each member is both a node of the grid and a
// product of one-dimensional polynomials: its parent's product times one more factor, of a later input.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/views.hpp"

namespace varilens::sparse_grid {

using Id = std::int32_t;

// Members are in depth-first order, with siblings in ascending order of their factors. Member 0 is the root.
struct Tree {
  std::span<const Id> starts;   // factor starts[k] + j is the one of degree j in input k
  std::span<const Id> depths;   // how many factors each member has
  std::span<const Id> factors;  // the last of them

  Index inputs() const { return std::ssize(starts) - 1; }
  Index size() const { return std::ssize(depths); }
  Index factor_count() const { return starts.back(); }

  // Throws unless all indices are in range, and returns the greatest depth.
  Index check() const;
};

// Throws unless each input has at least one factor.
void check_starts(std::span<const Id> starts);

struct OwnedTree {
  std::vector<Id> depths, factors;
};

// The multi-degrees whose factors' costs sum to at most `budget`. Costs ascend within an input, from 0.
// It stops once it has more than `limit` members.
OwnedTree affordable_tree(std::span<const Id> starts, std::span<const double> costs, double budget,
                          Index limit);

// The ways around a tree that its depth-first order does not give directly.
class Links {
 public:
  explicit Links(const Tree& tree);

  Id parent(Id member) const { return parents_[member]; }
  Id input_of(Id factor) const { return inputs_[factor]; }
  // -1 if there is none.
  Id child(Id member, Id factor) const;

 private:
  std::vector<Id> parents_, inputs_, first_child_, children_, child_factors_;
};

// The runs of members that differ only in one input's degree.
struct Lines {
  struct Line {
    Id first_factor, length;
  };
  std::vector<Line> lines;  // ordered by input
  std::vector<Id> members;  // line after line, from degree 0 up
  Id longest = 0;
};

Lines find_lines(const Tree& tree);

// Writes each member's coordinates: for each input, the knot of its factor.
void fill_nodes(const Tree& tree, std::span<const double> knots, MatrixView<double> nodes);

// Finds the member at each point, or -1, and how far off it is: the largest distance of a coordinate from
// its nearest knot, as a share of that input's tolerance.
void locate(const Tree& tree, std::span<const double> knots, std::span<const double> tolerances,
            MatrixView<const double> points, std::span<Id> members, std::span<double> misses);

}  // namespace varilens::sparse_grid
