#include "exec/deferred_copies.h"

#include <cstring>

#include "exec/lines.h"

namespace jumar {
namespace {

constexpr size_t kMostCopies = 32;
constexpr int kMostRegrets = 4;
constexpr int64_t kVectorBytes = 16;  // what every CPU has

uint8_t* host(int64_t address) { return reinterpret_cast<uint8_t*>(address); }

void copy_pieces(const Pieces& target, const Pieces& source, uint8_t* memory) {
  if (target.has_whole_lines() && source.has_whole_lines()) {
    return copy_lines({memory + target.start, target.line_step}, {host(source.start), source.line_step},
                      target.lines, target.strips * kPieceBytes);
  }
  for (int64_t line = 0; line < target.lines; ++line) {
    for (int64_t strip = 0; strip < target.strips; ++strip)
      std::memcpy(memory + target.at(line, strip), host(source.at(line, strip)), kPieceBytes);
  }
}

// Each round of perfect shuffles rotates the bits of (line, position) by one.
template <typename Element>
void transpose_pieces(const Pieces& target, const Pieces& source, uint8_t* memory) {
  constexpr int64_t kSide = kVectorBytes / sizeof(Element), kHalf = kSide * kSide / 2;
  const auto place = [](const Pieces& matrix, int64_t down, int64_t across) {
    const int64_t byte = across * int64_t{sizeof(Element)};
    return matrix.at(down, byte / kPieceBytes) + byte % kPieceBytes;
  };
  for (int64_t line = 0; line < source.lines; line += kSide) {
    for (int64_t position = 0; position < target.lines; position += kSide) {
      std::array<Element, 2 * kHalf> square;
      const uint8_t* from = host(place(source, line, position));
      for (int64_t i = 0; i < kSide; ++i)
        std::memcpy(&square[i * kSide], from + i * source.line_step, kVectorBytes);
      for (int64_t round = 1; round < kSide; round *= 2) {
        const auto before = square;
        for (int64_t i = 0; i < kHalf; ++i) {
          square[2 * i] = before[i];
          square[2 * i + 1] = before[kHalf + i];
        }
      }
      uint8_t* to = memory + place(target, position, line);
      for (int64_t i = 0; i < kSide; ++i)
        std::memcpy(to + i * target.line_step, &square[i * kSide], kVectorBytes);
    }
  }
}

void fill(const Pieces& target, const Origin& origin, uint8_t* memory) {
  if (!origin.is_transposed) return copy_pieces(target, origin.pieces, memory);
  if (origin.element == 1) return transpose_pieces<uint8_t>(target, origin.pieces, memory);
  if (origin.element == 2) return transpose_pieces<uint16_t>(target, origin.pieces, memory);
  transpose_pieces<uint32_t>(target, origin.pieces, memory);
}

template <typename Item, typename Test>
void erase_if(std::vector<Item>& items, Test test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

}  // namespace

std::optional<Pieces> Pieces::of(const Region& region) {
  const int64_t pieces = region.run / kPieceBytes;
  if (region.run % kPieceBytes != 0) return std::nullopt;
  if ((region.flags & kByLines) != 0)
    return Pieces{region.start, region.count[0], pieces, region.stride[0], kPieceBytes};
  if (region.stride[0] < region.run) return std::nullopt;
  return Pieces{region.start, pieces, region.count[0], kPieceBytes, region.stride[0]};
}

void DeferredCopies::start_block(bool is_first_of_launch) {
  copies_.clear();
  ops_.clear();
  if (is_first_of_launch) regrets_ = {};
}

void DeferredCopies::add(const Span& span, const Pieces& target, const Origin& origin, uint8_t* memory) {
  if (copies_.size() == kMostCopies) make(Span(copies_.front().span), memory);
  copies_.push_back({span, target, origin});
}

bool DeferredCopies::add(Core& core, const FoundSources& sources, const Region& result, const Span& span) {
  if (ops_.size() == kMostCopies || regrets_of(core.running->place.site) >= kMostRegrets) return false;
  ops_.emplace_back(core, sources, result, span);
  return true;
}

const DeferredOp* DeferredCopies::op_for(const Region& read) const {
  const auto op =
      std::find_if(ops_.begin(), ops_.end(), [&](const DeferredOp& each) { return each.gives(read); });
  return op == ops_.end() ? nullptr : &*op;
}

std::optional<Origin> DeferredCopies::find(const Pieces& part, int64_t element) const {
  for (const auto& [span, target, origin] : copies_) {
    const int64_t offset = part.start - target.start;
    if (offset < 0 || part.start >= span.end || offset % kPieceBytes != 0) continue;
    if (part.line_step != target.line_step || part.strip_step != target.strip_step) continue;
    const int64_t longer = std::max(target.line_step, target.strip_step);
    int64_t strip = offset / longer, line = offset % longer / kPieceBytes;
    if (target.has_whole_lines()) std::swap(strip, line);
    if (line + part.lines > target.lines || strip + part.strips > target.strips) continue;
    if (origin.is_transposed)
      return offset == 0 && element == origin.element ? std::optional(origin) : std::nullopt;
    const Pieces& whole = origin.pieces;
    return Origin{{whole.at(line, strip), part.lines, part.strips, whole.line_step, whole.strip_step},
                  element};
  }
  return std::nullopt;
}

void DeferredCopies::drop(const Span& span) {
  erase_if(copies_, [&](const Copy& copy) { return covers(span, copy.span); });
  erase_if(ops_, [&](const DeferredOp& op) {
    if (!covers(span, op.span())) return false;
    int& regrets = regrets_of(op.site());
    regrets = std::max(regrets - 1, 0);
    return true;
  });
}

void DeferredCopies::make(const Span& span, uint8_t* memory) {
  const auto meets = [&](const Span& other) { return other.near(span) && overlap(other, span); };
  erase_if(copies_, [&](const Copy& copy) {
    if (!meets(copy.span)) return false;
    fill(copy.target, copy.origin, memory);
    return true;
  });
  erase_if(ops_, [&](const DeferredOp& op) {
    if (!meets(op.span())) return false;
    op.make_on_chip(memory);
    ++regrets_of(op.site());
    return true;
  });
}

}  // namespace jumar
