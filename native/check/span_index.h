// Finds, among many spans, those that may overlap a given one. Spans of a like shape share a shelf: a hashed
// grid over rows and columns with cells of about their size, so tiles side by side are told apart at once.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <utility>
#include <vector>

#include "check/span.h"

namespace jumar {

enum class Then : uint8_t { Keep, Erase };

// A large table that is probed at random waits mostly for the host's page tables, unless its pages are large.
template <typename Item>
std::vector<Item> large_table(size_t size) {
  std::vector<Item> table;
  table.reserve(size);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = table.data();
  size_t bytes = size * sizeof(Item);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) madvise(start, bytes, MADV_HUGEPAGE);
#endif
  table.resize(size);
  return table;
}

template <typename Entry>
class SpanIndex {
 public:
  explicit SpanIndex(int64_t origin) : origin_(origin) {}

  // Calls visit(entry) for each entry that may overlap the span.
  template <typename Visit>
  void for_each_near(const Span& span, Visit visit) {
    for (Shelf& shelf : shelves_) {
      const int64_t offset = span.start - origin_;
      const int64_t first_band = std::max<int64_t>(offset - shelf.overhang, 0) >> shelf.band_shift;
      const int64_t last_band = (span.end - 1 - origin_) >> shelf.band_shift;
      const auto [first_column, columns] = shelf.columns_near(span, offset);
      if ((last_band - first_band + 1) * columns > static_cast<int64_t>(shelf.cells.size())) {
        for (Cell& cell : shelf.cells) walk(cell, visit);
        continue;
      }
      for (int64_t band = first_band; band <= last_band; ++band) {
        for (int64_t column = first_column; column < first_column + columns; ++column) {
          walk(shelf.find(band * shelf.columns + column - (column < shelf.columns ? 0 : shelf.columns)),
               visit);
        }
      }
    }
  }

  template <typename Visit>
  void for_each(Visit visit) {
    for (Shelf& shelf : shelves_) {
      for (Cell& cell : shelf.cells) walk(cell, visit);
      shelf.rehash();
    }
  }

  // Gives the newest entry of the cell where the span belongs: one of the last `newest` that passes
  // `will_do`, or else a fresh one. Whenever a cell has doubled, thin(for_each) is called, where
  // for_each(visit) visits the cell's entries, newest first.
  template <typename WillDo, typename Thin>
  Entry& add(const Span& span, int newest, WillDo will_do, Thin thin) {
    Cell& cell = shelf_for(span).cell_for(span, span.start - origin_);
    for (Node** link = &cell.first; *link != nullptr && newest-- > 0; link = &(*link)->next) {
      if (will_do((*link)->entry)) return cell.push(std::exchange(*link, (*link)->next));
    }
    if (cell.size >= cell.limit) {
      thin([&](auto visit) { walk(cell, visit); });
      cell.limit = std::max(kFewestThinned, 2 * cell.size);
    }
    ++cell.size;
    return cell.push(spare_ != nullptr ? std::exchange(spare_, spare_->next) : &nodes_.add());
  }

  int64_t bytes() const {
    size_t total = nodes_.size() * sizeof(Node);
    for (const Shelf& shelf : shelves_) total += shelf.cells.size() * sizeof(Cell);
    return static_cast<int64_t>(total);
  }

 private:
  static constexpr int32_t kFewestThinned = 8;

  struct Node {
    Node* next = nullptr;
    Entry entry;
  };
  struct Cell {
    int64_t number = -1;
    Node* first = nullptr;
    int32_t size = 0, limit = kFewestThinned;

    Entry& push(Node* node) {
      node->next = std::exchange(first, node);
      return node->entry;
    }
  };

  // Nodes never move, and an index that is never used allocates nothing.
  class Nodes {
   public:
    Node& add() {
      if (chunks_.empty() || chunks_.back().size() == chunks_.back().capacity()) {
        chunks_.emplace_back().reserve(std::clamp<int64_t>(size_, 4, 256));
      }
      ++size_;
      return chunks_.back().emplace_back();
    }
    int64_t size() const { return size_; }

