#include "exec/deferred_op.h"

namespace jumar {

DeferredOp::DeferredOp(Core& core, const FoundSources& sources, const Region& result, const Span& span)
    : span_(span),
      run_(result.run),
      count_(result.count[0]),
      stride_(result.stride[0]),
      core_(&core),
      function_(core.running->function),
      site_(core.running->place.site),
      first_operand_(core.running->tickets),
      words_(core.running->few_words),
      sources_(sources) {}

bool DeferredOp::gives(const Region& read) const {
  return (read.flags & kByLines) != 0 && read.start == span_.start && read.run == run_ &&
         read.count[0] == count_ && (count_ == 1 || read.stride[0] == stride_);
}

void DeferredOp::make(Lines target, bool streams) {
  target_ = target;
  streams_ = streams && can_stream_vectors(target);
  answered_ = 0;
  core_->making = this;
  function_(core_, words_.data() + first_operand_, site_);
  core_->making = nullptr;
  if (streams_) end_streaming();
}

uint8_t* DeferredOp::answer(Region& region) {
  if (region.access == Access::Write) {
    region.stride[0] = target_.stride;
    if (streams_) region.flags |= kStreams;
    return target_.start;
  }
  const auto [start, stride] = sources_.found_[answered_++];
  region.stride[0] = stride;
  region.flags |= kDeferred;
  return Bounds{}.at(start);
}

}  // namespace jumar
