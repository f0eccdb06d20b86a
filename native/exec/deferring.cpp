// Which copies are put off, and who may read their source instead. exec/deferred_copies.h keeps them.
#include "exec/block.h"
#include "exec/launch.h"

namespace jumar {
namespace {

bool is_constant(const Plan& plan, const Span& span) {
  return std::none_of(plan.buffers(), plan.buffers() + plan.buffer_count, [&](const Buffer& buffer) {
    return buffer.written != 0 && span.near(Span::dense(buffer.address, buffer.size));
  });
}

bool fills(const Pieces& target, const Pieces& source, const Region& write) {
  if ((write.flags & kTransposed) == 0) return target.lines == source.lines && target.strips == source.strips;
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
[[gnu::noinline]] uint8_t* Block::defer_or_make(Region& region, const Span& span, int memory, uint8_t* start) {
  const bool may_defer = launch_->plan().defers != 0 && !tracker_.in_twin();
  const auto pieces =
      may_defer && (region.flags & (kCopy | kAnywhere)) != 0 ? Pieces::of(region) : std::nullopt;
  if (region.access != Access::Read) {
    const CopySource* source = std::exchange(has_copy_source_, false) ? &copy_source_ : nullptr;
    const bool is_whole = source != nullptr && pieces && fills(*pieces, source->pieces, region);
    if (is_whole) deferred_[memory].drop(span);
    make_copies(memory, span);
    if (is_whole && source->origin && !checker_.watches_bytes()) {
      Origin origin = *source->origin;
      origin.is_transposed = (region.flags & kTransposed) != 0;
      deferred_[memory].add(span, *pieces, origin, memories_[memory].bytes());
      region.flags |= kDeferred;
    } else if (source != nullptr) {
      make_copies(source->memory, source->span);
    }
    return start;
  }
  std::optional<Origin> origin;
  if (pieces && memory >= 0) origin = deferred_[memory].find(*pieces, region.element);
  if (pieces && memory < 0 && is_constant(launch_->plan(), span)) origin = {*pieces, region.element};
  if (origin && origin->is_transposed && (region.flags & kTransposed) == 0) origin.reset();
  if (!origin) make_copies(memory, span);
  if (pieces && (region.flags & kCopy) != 0) {
    has_copy_source_ = true;
    copy_source_.span = span;
    copy_source_.memory = memory;
    copy_source_.pieces = *pieces;
    copy_source_.origin = origin;
  } else if (origin) {
    region.stride[0] = origin->pieces.strip_step;
    region.stride[1] = origin->pieces.line_step;
    region.flags |= kDeferred;
    if (origin->is_transposed) region.flags |= kFoundTransposed;
    return Bounds{}.at(origin->pieces.start);
  }
  return start;
}

}  // namespace jumar
