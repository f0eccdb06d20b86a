// Finds, among many spans, those that may overlap a given one. Spans of a like shape share a shelf: a hashed
// grid over rows and columns with cells of about their size, so tiles side by side are told apart at once.
#pragma once

#include <utility>
#include <vector>

#include "check/span.h"

namespace jumar {

template <typename Entry>
class SpanIndex {
 public:
  enum class Then : uint8_t { Keep, Erase, Stop };

  explicit SpanIndex(int64_t origin) : origin_(origin) {}

  // Calls visit(entry) for each entry that may overlap the span.
  template <typename Visit>
  void for_each_near(const Span& span, Visit visit) {
    for (Shelf& shelf : shelves_) {
      const int64_t offset = span.start - origin_;
      const int64_t first_band = std::max<int64_t>(offset - shelf.longest + 1, 0) >> shelf.band_shift;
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

  // Calls visit(entry), newest first, for the entries in the cell where the span belongs, and then adds an
  // entry there and returns it. Dense spans within one 64-byte line share a cell.
  template <typename Visit>
  Entry& add(const Span& span, Visit visit) {
    Cell& cell = shelf_for(span).cell_for(span, span.start - origin_);
    walk(cell, visit);
    Node* node = spare_ != nullptr ? std::exchange(spare_, spare_->next) : &nodes_.add();
    node->next = std::exchange(cell.first, node);
    return node->entry;
  }

 private:
  struct Node {
    Node* next = nullptr;
    Entry entry;
  };
  struct Cell {
    int64_t number = -1;
    Node* first = nullptr;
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

   private:
    std::vector<std::vector<Node>> chunks_;
    int64_t size_ = 0;
  };

  struct Shelf {
    int64_t pitch;
    int band_shift, column_shift;
    int64_t columns = ((pitch - 1) >> column_shift) + 1;  // of cells
    int64_t longest = 0, widest = 0;                      // of its spans
    std::vector<Cell> cells = std::vector<Cell>(4);       // an open hash table
    size_t used = 0;

    // An unused cell if there is none of that number.
    Cell& find(int64_t number) {
      const uint64_t hash =
          (static_cast<uint64_t>(number >> 2) * 0x9E3779B97F4A7C15 >> 32 << 2) + (number & 3);
      for (size_t slot = hash;; ++slot) {
        Cell& cell = cells[slot & (cells.size() - 1)];
        if (cell.number == number || cell.number < 0) return cell;
      }
    }

    Cell& cell_for(const Span& span, int64_t offset) {
      longest = std::max(longest, span.end - span.start);
      widest = std::max(widest, width(span, pitch));
      if (2 * used >= cells.size()) {
        for (const Cell& old : std::exchange(cells, std::vector<Cell>(4 * cells.size()))) {
          if (old.number >= 0) find(old.number) = old;
        }
      }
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
    const int band_shift = std::max(6, log2_above(span.end - span.start));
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
      const Then then = visit(node->entry);
      if (then == Then::Stop) return;
      if (then == Then::Keep) {
        link = &node->next;
      } else {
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
