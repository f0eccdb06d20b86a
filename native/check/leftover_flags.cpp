#include "check/leftover_flags.h"

#include <cstring>

#include "exec/stage.h"

namespace jumar {
namespace {

constexpr int64_t kMostFlagBytes = 1024;  // more is data beside the flags, which is not worth a copy

bool is_set(const uint8_t* bytes, int64_t size) {
  return std::any_of(bytes, bytes + size, [](uint8_t byte) { return byte != 0; });
}

}  // namespace

bool LeftoverFlags::Flag::is_as_left(const Span& polled) const {
  bool was_set = false;
  const bool has_changed = any_shared(write.span, polled, [&](const Shared& shared) {
    was_set = was_set || is_set(&old[shared.first_offset], shared.size);
    return std::memcmp(&old[shared.first_offset], Bounds{}.at(shared.start), shared.size) != 0;
  });
  return was_set && !has_changed;
}

void LeftoverFlags::add(const Touch& write, const Span& old) {
  if (old.bytes() > kMostFlagBytes) return;
  std::vector<uint8_t> bytes;
  for_each_run(old, [&](int64_t start) {
    bytes.insert(bytes.end(), Bounds{}.at(start), Bounds{}.at(start + old.run));
  });
  if (!is_set(bytes.data(), old.bytes())) return;
  flags_.add(write.span, 0, [](const Flag&) { return false; }, [](auto) {}) = {write, std::move(bytes), {}};
}

std::vector<const Span*> LeftoverFlags::unchanged_for(const Touch& poll, const Queue& queue, int64_t deeds) {
  std::vector<const Span*> unchanged;
  flags_.for_each_near(poll.span, [&](Flag& flag) {
    if (!overlap(flag.write.span, poll.span)) return Then::Keep;
    const std::optional<Verdict> verdict = judge(flag.write, poll, queue, {queue.known, poll.place.block});
    const int64_t doubt = verdict && verdict->is_error ? deeds : -1;
    const auto first = flag.doubts.try_emplace({poll.place.block, poll.place.core}, doubt).first;
    if (first->second == deeds && flag.is_as_left(poll.span)) unchanged.push_back(&flag.write.span);
    return Then::Keep;
  });
  return unchanged;
}

}  // namespace jumar
