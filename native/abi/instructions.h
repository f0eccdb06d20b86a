// What generated code and the machine agree on. src/jumar/ir/records.py holds the same numbers.
#pragma once

#include <cstdint>

namespace jumar {

enum class Pipe : int64_t { S, V, MTE1, MTE2, MTE3, M, FIX, ALL };

enum class Space : int64_t { GM, UB, L1, L0A, L0B, L0C, Bias, Scaling, ScaleLeft, ScaleRight, SSBUF };

enum class Opcode : int64_t {
  Data,        // runs `function`; peer: the number of its twin, or 0 for none
  SetFlag,     // pipe: the setter; peer: the waiting pipe; id
  WaitFlag,    // pipe: the waiter; peer: the setting pipe; id
  Lock,        // id
  Unlock,      // id
  Barrier,     // pipe, which may be ALL
  SetEvent,    // cross-core; peer: the CrossCoreSyncMode; id
  WaitEvent,   // likewise
  SyncAll,     // peer: the SyncCoreType; id: how many cores take part, or 0 for all
  CacheFlush,  // dcci on S; id: 0 for the line at host address operands[0], 1 for the whole cache
  Trap,        // ends the launch
  Settle,      // for breakpoints: the program pauses while its queues can move. It orders nothing
};

enum class UnitFlag : int64_t { None, FillPartial, FillFinal, DrainPartial, DrainFinal };

struct Core;

// Returns the instruction's estimated cycles, apart from the time that global memory takes.
using InstructionFunction = int64_t (*)(Core* core, const int64_t* operands, int64_t site);

// Built on the scalar program's stack, with `operand_count` words after it. The machine copies it.
struct Instruction {
  Opcode opcode;
  Pipe pipe;
  int64_t site;
  int64_t id;
  int64_t peer;
  int64_t locks;  // bit n: mutex n is locked before the instruction and unlocked after it, on its pipe
  InstructionFunction function;
  UnitFlag unit_flag;
  // The L0C bytes whose unit flags are meant. Not initialised when unit_flag is None.
  int64_t unit_offset, unit_run, unit_count, unit_stride;
  int64_t operand_count;
};

enum class Access : int64_t { Read, Write, Update, Atomic };

enum RegionFlag : int64_t {
  kScalar = 1,            // made by the scalar unit, so through its cache when the space is GM
  kOrdered = 2,           // the hardware orders it after the earlier accesses of its own pipe
  kScratch = 4,           // a write that its own instruction reads back
  kUnpromised = 8,        // only a warning if the mutexes of its own instruction are all that order it
  kSpeculative = 16,      // a read whose bytes may all be dropped: a race on it is only a warning
  kUniform = 32,          // a write of one element value throughout
  kKept = 64,             // a write declared afterwards, whose value is in memory and kept for comparing
  kPublished = 128,       // a fence and an atomic follow it, which order it before another core's...
  kAcquired = 256,        // ...access that follows an atomic
  kLoad = 512,            // a load's write to its tile...
  kNarrow = 1024,         // ...which leaves out a part of the tile
  kHull = 2048,           // it has gaps, and LaunchEffects has been told the exact bytes
  kLeftOver = 4096,       // set by the machine: the marked bytes that it was the first to read were all stale
  kAfterwards = 1 << 16,  // set by the machine: it was declared through jumar_touched
  kReplaces = 1 << 17,    // an atomic whose new value does not depend on the old
  kRelayed = 1 << 18,     // a read of what its own instruction wrote through another tile: only for Overlays
};

// More flags, which no check sees. They let the machine make copies between matrices itself, now or later,
// and are only for regions that are `count[0]` strips: the nth piece of each line of a matrix, one after the
// other.
enum CopyFlag : int64_t {
  // The region is `count[0]` whole lines instead.
  kByLines = 1 << 20,
  // A read, and then a write that is to get just those pieces. In global memory, that must be of lines too.
  kCopy = 1 << 21,
  // With kCopy: the write gets the transpose. With kAnywhere: the read can take the transpose.
  kTransposed = 1 << 22,
  // A read that afterwards steps by stride[0] from strip to strip, and by stride[1] from line to line. A
  // read of whole lines only gets a new stride[0].
  // A write of whole lines with kFills gets one too. Its bytes must follow from the instruction's operands
  // and from reads that have all got kDeferred, since the machine may call the function again for them later.
  kAnywhere = 1 << 23,
  // Set by the machine: it sees to the write itself, but with kAnywhere the function writes the first piece.
  // Or the read has got the source of a copy...
  kDeferred = 1 << 24,
  // ...which is the transpose.
  kFoundTransposed = 1 << 25,
  // A write on chip that sets all its bytes, as its instruction's last region. It replaces a deferred copy.
  kFills = 1 << 26,
  // Set by the machine: the write should bypass the host's caches, and its lines are aligned for that.
  kStreams = 1 << 27,
};

constexpr int64_t kPieceBytes = 32, kStreamAlignment = 16;
constexpr int kRegionRank = 3;

// The bytes start + i*stride[0] + j*stride[1] + k*stride[2] + [0, run), for i < count[0] and so on.
// A run or count of zero or less makes it empty. Every field may hold any value.
struct Region {
  Space space;
  // GM: the launch's buffer, or -1 for whichever holds `start`.
  // UB: -1 for this core's, or 0 or 1 for that vector core of the block. Other spaces are the block's.
  int64_t owner;
  Access access;
  int64_t flags;
  int64_t site;
  int64_t operand;  // index into the site's operands
  int64_t element;  // bytes
  int64_t start;    // GM: a host address. On chip: an offset
  int64_t run;
  int64_t count[kRegionRank];
  int64_t stride[kRegionRank];
};

// Each core has a frame of 8-byte slots: a copy of its program's image, with these slots filled in.
// A program that runs out of fuel may leave its loop's site plus one in kFuel, to say where it is.
enum FrameSlot : int64_t { kResumePoint, kFuel, kBlock, kSubblock, kBlockCount, kFirstArgument };

enum class Pause : int32_t {
  Finished,
  Stalled,    // jumar_issue asked for it
  OutOfFuel,  // many loop passes went by: the core may be polling memory, so let others run
};

using ScalarProgram = Pause (*)(Core* core, int64_t* frame);

// Readable and writable bytes after the end of every on-chip memory, poisoned like it.
constexpr int64_t kGuardBytes = 4096;

constexpr int kTrailWords = 6;

constexpr int64_t kChunkBytes = 256, kUpcomingChunks = 1024;

// A ring of host addresses, which need not be valid. Code that prefetches a chunk counts it as taken.
struct Upcoming {
  int64_t taken, listed;
  int64_t chunks[kUpcomingChunks];
};

constexpr int kPackingWords = 7;

// A product's operand in the form that its inner loop reads.
struct Packing {
  int64_t key[kPackingWords];  // the source's address, and whatever else decides the packed bytes
  int64_t side;                // 0 or 1
  int64_t size;                // a multiple of 64
  int64_t is_packed;           // set by the machine
};

extern "C" {

// Queues the instruction. Nonzero: the program must return Pause::Stalled, and goes on after this call
// when it is resumed. It is not resumed before an instruction on S, or a barrier on ALL, has retired.
int32_t jumar_issue(Core* core, const Instruction* instruction);

// Declares a region of the running instruction and returns where its `start` is in host memory.
// This is how accesses are confined. If a byte lies outside its buffer or on-chip memory, the machine
// records that and hands out a staged copy: outside bytes read as poison, and inside bytes are written
// back when the instruction ends. A staged GM region gets dense strides, stored into `region`; on-chip
// strides stay. Null: too large to stage, and the function returns at once. Never null for an empty region.
// Also null if the region holds unwritten data: the function's twin then starts afresh, so whatever the
// function has written by then must be safe to write again.
// An Atomic region is the instruction's alone until it ends, so plain loads and stores do.
uint8_t* jumar_access(Core* core, Region* region);

// For code that confines each access itself: the start of this core's on-chip memory...
uint8_t* jumar_memory(Core* core, Space space);
// ...a GM buffer's first and one-past-last host address, in bounds[0] and bounds[1]...
void jumar_buffer_bounds(Core* core, int64_t buffer, int64_t* bounds);
// ...and what it touched, declared afterwards. The region's site may differ from the instruction's.
void jumar_touched(Core* core, const Region* region);

// Counts one occurrence of a diagnostic. The first values per site and diagnostic are kept.
void jumar_report(Core* core, int64_t site, int64_t diagnostic, const int64_t* values, int64_t count);

// Runs a Python hook (printf, dumps, breakpoints) now, one at a time. It may change the values.
void jumar_hook(Core* core, int64_t site, int64_t hook, int64_t* values, int64_t count);

// For an operand that was read with kDeferred. Gives bytes that hold it packed, or that the function must now
// pack it into, or else null.
uint8_t* jumar_packed(Core* core, Packing* packing);

// The global memory that the block will probably touch next.
Upcoming* jumar_upcoming(Core* core);

// The core's estimated clock, which grows with every instruction.
int64_t jumar_cycles(Core* core);

// For the timeline: pairs of a vector function's stretch and its passes in the running instruction.
void jumar_passes(Core* core, const int64_t* words, int64_t count);

// How many of the core's instructions are issued and have not retired.
int64_t jumar_backlog(Core* core);

// Words of this host thread's, in which a kernel that is built for --why finds where to record its steps.
// They are zero at other times.
int64_t* jumar_trail();

// For tests that audit ops: `observer`, unless null, sees every region as it is declared.
void jumar_observe(void (*observer)(Core* core, const Region* region));

// Nonzero once the launch is being ended. Instruction functions poll it in loops that have no bound.
int32_t jumar_stopping(Core* core);
}

}  // namespace jumar
