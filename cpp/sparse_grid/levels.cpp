#include "sparse_grid/levels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>

namespace varilens::sparse_grid {
namespace {

// A model can vanish at every node along an input's axis and still depend on that input. So part of each
// round goes to the lowest levels, however little they promise.
constexpr double exploring_share = 0.25;
constexpr double round_off = 1e-30;  // as a share of variance

// Symmetry can make a level add nothing while the next adds much. So a level is credited with at least this
// much of what those below it added.
constexpr double least_decay = 1e-4;

// A character for each input above level 0, in their order. As a string, it is quick to compare and to copy.
using MultiIndex = std::u32string;
constexpr Id level_count = 128;

char32_t entry(Index input, Id level) { return static_cast<char32_t>(input * level_count + level); }
Index input_of(char32_t entry) { return entry / level_count; }
Id level_of(char32_t entry) { return static_cast<Id>(entry % level_count); }

void check_levels(std::span<const Id> starts, std::span<const Id> levels) {
  check_starts(starts);
  require(std::ssize(levels) == starts.back() && starts.size() < 1 << 24 &&
              std::ranges::all_of(levels, [](Id level) { return 0 <= level && level + 1 < level_count; }),
          "each factor needs a level");
}

// The factors that an entry's level adds to its input.
std::pair<Id, Id> factors_of(char32_t entry, std::span<const Id> starts, std::span<const Id> levels) {
  const Index k = input_of(entry);
  const auto [first, last] =
      std::equal_range(levels.begin() + starts[k], levels.begin() + starts[k + 1], level_of(entry));
  return {static_cast<Id>(first - levels.begin()), static_cast<Id>(last - levels.begin())};
}

// Sets `lower` to the multi-index that is one level below `index` in its entry number i, and returns it.
const MultiIndex& step_down(const MultiIndex& index, std::size_t i, MultiIndex& lower) {
  lower = index;
  if (level_of(--lower[i]) == 0) lower.erase(i, 1);
  return lower;
}

// Whether test(lower) holds for each multi-index that is one level below `index`.
template <class Test>
bool all_below(const MultiIndex& index, MultiIndex& lower, const Test& test) {
  for (std::size_t i = 0; i < index.size(); ++i) {
    if (!test(step_down(index, i, lower))) return false;
  }
  return true;
}

void append_row(const MultiIndex& index, Index inputs, std::vector<Id>& rows) {
  rows.resize(rows.size() + inputs);
  for (const char32_t own : index) rows.end()[input_of(own) - inputs] = level_of(own);
}

std::string as_text(const MultiIndex& index, Index inputs) {
  std::vector<Id> row;
  append_row(index, inputs, row);
  std::string text;
  for (const Id level : row) text.append(text.empty() ? "[" : ", ").append(std::to_string(level));
  return text + "]";
}

struct Member {
  double nodes = 0, share = 0;
  double profit = 0;  // the logarithm of the share for each node
};

void set_profits(std::map<MultiIndex, Member>& members) {
  const auto measured = [&](const MultiIndex& index) {
    const Member& member = members.at(index);
    return std::log((index.empty() ? 0 : member.share / member.nodes) + round_off);
  };
  MultiIndex scratch;
  for (auto& [index, member] : members) {
    if (index.empty()) continue;
    double sum = 0;
    for (std::size_t i = 0; i < index.size(); ++i) sum += measured(step_down(index, i, scratch));
    member.profit =
        std::max(measured(index), sum / static_cast<double>(index.size()) + std::log(least_decay));
  }
}

// For each input, how the profit has changed on average with one more level of it.
std::vector<double> decay_rates(const std::map<MultiIndex, Member>& members, Index inputs) {
  std::vector<double> rates(inputs), counts(inputs);
  MultiIndex scratch;
  for (const auto& [index, member] : members) {
    for (std::size_t i = 0; i < index.size(); ++i) {
      const Index k = input_of(index[i]);
      const double change = member.profit - members.at(step_down(index, i, scratch)).profit;
      rates[k] += (change - rates[k]) / ++counts[k];
    }
  }
  return rates;
}

struct Candidate {
  MultiIndex index;
  double nodes = 1, promise = 0;
  Index total_level = 0;
  bool chosen = false;
};

// The multi-indices outside the set whose lower neighbours are all inside it, each once. Their promise is the
// mean, over those neighbours, of the profit that one more step of decay would leave.
std::vector<Candidate> frontier(const std::map<MultiIndex, Member>& members, std::span<const Id> starts,
                                std::span<const Id> levels, std::span<const double> next_sizes) {
  std::vector<Candidate> candidates;
  const std::vector<double> rates = decay_rates(members, std::ssize(next_sizes));
  MultiIndex above, scratch;
  const auto consider = [&] {
    double sum = 0;
    const auto add_profit = [&](const MultiIndex& lower) {
      const auto found = members.find(lower);
      if (found != members.end()) sum += found->second.profit;
      return found != members.end();
    };
    if (!all_below(above, scratch, add_profit) || members.contains(above)) return;
    for (const char32_t own : above) sum += std::min(rates[input_of(own)], 0.0);
    Candidate candidate{above, 1, sum / static_cast<double>(above.size())};
    for (const char32_t own : above) {
      const auto [first, last] = factors_of(own, starts, levels);
      candidate.nodes *= first < last ? last - first : next_sizes[input_of(own)];
      candidate.total_level += level_of(own);
    }
    if (candidate.nodes > 0) candidates.push_back(std::move(candidate));
  };
  for (const auto& [index, member] : members) {
    above = index;
    if (!index.empty()) ++above.back(), consider();
    above = index + U'\0';
    for (Index k = index.empty() ? 0 : input_of(index.back()) + 1; k < std::ssize(next_sizes); ++k) {
      above.back() = entry(k, 1);
      consider();
    }
  }
  return candidates;
}

}  // namespace

OwnedTree listed_tree(std::span<const Id> starts, std::span<const Id> levels, MatrixView<const Id> indices,
                      Index limit) {
  check_levels(starts, levels);
  require(indices.rows > 0 && indices.cols + 1 == std::ssize(starts), "each input needs a level");
  std::vector<MultiIndex> members(indices.rows);
  for (Index i = 0; i < indices.rows; ++i) {
    for (Index k = 0; k < indices.cols; ++k) {
      require(0 <= indices(i, k) && indices(i, k) < level_count, "a level is out of range");
      if (indices(i, k) > 0) members[i] += entry(k, indices(i, k));
    }
  }
  std::ranges::stable_sort(members);  // quick on rows that are mostly in order
  members.erase(std::unique(members.begin(), members.end()), members.end());
  MultiIndex lower;
  for (const MultiIndex& index : members) {
    if (all_below(index, lower, [&](const auto& each) { return std::ranges::binary_search(members, each); }))
      continue;
    throw std::invalid_argument("indices must be downward closed, but they have " +
                                as_text(index, indices.cols) + " and not " + as_text(lower, indices.cols));
  }

  // Each member is followed by those that it begins. Every factor of its last level gets their subtree.
  OwnedTree tree{{0}, {0}};
  const auto grow = [&](const auto& self, std::size_t parent) -> void {
    const std::size_t depth = members[parent].size() + 1;
    for (std::size_t i = parent + 1; i < members.size() && members[i].size() >= depth; ++i) {
      if (members[i].size() > depth) continue;
      for (auto [factor, last] = factors_of(members[i].back(), starts, levels); factor < last; ++factor) {
        require(std::ssize(tree.depths) < limit, "the grid has too many nodes");
        tree.depths.push_back(static_cast<Id>(depth));
        tree.factors.push_back(factor);
        self(self, i);
      }
    }
  };
  grow(grow, 0);
  return tree;
}

std::vector<Id> refined_indices(const Tree& tree, std::span<const Id> levels, std::span<const double> shares,
                                std::span<const double> next_sizes, double runs) {
  const Links links(tree);
  check_levels(tree.starts, levels);
  require(std::ssize(shares) == tree.size() && std::ssize(next_sizes) == tree.inputs() &&
              std::ranges::all_of(shares, [](double share) { return share >= 0; }),
          "each node needs a share, and each input a size");
  std::map<MultiIndex, Member> members;
  MultiIndex path;
  for (Index i = 0; i < tree.size(); ++i) {
    path.resize(tree.depths[i]);
    if (i > 0) path.back() = entry(links.input_of(tree.factors[i]), levels[tree.factors[i]]);
    Member& member = members.try_emplace(members.end(), path)->second;
    member.nodes += 1, member.share += shares[i];
  }
  set_profits(members);
  std::vector<Id> rows;
  for (const auto& [index, member] : members) append_row(index, tree.inputs(), rows);

  std::vector<Candidate> candidates = frontier(members, tree.starts, levels, next_sizes);
  std::vector<Candidate*> promising;
  promising.reserve(candidates.size());
  for (Candidate& candidate : candidates) promising.push_back(&candidate);
  std::ranges::stable_sort(promising, std::greater{}, &Candidate::promise);
  std::vector<Candidate*> lowest = promising;
  std::ranges::stable_sort(lowest, {}, &Candidate::total_level);
  double spent = 0;
  const auto take = [&](const std::vector<Candidate*>& queue, double allowed) {
    for (Candidate* candidate : queue) {
      if (spent >= allowed || candidate->chosen || spent + candidate->nodes > runs) continue;
      candidate->chosen = true, spent += candidate->nodes;
      append_row(candidate->index, tree.inputs(), rows);
    }
  };
  take(lowest, std::ceil(exploring_share * runs));
  take(promising, runs);
  return rows;
}

}  // namespace varilens::sparse_grid
