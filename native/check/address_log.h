// Code that confines its own UB accesses logs them, and this turns the log into regions and reports.
// src/jumar/ops/vf/log.py writes these records.
#pragma once

#include <array>
#include <cstdint>

#include "abi/instructions.h"

namespace jumar::trace {

constexpr int32_t kCapacity = 131072;  // words of the log

enum class Kind : int32_t { Load, Store, Barrier };

// What a barrier orders.
enum Order : uint32_t { kStoreLoad = 1, kLoadStore = 2, kStoreStore = 4 };

enum class Fault : int32_t {
  StoreLoad,
  StoreLoadWrongBarrier,
  StoreLoadInPart,
  StoreStore,
  StoreStoreWrongBarrier,
  LoadStore,
  LoadStoreInPart,
  Misaligned,
  OutsideTile,
  Count,
};

// One access or barrier in the program's text.
struct Point {
  int32_t site;  // counted from the instruction's
  Kind kind;
  int32_t element;     // bytes of one element of its tile
  int32_t alignment;   // bytes
  int32_t tile;        // index into the log's tiles, or -1 for whichever holds the address
  uint32_t registers;  // a bit set: accesses that share a register are ordered
  int32_t piece;       // 0 if it logs one run. Otherwise it logs a list of addresses, of this many bytes each
};

// The store cannot start before the load has ended, because it needs the loaded value.
struct Dependency {
  int32_t store, load;
};

// How many bytes from its end the loads and the stores that may be of a tile can reach. -1 if there are none.
struct Margins {
  int32_t load, store;
};

// Its points follow it, then its dependencies, and then each tile's margins.
struct Plan {
  int32_t words;  // of all four
  int32_t memory_size;
  int32_t checks;  // 0: look only for accesses outside the memory
  int32_t tile_count, point_count, dependency_count;
  std::array<int32_t, static_cast<int>(Fault::Count)> diagnostics;

  const Point* points() const { return reinterpret_cast<const Point*>(this + 1); }
  const Dependency* dependencies() const {
    return reinterpret_cast<const Dependency*>(points() + point_count);
  }
  const Margins* margins() const {
    return reinterpret_cast<const Margins*>(dependencies() + dependency_count);
  }
};

// In bytes.
struct Tile {
  int32_t start, end;
  int32_t pitch, valid;  // of a row
};

// The log starts with the tiles. Each entry after those is a word `point * kPointFactor + n`, followed by the
// address of a run of n bytes, by a list of n addresses, or, for a barrier whose orders are n, by nothing.
constexpr int32_t kPointFactor = 65536;
constexpr int32_t kSkipped = INT32_MIN;  // in a list: a lane that is masked off

extern "C" {

// This thread's log, for a new call.
int32_t* jumar_log_start();

// Called with checks on, before the first access, when the log holds the tiles.
// `has_junk`: it may call jumar_marks_junk.
void jumar_log_begin(Core* core, const Plan* plan, const Tile* tiles, int64_t has_junk);

// Declares and reports what the log holds before `end`. Unless `is_last`, the same call will log more.
void jumar_log_review(Core* core, int64_t site, const Plan* plan, const int32_t* end, int64_t is_last);
}

}  // namespace jumar::trace
