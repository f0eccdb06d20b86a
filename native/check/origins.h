// Where one block's marked data stems from, and how its marks pass to and from global memory.
#pragma once

#include "check/shadow.h"
#include "device/launch_effects.h"

namespace jumar {

class Origins {
 public:
  void start(Findings& findings, LaunchEffects& effects);

  // The number for data of that kind that this access is the first to read.
  Tag number(Touch read, Tag kind, uint32_t inherited = 0);
  // Reports a use, of marked data with that tag. `address` is its first byte, if it lies in memory.
  void report(Use use, const Touch& touch, Tag tag, int64_t address = 0, int64_t elements = 1);

  // Of a region in global memory.
  bool follows(const Touch& touch) const {
    const GlobalMarks* marks = effects_->marks(touch.owner);
    return marks != nullptr && (touch.access == Access::Atomic || !marks->is_clean());
  }
  bool is_clean(const Touch& touch) const;
  void check_scalar(const Touch& read);
  // After an access that has stored only written data.
  void write(const Touch& store);
  // A copy of `size` bytes at `address` gets their marks, and hands them back.
  void fetch(const Touch& read, int64_t address, int64_t size, const Planes& copy);
  void put(const Touch& store, int64_t address, int64_t size, const Planes& copy);

 private:
  struct Origin {
    MarkSource source;
    bool is_reported = false;  // so that what follows from it is not reported again
  };

  Origin origin_of_tag(Tag tag) const;
  Mark mark_for(const Touch& store, Tag tag);
  ByteSet& summed(int32_t buffer);

  Findings* findings_ = nullptr;
  LaunchEffects* effects_ = nullptr;
  std::vector<Origin> origins_;   // from number 1 on
  std::vector<ByteSet*> summed_;  // by buffer, once they have been asked for
  // The latest mark that `mark_for` made, since a store has many runs.
  struct {
    int32_t site = -1, owner = 0;
    Tag tag = 0;
    Mark mark = 0;
  } latest_;
};

}  // namespace jumar
