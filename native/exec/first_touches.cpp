#include "exec/first_touches.h"

namespace jumar {
namespace {

constexpr int kLeastShift = 5;
constexpr int64_t kMostGrains = 1 << 19;  // of one storage, since every launch clears their bits
constexpr size_t kMostNotes = 256;

// The history needs nothing of such a touch but a copy, which it can get at any time.
bool is_plain(const Touch& touch) {
  return touch.access != Access::Atomic && (touch.flags & (kScalar | kUniform | kKept | kAfterwards)) == 0;
}

}  // namespace

FirstTouches::FirstTouches(const Plan& plan, int64_t threads, GlobalHistory& history,
                           const Handovers& handovers, Claims& claims)
    : history_(history),
      claims_(claims),
      state_(threads > 1 && plan.checks != 0 && !handovers.are_used() ? State::Open : State::Over),
      notes_(threads),
      grains_of_(state_ == State::Open ? plan.buffer_count : 0) {
  for (int32_t buffer = 0; buffer < static_cast<int32_t>(grains_of_.size()); ++buffer) {
    if (!history.watches(buffer)) continue;
    const Span whole = history.storage_around(buffer);
    if (storages_.count(whole.start) == 0) {
      int shift = kLeastShift;
      while (whole.run >> shift > kMostGrains) ++shift;
      storages_.emplace(whole.start,
                        Grains{whole.start, shift, ByteSet(Span::dense(0, (whole.run >> shift) + 1))});
    }
    grains_of_[buffer] = &storages_.at(whole.start);
  }
}

bool FirstTouches::Grains::add(const Span& span) {
  bool is_new = true;
  for_each_run(span, [&](int64_t at) {
    const int64_t first = (at - start) >> shift, last = (at + span.run - 1 - start) >> shift;
    is_new = is_new && touched.add_run(first, last - first + 1);
  });
  return is_new;
}

bool FirstTouches::try_to_add(Notes& notes, Core& core, const Touch& touch) {
  if (!std::exchange(notes.is_held_, true)) {
    notes.mutex_.lock();
    notes.running_ = notes.touches_.size();
  }
  const bool is_first = state_ == State::Open && is_plain(touch) && grains_of_[touch.owner]->add(touch.span);
  if (is_first) {
    notes.touches_.push_back(touch);
  } else {
    end(notes, core);
  }
  return is_first;
}

void FirstTouches::end(Notes& notes, Core& core) {
  if (notes.is_held_) {
    // Nobody can have claimed these bytes, since everybody waits for the notes first.
    for (size_t index = notes.running_; index < notes.touches_.size(); ++index) {
      if (notes.touches_[index].writes()) claims_.take(core, notes.touches_[index].span);
    }
    release(notes);
  }
  State seen = state_;
  if (seen == State::Over) return;
  if (seen == State::Open) state_.compare_exchange_strong(seen, State::Ending);
  for (Notes& each : notes_) hand_in(each);
  state_ = State::Over;
}

void FirstTouches::release(Notes& notes) {
  if (notes.touches_.size() >= kMostNotes) history_.add_first(notes.touches_);
  notes.is_held_ = false;
  notes.mutex_.unlock();
}

void FirstTouches::hand_in(Notes& notes) {
  const std::scoped_lock lock(notes.mutex_);
  if (!notes.touches_.empty()) history_.add_first(notes.touches_);
}

}  // namespace jumar