   private:
    std::vector<std::vector<Node>> chunks_;
    int64_t size_ = 0;
  };

  struct Shelf {
    int64_t pitch;
    int band_shift, column_shift;
    int64_t columns = ((pitch - 1) >> column_shift) + 1;  // of cells
    int64_t overhang = 0, widest = 0;  // the most that a span reaches beyond its band, and across
    std::vector<Cell> cells = std::vector<Cell>(4);  // an open hash table
    size_t used = 0;

    // An unused cell if there is none of that number.
    Cell& find(int64_t number) {
      const uint64_t hash = (static_cast<uint64_t>(number >> 2) * kMixer >> 32 << 2) + (number & 3);
      for (size_t slot = hash;; ++slot) {
        Cell& cell = cells[slot & (cells.size() - 1)];
        if (cell.number == number || cell.number < 0) return cell;
      }
    }

    // Drops the empty cells, and leaves room for as many again as remain.
    void rehash() {
      used = std::count_if(cells.begin(), cells.end(), [](const Cell& cell) { return cell.size > 0; });
      const size_t room = size_t{4} << log2_above(static_cast<int64_t>(used));
      for (const Cell& old : std::exchange(cells, large_table<Cell>(room))) {
        if (old.size > 0) find(old.number) = old;
      }
    }

    Cell& cell_for(const Span& span, int64_t offset) {
      const int64_t band_end = ((offset >> band_shift) + 1) << band_shift;
      overhang = std::max(overhang, offset + span.end - span.start - band_end);
      widest = std::max(widest, width(span, pitch));
      if (2 * used >= cells.size()) rehash();
      const int64_t number =
          (offset >> band_shift) * columns + (columns > 1 ? offset % pitch >> column_shift : 0);
      Cell& cell = find(number);
      used += std::exchange(cell.number, number) < 0 ? 1 : 0;
      return cell;
    }

    // The first column of cells in which an overlapping span can start, and how many. They may wrap round.
    std::pair<int64_t, int64_t> columns_near(const Span& span, int64_t offset) const {
      if (columns == 1) return {0, 1};
      const int64_t low = (offset + pitch - widest + 1) % pitch, high = low + widest + width(span, pitch) - 2;
      const int64_t last = high < pitch ? high >> column_shift : columns + ((high - pitch) >> column_shift);
      return {low >> column_shift, std::min(columns, last - (low >> column_shift) + 1)};
    }
  };

  static int log2_above(int64_t size) { return size <= 1 ? 0 : 64 - __builtin_clzll(size - 1); }

  // How many columns the span covers in rows of `pitch` bytes.
  static int64_t width(const Span& span, int64_t pitch) {
    int64_t columns = span.run;
    for (int level = 0; level < span.rank; ++level) {
      columns += (span.levels[level].count - 1) * (span.levels[level].stride % pitch);
    }
    return std::min(columns, pitch);
  }

  Shelf& shelf_for(const Span& span) {
    const int64_t pitch = span.rank > 0 ? span.outer().stride : 1;
    const int band_shift = std::max(5, log2_above(span.end - span.start));
    const int column_shift = log2_above(width(span, pitch));
    for (Shelf& shelf : shelves_) {
      if (shelf.pitch == pitch && shelf.band_shift == band_shift && shelf.column_shift == column_shift)
        return shelf;
    }
    return shelves_.emplace_back(Shelf{pitch, band_shift, column_shift});
  }

  template <typename Visit>
  void walk(Cell& cell, Visit& visit) {
    for (Node** link = &cell.first; *link != nullptr;) {
      Node* node = *link;
      if (visit(node->entry) == Then::Keep) {
        link = &node->next;
      } else {
        --cell.size;
        node->entry = {};
        *link = node->next;
        node->next = std::exchange(spare_, node);
      }
    }
  }

  int64_t origin_;
  std::vector<Shelf> shelves_;
  Nodes nodes_;
  Node* spare_ = nullptr;
};

}  // namespace jumar
