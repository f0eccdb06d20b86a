#include "check/tracker.h"

namespace jumar {
namespace {

// Calls visit(tag) for the span's marked tags, and a few beside them.
template <typename Visit>
void for_each_tag(const Shadow& shadow, const Span& span, Visit visit) {
  constexpr uint64_t kKinds = UINT64_MAX / UINT8_MAX * kTainted;
  for_each_run(span, [&](int64_t start) {
    Tag *tags = shadow.planes().tags() + start, *const end = tags + span.run;
    for (uint64_t word = 0; tags < end; tags += sizeof word) {
      std::memcpy(&word, tags, sizeof word);  // the guard follows the last
      if ((word & kKinds) != 0) std::for_each(tags, std::min(tags + sizeof word, end), visit);
    }
  });
}

bool is_unread(Tag tag) { return tag >= kStale && (tag & kOriginMask) == 0; }

void copy_marks(const Planes& to, const Planes& from, int64_t size) {
  std::memcpy(to.tags(), from.tags(), size);
  std::memcpy(to.bits(), from.bits(), size);
}

}  // namespace

void Tracker::start(Findings& findings, LaunchEffects& effects) {
  origins_.start(findings, effects);
  buffer = 0;
  for (const std::unique_ptr<OnChip>& memory : memories_) {
    if (!memory) continue;
    memory->shadow.clear();
    memory->loads.clear();
  }
}

Tracker::OnChip& Tracker::open(int memory, const Bounds& bounds) {
  const bool is_ub = memory == static_cast<int>(Space::UB) || memory == kSpaces;
  memories_[memory] = std::make_unique<OnChip>(OnChip{Shadow(bounds), EarlierLoads(is_ub)});
  return *memories_[memory];
}

void Tracker::add(const Touch& touch, OnChip* memory) {
  if (memory == nullptr) {
    if (in_twin()) return;
    if (touch.writes()) return global_writes_.push_back(touch);
    if (touch.has(kScalar)) return origins_.check_scalar(touch);
    if (!origins_.is_clean(touch)) state_ = State::Stopped;
    return;
  }
  const bool reads_marks = note(touch, *memory);
  if (in_twin()) {
    spell_out(*memory, touch.span);
    if (reads_marks) stamp(touch, *memory);
  } else if (reads_marks) {
    meet_marks(touch, *memory);
  }
}

void Tracker::meet_marks(const Touch& read, OnChip& memory) {
  if (read.has(kScalar)) {
    check_scalar(read, memory.shadow, Use::Scalar);
    return;
  }
  state_ = State::Stopped;
  if (is_vector_function()) marked_reads_.emplace_back(read, &memory);
}

bool Tracker::check_scalar(const Touch& touch, const Shadow& shadow, Use use) {
  Tag worst = kWritten;
  int64_t first = touch.span.end, bytes = 0;
  for_each_run(touch.span, [&](int64_t start) {
    for (int64_t at = start; at < start + touch.span.run; ++at) {
      if (shadow.tag_at(at) < kStale) continue;
      worst = std::max(worst, shadow.tag_at(at));
      first = std::min(first, at);
      ++bytes;
    }
  });
  if (bytes > 0) origins_.report(use, touch, worst, first, (bytes + touch.element - 1) / touch.element);
  return bytes > 0;
}

void Tracker::keep(OnChip& memory, const Span& span) {
  kept_.emplace_back(&memory, span, 0);
  const uint8_t* bytes = memory.shadow.planes().bytes;
  saved_.insert(saved_.end(), bytes + span.start, bytes + span.end);
}

Tag Tracker::add_junk(const Touch& read) {
  if (!in_twin()) state_ = State::Stopped;
  return junk_ = kUnwritten | origins_.number(read, kUnwritten);
}

bool Tracker::can_undo() const {
  return std::all_of(writes_.begin(), writes_.end(), [&](const Bytes& write) {
    const auto holds = [&](const Bytes& kept) {
      return kept.span.start <= write.span.start && write.span.end <= kept.span.end;
    };
    return std::any_of(kept_.begin(), kept_.end(), holds) ||
           std::none_of(required_.begin(), required_.end(),
                        [&](const Span& read) { return read.near(write.span); });
  });
}

// For a vector function that has overwritten its own input outside its tiles.
void Tracker::spoil_stores() {
  const Tag tag =
      marked_reads_.empty() ? junk_ : kUnwritten | origins_.number(marked_reads_.front().first, kUnwritten);
  for (const Bytes& write : writes_) {
    spell_out(*write.memory, write.span);
    write.memory->shadow.planes().fill(write.span.start, write.span.run, tag);
  }
}

bool Tracker::begin_twin() {
  state_ = State::Twin;
  repeated_ = std::exchange(effects_, 0);
  global_writes_.clear();
  if (!is_vector_function()) {
    reads_.clear();
    writes_.clear();
    return true;
  }
  if (!can_undo()) {
    spoil_stores();
    return false;
  }
  const uint8_t* saved = saved_.data();
  for (const auto& [memory, span, flags] : kept_) {
    std::memcpy(memory->shadow.planes().bytes + span.start, saved, span.run);
    saved += span.run;
    // A marked mask also marks the lanes that it happens not to store.
    if (span.end <= memory->shadow.capacity()) spell_out(*memory, span);
  }
  for (const std::vector<Bytes>* accesses : {&reads_, &writes_}) {
    for (const Bytes& bytes : *accesses) spell_out(*bytes.memory, bytes.span);
  }
  for (const auto& [read, memory] : marked_reads_) stamp(read, *memory);
  return true;
}

void Tracker::spell_out(OnChip& memory, const Span& span) {
  memory.shadow.spell_out(span.start, span.end);
  spelled_out_.emplace_back(&memory, span, 0);
}

// While the instruction runs, the marked bytes that it is the first to read name it as their origin.
void Tracker::stamp(const Touch& read, OnChip& memory) {
  Tag unread = 0;
  for_each_tag(memory.shadow, read.span, [&](Tag tag) { unread |= is_unread(tag) ? tag : 0; });
  if (unread == 0) return;
  const Tag origin = origins_.number(read, unread);
  for_each_tag(memory.shadow, read.span, [=](Tag& tag) { tag |= is_unread(tag) ? origin : 0; });
  stamps_.emplace_back(&memory, read.span, origin);
}

// Whatever reads those bytes next is to be blamed for what it makes of them.
void Tracker::remove_stamps() {
  const auto for_each_written_run = [&](auto visit) {
    for (const auto& write : writes_) {
      for_each_run(write.span,
                   [&](int64_t at) { visit(write.memory->shadow.planes().tags() + at, write.span.run); });
    }
  };
  saved_.clear();
  for_each_written_run(
      [&](const Tag* tags, int64_t size) { saved_.insert(saved_.end(), tags, tags + size); });
  for (const Bytes& stamp : stamps_) {
    const auto origin = static_cast<Tag>(stamp.flags);
    for_each_tag(stamp.memory->shadow, stamp.span,
                 [=](Tag& tag) { tag ^= tag >= kStale && (tag & kOriginMask) == origin ? origin : 0; });
  }
  const Tag* saved = saved_.data();
  for_each_written_run(
      [&](Tag* tags, int64_t size) { std::memcpy(tags, std::exchange(saved, saved + size), size); });
}

// Bytes outside the memory count as written, since they are reported already.
void Tracker::stage(const Touch& touch, OnChip* memory, Stage& stage) {
  staged_.push_back({touch, memory});
  distance = stage.size();
  Planes{stage.bytes(), distance}.fill(0, distance, kWritten);
  stage.for_each_part([&](int64_t address, int64_t size, uint8_t* bytes) {
    if (memory != nullptr) {
      const Planes& planes = memory->shadow.planes();
      copy_marks({bytes, distance}, {planes.bytes + address, planes.distance}, size);
    } else if (!touch.writes()) {
      origins_.fetch(touch, address, size, {bytes, distance});
    }
  });
}

void Tracker::unstage(const Staged& staged, Stage& stage) {
  stage.for_each_part([&](int64_t address, int64_t size, uint8_t* bytes) {
    if (staged.memory == nullptr) return origins_.put(staged.touch, address, size, {bytes, stage.size()});
    const Planes& planes = staged.memory->shadow.planes();
    copy_marks({planes.bytes + address, planes.distance}, {bytes, stage.size()}, size);
  });
}

Descent Tracker::next_load(bool is_narrow) {
  const uint64_t source = uint64_t{1} << (buffer & 63);
  return {source, is_narrow ? source : 0, 0, ++load_count_};
}

// What an op makes of loaded bytes in place can go stale like them, unless it has cleared them.
void Tracker::settle_loads(const Bytes& write) {
  auto& [shadow, loads] = *write.memory;
  if (write.flags == kSettled) return;
  if ((write.flags & kLoad) != 0) {
    const Descent descent = next_load((write.flags & kNarrow) != 0);
    return loads.load(write.span, EarlierLoads::kFromGlobalMemory, descent, shadow);
  }
  const bool in_place = std::any_of(reads_.begin(), reads_.end(), [&](const Bytes& read) {
    return read.memory == write.memory && read.span.near(write.span) && overlap(read.span, write.span);
  });
  if (!in_place && !reads_.empty()) {
    const Descent descent = EarlierLoads::descent_of([&](auto visit) {
      for (const Bytes& read : reads_) visit(read.memory->loads, read.span);
    });
    return loads.load(write.span, site_, descent, shadow);
  }
  if (!in_place || holds_only_zeros(shadow, write.span)) loads.replace(write.span);
}

void Tracker::end_instruction(std::vector<Stage>& stages) {
  if (in_twin()) {
    for (size_t index = 0; index < staged_.size(); ++index) {
      if (staged_[index].touch.writes()) unstage(staged_[index], stages[index]);
    }
    if (!stamps_.empty()) remove_stamps();
    for (const Bytes& bytes : spelled_out_) bytes.memory->shadow.sum_up(bytes.span.start, bytes.span.end);
    staged_.clear();
    stamps_.clear();
    spelled_out_.clear();
  } else {
    for (const Bytes& write : writes_) write.memory->shadow.write(write.span);
    for (const Touch& write : global_writes_) origins_.write(write);
  }
  for (const Bytes& write : writes_) settle_loads(write);
  state_ = State::Plain;
  repeated_ = 0;
  reads_.clear();
  writes_.clear();
  kept_.clear();
  global_writes_.clear();
  marked_reads_.clear();
  required_.clear();
  saved_.clear();
}

extern "C" uint8_t* jumar_marks_scratch(int64_t number, int64_t size) {
  thread_local std::map<int64_t, std::vector<uint8_t>> arrays;
  std::vector<uint8_t>& bytes = arrays[number];
  bytes.resize(std::max<size_t>(bytes.size(), size));
  return bytes.data();
}

extern "C" void jumar_marks_smear(uint8_t* bytes, int64_t distance, int64_t tag) {
  const Planes planes{bytes, distance};
  for (int64_t at = 0; at < distance; ++at)
    planes.tags()[at] = std::max(planes.tags()[at], static_cast<Tag>(tag));
  std::memset(planes.bits(), UINT8_MAX, distance);
}

}  // namespace jumar
