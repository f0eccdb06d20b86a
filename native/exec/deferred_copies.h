// Copies into one on-chip memory that have been declared, but not made.
//
// Their source is global memory that the launch cannot change, so they can be made at any later time. Mostly
// that time never comes: an op reads the source in the tile's place, and the next copy replaces the tile.
// The results of such ops wait here likewise, for a store.
#pragma once

#include <optional>
#include <vector>

#include "exec/deferred_op.h"

namespace jumar {

// A matrix whose lines are cut into pieces. A strip is one piece of every line.
struct Pieces {
  int64_t start = 0;
  int64_t lines = 0, strips = 0;
  int64_t line_step = 0, strip_step = 0;

  // Nothing unless the region is whole pieces.
  static std::optional<Pieces> of(const Region& region);
  bool has_whole_lines() const { return strip_step == kPieceBytes; }
  int64_t at(int64_t line, int64_t strip) const { return start + line * line_step + strip * strip_step; }
};

// Where the elements of a matrix on chip are to be found. Its addresses are the host's.
struct Origin {
  Pieces pieces;
  int64_t element = 0;  // bytes
  bool is_transposed = false;
};

class DeferredCopies {
 public:
  bool empty() const { return copies_.empty() && ops_.empty(); }
  void start_block(bool is_first_of_launch);

  // Nothing else may be deferred in the span. `memory` is the host address of the memory's first byte.
  void add(const Span& span, const Pieces& target, const Origin& origin, uint8_t* memory);
  // Likewise. False if too many wait, or if the site's results are mostly needed on chip.
  bool add(Core& core, const FoundSources& sources, const Region& result, const Span& span);
  // Null unless the region is just the result of one op.
  const DeferredOp* op_for(const Region& read) const;
  // Nothing unless one copy has all of the part.
  std::optional<Origin> find(const Pieces& part, int64_t element) const;
  // Forgets the copies and ops that the span covers.
  void drop(const Span& span);
  // Makes those that meet the span.
  void make(const Span& span, uint8_t* memory);

 private:
  struct Copy {
    Span span;
    Pieces target;
    Origin origin;
  };

  int& regrets_of(int32_t site) { return regrets_[site % regrets_.size()]; }

  std::vector<Copy> copies_;
  std::vector<DeferredOp> ops_;
  std::array<int, 64> regrets_{};  // by site: up for a result that had to be made, down for one that did not
};

}  // namespace jumar
