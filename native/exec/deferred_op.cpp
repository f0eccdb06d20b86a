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

void DeferredOp::make(Lines target, bool streams) const {
  Making making{sources_.lines.data(), target, streams && can_stream_vectors(target)};
  core_->making = &making;
  function_(core_, words_.data() + first_operand_, site_);
  core_->making = nullptr;
  if (making.streams) end_streaming();
}

uint8_t* Making::answer(Region& region) {
  const bool is_source = region.access == Access::Read;
  const Lines lines = is_source ? *next_source++ : target;
  region.stride[0] = lines.stride;
  if (is_source) region.flags |= kDeferred;
  if (!is_source && streams) region.flags |= kStreams;
  return lines.start;
}

}  // namespace jumar
