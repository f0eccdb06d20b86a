#include "check/origins.h"

namespace jumar {
namespace {

constexpr int kKindShift = 6;  // a tag's upper bits are its MarkKind

MarkKind kind_of_tag(Tag tag) { return static_cast<MarkKind>(tag >> kKindShift); }
Tag kind_of_mark(Mark mark) { return static_cast<Tag>(static_cast<uint32_t>(kind_of(mark)) << kKindShift); }

bool accumulates(const Touch& store) { return store.access == Access::Atomic && !store.has(kReplaces); }

// Calls visit(first, size, tag) for each stretch of one marked tag, or of written bytes.
template <typename Visit>
void for_each_stretch(const Tag* tags, int64_t size, Visit visit) {
  for (int64_t first = 0, end = 0; first < size; first = end) {
    const Tag tag = std::max(tags[first], kWritten);
    end = std::find_if(tags + first, tags + size, [&](Tag next) { return std::max(next, kWritten) != tag; }) -
          tags;
    visit(first, end - first, tag);
  }
}

}  // namespace

void Origins::start(Findings& findings, LaunchEffects& effects) {
  findings_ = &findings;
  effects_ = &effects;
  origins_.clear();
  summed_.clear();
  latest_ = {};
}

// The last number stands for all further reads, and names none of them.
Tag Origins::number(Touch read, Tag kind, uint32_t inherited) {
  if (kind == kStale && inherited == 0) read.flags |= kLeftOver;
  const auto found = std::find_if(origins_.begin(), origins_.end(), [&](const Origin& known) {
    const MarkSource& source = known.source;
    return source.read.place.site == read.place.site && source.read.operand == read.operand &&
           source.read.flags == read.flags && source.inherited == inherited;
  });
  const auto number = static_cast<Tag>(found - origins_.begin() + 1);
  if (found == origins_.end() && number < kOriginMask) origins_.push_back({{read, inherited}});
  return number;
}

Origins::Origin Origins::origin_of_tag(Tag tag) const {
  const size_t number = tag & kOriginMask;
  return number > 0 && number <= origins_.size() ? origins_[number - 1] : Origin{};
}

void Origins::report(Use use, const Touch& touch, Tag tag, int64_t address, int64_t elements) {
  const Origin origin = origin_of_tag(tag);
  findings_->unwritten(use, tag & kTainted, touch, origin.source, address, elements);
  if (origin.source.read.place) origins_[(tag & kOriginMask) - 1].is_reported = true;
  latest_ = {};
}

bool Origins::is_clean(const Touch& touch) const {
  GlobalMarks* marks = effects_->marks(touch.owner);
  bool clean = true;
  if (marks != nullptr) marks->for_each_marked(touch.span, [&](int64_t, int64_t, Mark) { clean = false; });
  return clean;
}

void Origins::check_scalar(const Touch& read) {
  Mark worst = 0;
  if (GlobalMarks* marks = effects_->marks(read.owner))
    marks->for_each_marked(read.span, [&](int64_t, int64_t, Mark mark) { worst = std::max(worst, mark); });
  if (worst != 0)
    findings_->unwritten(Use::Scalar, kind_of_mark(worst), read, {{}, origin_of(worst)}, read.span.start, 1);
}

ByteSet& Origins::summed(int32_t buffer) {
  if (static_cast<size_t>(buffer) >= summed_.size()) summed_.resize(buffer + 1);
  if (summed_[buffer] == nullptr) summed_[buffer] = &effects_->summed_bytes(buffer);
  return *summed_[buffer];
}

void Origins::write(const Touch& store) {
  GlobalMarks* marks = effects_->marks(store.owner);
  if (marks == nullptr) return;
  if (!accumulates(store)) return marks->write(store.span, 0);
  summed(store.owner).add(store.span);
  effects_->check_accumulation(store);
}

void Origins::fetch(const Touch& read, int64_t address, int64_t size, const Planes& copy) {
  GlobalMarks* marks = effects_->marks(read.owner);
  if (marks == nullptr) return;
  marks->for_each_marked(Span::dense(address, size), [&](int64_t start, int64_t end, Mark mark) {
    copy.fill(start - address, end - start,
              kind_of_mark(mark) | number(read, kind_of_mark(mark), origin_of(mark)));
  });
}

Mark Origins::mark_for(const Touch& store, Tag tag) {
  if (latest_.site != store.place.site || latest_.owner != store.owner || latest_.tag != tag) {
    const Origin origin = origin_of_tag(tag);
    latest_ = {store.place.site, store.owner, tag, 0};
    if (!origin.is_reported)
      latest_.mark = make_mark(kind_of_tag(tag), effects_->origin_for(store, origin.source));
  }
  return latest_.mark;
}

void Origins::put(const Touch& store, int64_t address, int64_t size, const Planes& copy) {
  GlobalMarks* marks = effects_->marks(store.owner);
  if (marks == nullptr) return;
  Touch part = store;
  for_each_stretch(copy.tags(), size, [&](int64_t first, int64_t count, Tag tag) {
    part.span = Span::dense(address + first, count);
    if (tag < kStale) return write(part);
    if (!accumulates(store)) return marks->write(part.span, mark_for(store, tag));
    effects_->accumulate_marked(part, mark_for(store, tag));
  });
}

}  // namespace jumar
