// What a launch asks for, as src/jumar/machine/binding.py packs it: every field is one 8-byte word.
#pragma once

#include "abi/instructions.h"

namespace jumar {

constexpr int kSpaces = static_cast<int>(Space::SSBUF) + 1;
constexpr int kMemories = kSpaces + 1;  // of a block: the second vector core's UB comes last

class GlobalMarks;

struct Buffer {
  int64_t address, size, written;
  GlobalMarks* marks;  // null: all written, and what is stored there is not followed
};

struct Program {
  ScalarProgram entry;  // null if the kernel has no such core
  const int64_t* frame;
  int64_t slots;
};

// A call into Python: a hook, or with a site of -1 a chance to show progress and to notice Ctrl-C.
constexpr int64_t kTwinCall = -2;  // as the site: it asks for the address of the twin that `hook` numbers
struct Call {
  int64_t site, hook, block, core;
  int64_t* values;
  int64_t count;  // of values, or of finished blocks
};

struct Timing {
  int64_t max_events;  // negative: no trace
  int64_t memory_latency, sync_latency, issue_cycles;
  int64_t cache_size, cache_line;
  double core_bandwidth, chip_bandwidth, cache_bandwidth;
};

template <typename Item>
struct List {
  const Item* items;
  int64_t count;
};

// The part that a site can play in handing data from block to block.
enum class Handover : int64_t { None, Listens, Polls, PollsCache, Signals, Awaits };
struct HandoverSite {
  int64_t site;
  Handover role;
};

// A tile that an operand may be, and that shares bytes with another. They are sorted.
struct SharingTile {
  int64_t site, operand, start, end;
  int64_t number;  // -1: the operand may be any tile
};

// Followed by the argument words and then the buffers.
struct Plan {
  int64_t capacity[kSpaces];
  Program cube, vector;
  int64_t blocks, resident_blocks, threads, checks, defers, habits, shuffled, seed;
  double timeout;                    // seconds; negative: none
  int64_t (*callback)(const Call*);  // nonzero ends the launch
  Timing timing;
  int64_t poison;                     // the byte that unwritten on-chip memory holds
  int64_t check_memory;               // bytes
  List<HandoverSite> handover_sites;  // sorted
  List<SharingTile> sharing_tiles;
  int64_t argument_count, buffer_count;

  const int64_t* arguments() const { return &buffer_count + 1; }
  const Buffer* buffers() const { return reinterpret_cast<const Buffer*>(arguments() + argument_count); }
  bool mixed() const { return cube.entry != nullptr && vector.entry != nullptr; }
  // A block's cores are numbered 0 for the cube core, and 1 and 2 for the vector cores.
  int first_core() const { return cube.entry != nullptr ? 0 : 1; }
  int core_count() const { return mixed() ? 3 : 1; }
};

}  // namespace jumar
