#include "simt/element_marks.h"

#include "exec/launch.h"

namespace jumar::threads {

void ElementMarks::start(Core& core) {
  core_ = &core;
  tracker_ = &core.block->tracker();
  ub_ = nullptr;
  in_twin_ = false;
}

const Touch& ElementMarks::touch_of(const Element& element) {
  const Point& point = element.point;
  touch_.place = core_->running->place;
  touch_.place.site = static_cast<int32_t>(point.site);
  touch_.owner = static_cast<int32_t>(point.space == Space::GM ? element.owner : core_->index / 2);
  touch_.element = static_cast<int32_t>(point.element);
  touch_.space = point.space;
  touch_.access = std::array{Access::Read, Access::Write, Access::Atomic}[static_cast<size_t>(point.kind)];
  touch_.flags = point.flags;
  touch_.span.start = element.address;
  touch_.span.end = element.end();
  touch_.span.run = point.element;
  return touch_;
}

bool ElementMarks::is_clean(const Element& element) {
  if (element.point.space == Space::GM) {
    const GlobalMarks* marks = core_->block->launch().effects().marks(static_cast<int32_t>(element.owner));
    return marks == nullptr || marks->is_clean() || tracker_->origins().is_clean(touch_of(element));
  }
  if (ub_ == nullptr) ub_ = &core_->block->marks_of(*core_, Space::UB);
  return ub_->shadow.is_clean(element.address, element.end());
}

// Of written data.
void ElementMarks::write(const Touch& touch) {
  if (touch.space == Space::GM) return tracker_->origins().write(touch);
  if (touch.access == Access::Atomic && !touch.has(kReplaces))
    tracker_->check_scalar(touch, ub_->shadow, Use::Sum);
  ub_->shadow.write(touch.span.start, touch.span.end);
}

uint8_t* ElementMarks::open_spare() {
  std::memset(bytes_.data(), kPoison, kWidest);
  copy().fill(0, kWidest, kWritten);
  tracker_->distance = kWidest;
  return bytes_.data();
}

uint8_t* ElementMarks::open(const Element& element, uint8_t* place) {
  const bool writes = element.point.kind != Kind::Read, on_chip = element.point.space == Space::UB;
  if (!writes && !in_twin_) return place;
  const bool was_clean = is_clean(element);
  if (writes && on_chip) ub_->loads.replace(Span::dense(element.address, element.point.element));
  if (!in_twin_) {
    if (!was_clean || (!on_chip && element.point.kind == Kind::Atomic)) write(touch_of(element));
    return place;
  }
  const Touch& touch = touch_of(element);
  copy().fill(0, kWidest, kWritten);
  tracker_->distance = reinterpret_cast<intptr_t>(copy().tags()) - reinterpret_cast<intptr_t>(place);
  is_writing_ = writes;
  if (was_clean || !element.is_read()) return place;
  Origins& origins = tracker_->origins();
  if (!on_chip) origins.fetch(touch, element.address, touch.element, copy());
  for (int64_t byte = 0; on_chip && byte < touch.element; ++byte) {
    const Tag tag = ub_->shadow.tag_at(element.address + byte);
    if (tag >= kStale)
      copy().fill(byte, 1, (tag & kOriginMask) != 0 ? tag : tag | origins.number(touch, tag));
  }
  return place;
}

void ElementMarks::write_back() {
  const Span& span = touch_.span;
  const Tag tag = *std::max_element(copy().tags(), copy().tags() + span.run);
  if (tag < kStale) return write(touch_);
  if (touch_.space == Space::GM) return tracker_->origins().put(touch_, span.start, span.run, copy());
  ub_->shadow.spell_out(span.start, span.end);
  ub_->shadow.planes().fill(span.start, span.run, tag);
  ub_->shadow.sum_up(span.start, span.end);
}

}  // namespace jumar::threads
