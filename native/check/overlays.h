// Declared tiles that share bytes. Reading one after another has overwritten what was written through it is
// reported, unless the two have shown that they are views of each other: one lies within the other, and one
// read what the other wrote. A tile inside a larger one that is only ever written is such a view too.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "abi/outcome.h"

namespace jumar {

// One block's.
class Overlays {
  using Bits =
      std::vector<uint64_t>;  // one for each 32 bytes of a memory, from the word that a tile starts in

 public:
  // Where a touch lies. It holds for the rest of the launch.
  struct Spot {
    const SharingTile* tile = nullptr;  // null if its tile shares no bytes
    const Bits* bits = nullptr;         // null if they are not kept
  };

  // `inherits`: it last served a block of the same launch.
  void start(const Plan& plan, Findings& findings, bool inherits);
  Spot keep_spot(const Touch& touch);
  void add(const Touch& touch, int memory) { add(touch, memory, {tile_of(touch), nullptr}); }
  void add(const Touch& touch, int memory, Spot spot) {
    if (spot.tile != nullptr) add_use({touch, memory, spot.tile, spot.bits});
  }
  void end_instruction();

 private:
  struct Loss {
    Touch write;  // the latest of that tile to overwrite anything
    Bits bits;
  };
  struct Overlay {
    Touch write, read;
    int64_t reader;
  };
  struct Tile {
    int64_t number = 0, first_word = 0, start = 0, end = 0;
    Bits own;                        // it wrote them last
    std::map<int64_t, Loss> losses;  // by the tile that overwrote them
    bool is_read = false;            // since it was last written
    bool was_ever_read = false;
    std::optional<Overlay> held_back{};  // until it is

    bool lies_within(const Tile& other) const { return start >= other.start && end <= other.end; }
  };
  struct Use {
    Touch touch;
    int memory;
    const SharingTile* tile;
    const Bits* bits;
  };

  const SharingTile* tile_of(const Touch& touch) const;
  void add_use(const Use& use);
  Tile& enter(const Use& use);
  bool any_touched(const Tile& tile, const Bits& bits) const;
  void read(const Use& use);
  void write(const Use& use);
  void check_not_ahead(const Use& result);

  const Plan* plan_ = nullptr;
  Findings* findings_ = nullptr;
  std::array<std::map<int64_t, Tile>, kMemories> memories_;
  std::list<Bits> kept_bits_;
  std::set<std::pair<int64_t, int64_t>> views_;
  // Of the running instruction, which reads first whatever order it declares in.
  std::vector<Use> reads_, writes_;
  const Bits* touched_ = nullptr;  // by the access in hand
  Bits spare_bits_;
  int64_t first_touched_word_ = 0;
};

}  // namespace jumar
