// Which instructions of a block need which, by the bytes that they reach and whatever syncs it has.
#pragma once

#include "timing/block_log.h"

namespace jumar {

struct Need {
  int32_t node;
  bool is_flow;  // it wrote what is read. Otherwise it used the bytes that are overwritten
};

class Dependences {
 public:
  explicit Dependences(const BlockLog& log);

  // For each lane, the latest need of each sort.
  BlockLog::Range<Need> of(size_t node) const {
    return {needs_.data() + firsts_[node], needs_.data() + firsts_[node + 1]};
  }

 private:
  std::vector<Need> needs_;
  std::vector<uint32_t> firsts_{0};
};

}  // namespace jumar
