// How far the pipes of each block are known to have come: the part of a vector clock that crosses blocks.
// It is a tree whose nodes never change, so copies are free, and a join skips whatever two trees share.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>

namespace jumar {

constexpr int kLanes = 32;
using Lanes = std::array<int32_t, kLanes>;

inline void raise_each(Lanes& lanes, const Lanes& others) {
  using Four = int32_t __attribute__((vector_size(16)));
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; lane += 4) {
    Four ours, theirs;
    std::memcpy(&ours, &lanes[lane], sizeof(Four));
    std::memcpy(&theirs, &others[lane], sizeof(Four));
    ours = ours > theirs ? ours : theirs;
    std::memcpy(&lanes[lane], &ours, sizeof(Four));
  }
}

class Progress {
 public:
  // All zero for a block that nothing is known of.
  const Lanes& of(int32_t block) const;
  void raise(int32_t block, const Lanes& lanes);
  void join(const Progress& other) {
    if (other.root_ && other.root_ != root_) root_ = joined(root_, other.root_);
  }

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;

  static Tree raised(const Tree& tree, int32_t path, const Lanes& lanes);
  static Tree joined(const Tree& first, const Tree& second);

  Tree root_;
};

}  // namespace jumar
