#include "check/overlays.h"

#include <tuple>

namespace jumar {
namespace {

constexpr int64_t kBitBytes = 32, kWordBytes = 64 * kBitBytes;
constexpr size_t kMostSpots = 2048;

// Calls visit(index in the first, index in the second) for the words that two runs of words have in common.
template <typename Visit>
void for_each_common(int64_t first, size_t first_size, int64_t second, size_t second_size, Visit visit) {
  const int64_t end =
      std::min(first + static_cast<int64_t>(first_size), second + static_cast<int64_t>(second_size));
  for (int64_t word = std::max(first, second); word < end; ++word) visit(word - first, word - second);
}

// As far as the span lies in the tile.
void set_bits(std::vector<uint64_t>& bits, const Span& span, const SharingTile& tile) {
  const int64_t first_word = tile.start / kWordBytes;
  bits.assign((tile.end - 1) / kWordBytes - first_word + 1, 0);
  for_each_run(span, [&](int64_t at) {
    const int64_t last = (std::min(at + span.run, tile.end) - 1) / kBitBytes;
    for (int64_t bit = at / kBitBytes; bit <= last; bit = (bit | 63) + 1) {
      const uint64_t up_to_last = ~uint64_t{0} >> (63 - std::min(last, bit | 63) % 64);
      bits[bit / 64 - first_word] |= ~uint64_t{0} << bit % 64 & up_to_last;
    }
  });
}

}  // namespace

void Overlays::start(const Plan& plan, Findings& findings, bool inherits) {
  plan_ = &plan;
  findings_ = &findings;
  for (auto& tiles : memories_) tiles.clear();
  if (!inherits) kept_bits_.clear();
  views_.clear();
}

// Of the tiles that the operand can be, the last to start at or before the access.
const SharingTile* Overlays::tile_of(const Touch& touch) const {
  const auto& [tiles, count] = plan_->sharing_tiles;
  const auto key = std::tuple<int64_t, int64_t, int64_t>(touch.place.site, touch.operand, touch.span.start);
  const SharingTile* next = std::partition_point(tiles, tiles + count, [&](const SharingTile& tile) {
    return std::tuple(tile.site, tile.operand, tile.start) <= key;
  });
  if (next == tiles) return nullptr;
  const SharingTile& tile = next[-1];
  const bool holds =
      tile.site == touch.place.site && tile.operand == touch.operand && touch.span.start < tile.end;
  return holds ? &tile : nullptr;
}

Overlays::Spot Overlays::keep_spot(const Touch& touch) {
  const SharingTile* tile = tile_of(touch);
  if (tile == nullptr || kept_bits_.size() == kMostSpots) return {tile, nullptr};
  set_bits(kept_bits_.emplace_back(), touch.span, *tile);
  return {tile, &kept_bits_.back()};
}

[[gnu::noinline]] void Overlays::add_use(const Use& use) {
  const Touch& touch = use.touch;
  const auto is_its_scratch = [&](const Use& write) {
    return write.touch.has(kScratch) && write.tile == use.tile;
  };
  if (std::any_of(writes_.begin(), writes_.end(), is_its_scratch)) return;
  if (touch.access != Access::Write && !touch.has(kSpeculative) && use.tile->number >= 0) {
    read(use);
    if (!touch.has(kAfterwards)) reads_.push_back(use);
  }
  if (!touch.writes()) return;
  if (touch.has(kAfterwards)) return write(use);  // those come in the order of the function's text
  writes_.push_back(use);
}

void Overlays::end_instruction() {
  for (const Use& use : writes_) {
    check_not_ahead(use);
    write(use);
  }
  reads_.clear();
  writes_.clear();
}

// A result may take the place of its source or trail it. Further on, it lands on bytes still to be read.
void Overlays::check_not_ahead(const Use& result) {
  for (const auto& [touch, memory, tile, bits] : reads_) {
    const bool is_other =
        memory == result.memory && result.tile->number >= 0 && tile->number != result.tile->number;
    if (is_other && touch.span.start < result.touch.span.start && overlap(touch.span, result.touch.span))
      findings_->overlay(result.touch, touch, result.tile->number, tile->number);
  }
}

// Sets `touched_`.
Overlays::Tile& Overlays::enter(const Use& use) {
  const auto& [site, operand, start, end, number] = *use.tile;
  first_touched_word_ = start / kWordBytes;
  if (use.bits == nullptr) set_bits(spare_bits_, use.touch.span, *use.tile);
  touched_ = use.bits != nullptr ? use.bits : &spare_bits_;
  const auto [found, is_new] = memories_[use.memory].try_emplace(number);
  if (is_new) found->second = {number, first_touched_word_, start, end, Bits(touched_->size()), {}};
  return found->second;
}

bool Overlays::any_touched(const Tile& tile, const Bits& bits) const {
  uint64_t any = 0;
  for_each_common(tile.first_word, bits.size(), first_touched_word_, touched_->size(),
                  [&](int64_t own, int64_t touched) { any |= bits[own] & (*touched_)[touched]; });
  return any != 0;
}

void Overlays::read(const Use& use) {
  Tile& tile = enter(use);
  tile.is_read = tile.was_ever_read = true;
  if (const auto overlay = std::exchange(tile.held_back, std::nullopt))
    findings_->overlay(overlay->write, overlay->read, tile.number, overlay->reader);
  bool is_own = any_touched(tile, tile.own);
  for (const auto& [other, loss] : tile.losses) {
    if (!any_touched(tile, loss.bits)) continue;
    is_own = true;
    if (other < 0 || views_.count(std::minmax(tile.number, other)) != 0) continue;
    Tile& writer = memories_[use.memory][other];
    if (writer.lies_within(tile) && !tile.lies_within(writer) && !writer.was_ever_read) {
      writer.held_back = {loss.write, use.touch, tile.number};
    } else {
      findings_->overlay(loss.write, use.touch, other, tile.number);
    }
  }
  if (is_own) return;
  for (const auto& [number, other] : memories_[use.memory]) {
    const bool is_nested = tile.lies_within(other) || other.lies_within(tile);
    if (is_nested && any_touched(other, other.own)) views_.insert(std::minmax(tile.number, number));
  }
}

void Overlays::write(const Use& use) {
  Tile& tile = enter(use);
  if (use.touch.has(kScratch)) tile.was_ever_read = true;
  // It starts on new contents, so what was lost of the old is not missed, even if it is read as padding.
  const bool starts_anew = std::exchange(tile.is_read, false) && !use.touch.has(kScalar);
  for (size_t word = 0; word < touched_->size(); ++word) {
    tile.own[word] |= (*touched_)[word];
    for (auto& [other, loss] : tile.losses) loss.bits[word] &= starts_anew ? 0 : ~(*touched_)[word];
  }
  for (auto& entry : memories_[use.memory]) {
    Tile& other = entry.second;
    if (tile.number < 0) other.losses.clear();  // it may be that very tile
    if (&other == &tile || !any_touched(other, other.own)) continue;
    Loss& loss = other.losses[tile.number];
    loss.write = use.touch;
    loss.bits.resize(other.own.size());
    for_each_common(other.first_word, other.own.size(), first_touched_word_, touched_->size(),
                    [&](int64_t own, int64_t touched) {
                      loss.bits[own] |= other.own[own] & (*touched_)[touched];
                      other.own[own] &= ~(*touched_)[touched];
                    });
  }
}

}  // namespace jumar
