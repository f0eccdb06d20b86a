// Which copies are put off, and who may read their source instead. exec/deferred_copies.h keeps them.
#include "exec/block.h"
#include "exec/launch.h"
#include "exec/lines.h"

namespace jumar {
namespace {

constexpr int64_t kLeastStreamedBuffer = 16 << 20;  // about what the host's last cache keeps
constexpr int64_t kShortestDeferred = 256;  // of whole lines. Shorter ones are read faster from a copy

bool has(const Region& region, CopyFlag flag) { return (region.flags & flag) != 0; }

bool has_overlapping_lines(const Region& region) {
  return region.count[0] > 1 && region.stride[0] < region.run;
}

bool is_constant(const Plan& plan, const Span& span) {
  return std::none_of(plan.buffers(), plan.buffers() + plan.buffer_count, [&](const Buffer& buffer) {
    return buffer.written != 0 && span.near(Span::dense(buffer.address, buffer.size));
  });
}

bool fills(const Pieces& target, const Pieces& source, const Region& write) {
  if (!has(write, kTransposed)) return target.lines == source.lines && target.strips == source.strips;
  const int64_t width = kPieceBytes / std::clamp<int64_t>(write.element, 1, 8);
  return write.element <= 4 && target.lines == source.strips * width && source.lines == target.strips * width;
}

}  // namespace

void Block::make_copies(int memory, const Span& span) {
  if (memory >= 0 && !deferred_[memory].empty()) deferred_[memory].make(span, memories_[memory].bytes());
}

uint8_t* Block::packed(const Core& core, Packing& packing) {
  const PackedOperands::Entry& entry = launch_->packed_operands().find(packing, core.running->place);
  if (entry.next != nullptr && entry.next != &entry) forecast_.add_packed(packing.side, entry.next->span());
  return entry.bytes;
}

Upcoming* Block::upcoming() {
  return forecast_.upcoming([&](int64_t start) { return launch_->packed_operands().holds(start); });
}

// For a region inside its memory, which is at `start` unless a copy is deferred.
[[gnu::noinline]] uint8_t* Block::defer_or_make(Core& core, Region& region, const Span& span, int memory,
                                                uint8_t* start) {
  const bool may_defer = launch_->plan().defers != 0 && !tracker_.in_twin();
  if (region.access == Access::Read && may_defer && (has(region, kCopy) || has(region, kAnywhere)))
    return read_anywhere(region, span, memory, start);
  const bool is_copy = std::exchange(has_copy_source_, false);
  const bool copies = is_copy && may_defer && region.access == Access::Write && has(region, kCopy);
  if (copies &&
      ((memory >= 0 && defer_copy(region, span, memory)) || copy_now(region, span, memory, start))) {
    region.flags |= kDeferred;
    return start;
  }
  if (is_copy) make_copies(copy_source_.memory, copy_source_.span);
  if (may_defer && has(region, kFills)) deferred_[memory].drop(span);
  make_copies(memory, span);
  if (may_defer && has(region, kAnywhere) && defer_op(core, region, span, memory)) region.flags |= kDeferred;
  return start;
}

uint8_t* Block::read_anywhere(Region& region, const Span& span, int memory, uint8_t* start) {
  const std::optional<Pieces> pieces = Pieces::of(region);
  std::optional<Origin>& origin = copy_source_.origin;
  origin.reset();
  if (pieces && memory >= 0) origin = deferred_[memory].find(*pieces, region.element);
  if (pieces && memory < 0 && is_constant(launch_->plan(), span)) origin = {*pieces, region.element};
  if (origin && origin->is_transposed && !has(region, kTransposed)) origin.reset();
  if (origin && has(region, kByLines) && !origin->pieces.has_whole_lines()) origin.reset();
  has_copy_source_ = has(region, kCopy);
  if (!origin && !has_copy_source_) make_copies(memory, span);
  if (has_copy_source_) {
    copy_source_.region = region;
    copy_source_.span = span;
    copy_source_.memory = memory;
    copy_source_.start = start;
  }
  if (has_copy_source_ || !origin) return start;
  region.stride[0] = has(region, kByLines) ? origin->pieces.line_step : origin->pieces.strip_step;
  region.stride[1] = origin->pieces.line_step;
  region.flags |= kDeferred;
  if (origin->is_transposed) region.flags |= kFoundTransposed;
  uint8_t* source = Bounds{}.at(origin->pieces.start);
  found_sources_.add({source, region.stride[0]});
  return source;
}

// False if the bytes must be copied now.
bool Block::defer_copy(const Region& write, const Span& span, int memory) {
  const std::optional<Pieces> target = Pieces::of(write), source = Pieces::of(copy_source_.region);
  if (!target || !source || has_overlapping_lines(write) || !fills(*target, *source, write)) return false;
  const bool is_short = has(write, kByLines) && span.run < kShortestDeferred;
  const bool may_wait = copy_source_.origin && !is_short && !checker_.watches_bytes();
  if (!may_wait) make_copies(copy_source_.memory, copy_source_.span);
  deferred_[memory].drop(span);
  if (!may_wait) return false;
  make_copies(memory, span);
  Origin origin = *copy_source_.origin;
  origin.is_transposed = has(write, kTransposed);
  deferred_[memory].add(span, *target, origin, memories_[memory].bytes());
  return true;
}

// False if the function must make all of its result now.
bool Block::defer_op(Core& core, const Region& write, const Span& span, int memory) {
  const bool may_wait = write.run >= kShortestDeferred && found_sources_.count <= FoundSources::kMost &&
                        !core.running->has_many_words && !checker_.watches_bytes();
  if (!may_wait || !deferred_[memory].add(core, found_sources_, write, span)) return false;
  if (checks_) first_piece_ = span.start;
  return true;
}

// The tracker asks whether a result is all zeros. The one piece that is there mostly says no.
void Block::check_first_piece(const Core& core) {
  const Span piece = Span::dense(std::exchange(first_piece_, -1), kPieceBytes);
  if (holds_only_zeros(marks_of(core, Space::UB).shadow, piece))
    make_copies(open(core, Space::UB, -1).memory, piece);
}

// False if it is left to the instruction's function.
bool Block::copy_now(const Region& write, const Span& span, int memory, uint8_t* start) {
  const Region& read = copy_source_.region;
  const int64_t count = write.count[0];
  if (!has(write, kByLines) || !has(read, kByLines) || read.run != write.run || read.count[0] != count)
    return false;
  if ((memory < 0) == (copy_source_.memory < 0) || has_overlapping_lines(write)) return false;
  // If a long computation prefetches the target, ordinary stores are faster.
  const Bounds& buffer = global_target_.bounds;
  const bool streams =
      memory < 0 && buffer.high - buffer.low >= kLeastStreamedBuffer && !forecast_.is_heeded();
  const Lines target{start, write.stride[0]};
  if (const DeferredOp* op = memory < 0 ? deferred_[copy_source_.memory].op_for(read) : nullptr) {
    op->make(target, streams);
    return true;
  }
  make_copies(copy_source_.memory, copy_source_.span);
  make_copies(memory, span);
  (streams ? stream_lines : copy_lines)(target, {copy_source_.start, read.stride[0]}, count, write.run);
  return true;
}

}  // namespace jumar
