#include "check/progress.h"

namespace jumar {
namespace {

constexpr int kBranches = 4;
constexpr Lanes kNoProgress{};

}  // namespace

// The root is block 0. The way to block n goes down branch (n - 1) % 4, and on as to block (n - 1) / 4.
struct Progress::Node {
  Lanes lanes{};
  std::array<Tree, kBranches> branches;

  bool operator==(const Node& other) const { return lanes == other.lanes && branches == other.branches; }
};

const Lanes& Progress::of(int32_t block) const {
  const Node* node = root_.get();
  for (int32_t path = block; path > 0 && node != nullptr; path = (path - 1) / kBranches)
    node = node->branches[(path - 1) % kBranches].get();
  return node != nullptr ? node->lanes : kNoProgress;
}

void Progress::raise(int32_t block, const Lanes& lanes) {
  Lanes higher = of(block);
  raise_each(higher, lanes);
  if (higher != of(block)) root_ = raised(root_, block, higher);
}

Progress::Tree Progress::raised(const Tree& tree, int32_t path, const Lanes& lanes) {
  const auto node = tree ? std::make_shared<Node>(*tree) : std::make_shared<Node>();
  if (path == 0) {
    node->lanes = lanes;
  } else {
    Tree& branch = node->branches[(path - 1) % kBranches];
    branch = raised(branch, (path - 1) / kBranches, lanes);
  }
  return node;
}

// Where it can, the result is one of the two, so that clocks that know the same come to share their trees.
Progress::Tree Progress::joined(const Tree& first, const Tree& second) {
  if (!first || !second || first == second) return first ? first : second;
  Node both{first->lanes, {}};
  raise_each(both.lanes, second->lanes);
  for (int branch = 0; branch < kBranches; ++branch)
    both.branches[branch] = joined(first->branches[branch], second->branches[branch]);
  const bool is_first = both == *first, is_second = both == *second;
  if (is_first && is_second) return std::min(first, second);
  if (is_first || is_second) return is_first ? first : second;
  return std::make_shared<const Node>(std::move(both));
}

}  // namespace jumar
