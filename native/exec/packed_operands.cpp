#include "exec/packed_operands.h"

#include <sys/mman.h>

#include <cstdlib>

namespace jumar {
namespace {

constexpr int64_t kArenaBytes = 40 << 20, kArenaBytesOfAllThreads = 160 << 20;
constexpr int64_t kHugePage = 2 << 20;
constexpr size_t kMostEntries = 1 << 14;
constexpr int64_t kRefillsWorth = 4;  // a full cache still serves a part of what goes round and round

}  // namespace

void PackedOperands::Release::operator()(uint8_t* bytes) const { std::free(bytes); }

PackedOperands& PackedOperands::of_thread(int64_t launch, int64_t threads) {
  thread_local PackedOperands own;
  if (std::exchange(own.launch_, launch) != launch) {
    own.clear();
    own.room_ = std::min(kArenaBytes, kArenaBytesOfAllThreads / threads);
  }
  return own;
}

void PackedOperands::clear() {
  if (!entries_.empty()) entries_ = {};
  latest_ = {};
  repeats_ = {};
  used_ = refused_ = 0;
}

uint8_t* PackedOperands::take(int64_t size) {
  if (!arena_) {
    arena_.reset(static_cast<uint8_t*>(std::aligned_alloc(kHugePage, kArenaBytes)));
#ifdef MADV_HUGEPAGE
    if (arena_) madvise(arena_.get(), kArenaBytes, MADV_HUGEPAGE);
#endif
  }
  if (arena_ && used_ + size <= room_) return arena_.get() + std::exchange(used_, used_ + size);
  refused_ += size;
  return nullptr;
}

const PackedOperands::Entry& PackedOperands::find(Packing& packing, const Place& place) {
  const bool is_first = !place.same_core(place_) || place.order != place_.order;
  if (is_first && (refused_ > kRefillsWorth * room_ || entries_.size() > kMostEntries)) clear();
  place_ = place;
  Key key;
  std::copy_n(packing.key, kPackingWords, key.begin());
  const auto [at, is_new] = entries_.try_emplace(key);
  Entry& entry = at->second;
  packing.is_packed = entry.bytes != nullptr ? 1 : 0;
  entry.size = packing.size;
  bool& repeats = repeats_[packing.side];
  repeats = repeats || !is_new;
  if (repeats && entry.bytes == nullptr) entry.bytes = take(packing.size);
  if (Entry* before = std::exchange(latest_[packing.side], &entry)) before->next = &entry;
  return entry;
}

bool PackedOperands::holds(int64_t source) const {
  if (entries_.empty()) return false;
  const size_t bucket = entries_.bucket({source});
  return std::any_of(entries_.begin(bucket), entries_.end(bucket), [&](const auto& entry) {
    return entry.first[0] == source && entry.second.bytes != nullptr;
  });
}

}  // namespace jumar
