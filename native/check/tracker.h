// Follows unwritten data through one block's instructions.
//
// An instruction that reads only written bytes makes what it writes written. One that is about to read a
// marked byte is stopped, and its twin runs in its place. The twin repeats what the instruction had done by
// then.
#pragma once

#include <memory>

#include "check/earlier_loads.h"
#include "check/origins.h"

namespace jumar {

class Tracker {
 public:
  struct OnChip {
    Shadow shadow;
    EarlierLoads loads;
  };

  void start(Findings& findings, LaunchEffects& effects);
  Origins& origins() { return origins_; }
  OnChip& on_chip(int memory, const Bounds& bounds) {
    return memories_[memory] ? *memories_[memory] : open(memory, bounds);
  }

  void begin_instruction(int32_t site, bool has_twin) {
    site_ = site;
    has_twin_ = has_twin;
    effects_ = 0;
  }
  // Counts a declaration, report or hook. False if the twin only repeats it.
  bool is_new() { return ++effects_ > repeated_ || !in_twin(); }
  // Before one that the twin will not repeat.
  void skip_count() { --effects_; }
  void repeat_all() { repeated_ = INT64_MAX; }
  bool repeats() const { return effects_ < repeated_; }
  bool wants_twin() const { return state_ == State::Stopped && has_twin_; }
  bool has_met_marks() const { return state_ != State::Plain; }
  bool in_twin() const { return state_ == State::Twin; }
  // False if there is no need for one after all.
  bool begin_twin();
  void end_instruction(std::vector<Stage>& stages);

  // Whether it has anything to do for this region of global memory.
  bool follows(const Touch& touch) const { return state_ != State::Plain || origins_.follows(touch); }
  // A part of a region that lies inside its memory, which is null for global memory.
  void add(const Touch& touch, OnChip* memory);
  // Counts a declaration on chip and adds its region, for a function that is no twin.
  void add_plain(const Touch& touch, OnChip& memory) {
    ++effects_;
    if (note(touch, memory)) meet_marks(touch, memory);
  }
  // A twin's copy of a region gets its marks.
  void stage(const Touch& touch, OnChip* memory, Stage& stage);
  void add_empty_load(OnChip& memory, int64_t start) {
    memory.loads.load(Span::dense(start, 0), EarlierLoads::kFromGlobalMemory, next_load(true), memory.shadow);
  }
  int32_t buffer = 0;    // that the latest region of global memory lay in
  int64_t distance = 0;  // for jumar_marks_distance

  // A vector function says what it has touched only when it has ended. So it must be undone for its twin:
  // `keep` saves bytes that it may write, and `require` names bytes that must be as they were.
  void keep(OnChip& memory, const Span& span);
  void require(const Span& span) { required_.push_back(span); }
  Tag add_junk(const Touch& read);
  void add_store(OnChip& memory, const Span& span) { writes_.emplace_back(&memory, span, kSettled); }

  // Reports the marked bytes of a read or update that gives a scalar. True if there are any.
  bool check_scalar(const Touch& touch, const Shadow& shadow, Use use);

 private:
  enum class State : uint8_t { Plain, Stopped, Twin };
  static constexpr int64_t kSettled = -1;  // in place of flags: `loads` has been told
  struct Bytes {
    Bytes(OnChip* of, const Span& part, int64_t with) : memory(of), span(part), flags(with) {}

    OnChip* memory;
    Span span;
    int64_t flags;
  };
  struct Staged {
    Touch touch;
    OnChip* memory;
  };

  [[gnu::noinline]] OnChip& open(int memory, const Bounds& bounds);
  // True if it reads marked bytes.
  bool note(const Touch& touch, OnChip& memory) {
    if (touch.writes()) writes_.emplace_back(&memory, touch.span, touch.flags);
    if (touch.access == Access::Write) return false;
    reads_.emplace_back(&memory, touch.span, touch.flags);
    return !memory.shadow.is_clean(touch.span);
  }
  [[gnu::noinline]] void meet_marks(const Touch& read, OnChip& memory);
  void spell_out(OnChip& memory, const Span& span);
  void stamp(const Touch& read, OnChip& memory);
  void remove_stamps();
  bool is_vector_function() const { return !kept_.empty(); }
  bool can_undo() const;
  void spoil_stores();
  void unstage(const Staged& staged, Stage& stage);
  Descent next_load(bool is_narrow);
  void settle_loads(const Bytes& write);

  Origins origins_;
  std::array<std::unique_ptr<OnChip>, kMemories> memories_;
  int64_t load_count_ = 0;

  // Of the running instruction.
  State state_ = State::Plain;
  bool has_twin_ = false;
  int32_t site_ = 0;
  int64_t effects_ = 0, repeated_ = 0;
  std::vector<Bytes> reads_, writes_, spelled_out_, kept_;
  std::vector<Bytes> stamps_;  // their flags are the origins that they gave
  std::vector<Touch> global_writes_;
  Tag junk_ = 0;
  std::vector<std::pair<Touch, OnChip*>> marked_reads_;  // of a vector function
  std::vector<Staged> staged_;
  std::vector<Span> required_;
  std::vector<uint8_t> saved_;
};

}  // namespace jumar
