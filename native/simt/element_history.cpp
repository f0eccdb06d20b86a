#include "simt/element_history.h"

#include <algorithm>
#include <cstring>

#include "exec/core.h"

namespace jumar::threads {
namespace {

uint64_t low_bytes(uint64_t value, int shift) { return value & ~uint64_t{0} >> (64 - (8 << shift)); }

}  // namespace

void History::start(int64_t threads, int64_t most_bytes) {
  forget();
  threads_.assign(threads, {});
  published_.clear();
  has_fence_ = false;
  most_bytes_ = most_bytes;
  last_barrier_ = kBeforeStart;
  now_ = kBeforeStart + 1;
  overflowed_ = false;
}

void History::forget() {
  if (pages_.empty()) return;
  pages_ = decltype(pages_)();
  recent_ = {};
  cell_bytes_ = 0;
}

void History::check_size() {
  const auto clock_bytes = static_cast<int64_t>(published_.size() * threads_.size() * sizeof(uint32_t));
  if (cell_bytes_ + clock_bytes <= most_bytes_) return;
  forget();
  published_.clear();
  overflowed_ = true;
}

History::Page& History::page_at(int64_t address, int shift) {
  const int64_t number = address >> kPageShift;
  auto& [cached, page] = recent_[static_cast<uint64_t>(number) * kMixer >> 56];
  if (page == nullptr || cached != number) {
    check_size();
    cached = number;
    page = &pages_[number];
  }
  const auto cells_before = static_cast<int64_t>(page->cells.size());
  if (page->cells.empty()) {
    *page = {shift, std::vector<Cell>(kPageBytes >> shift)};
  } else if (shift < page->shift) {
    const int finer = page->shift - shift;
    std::vector<Cell> cells(kPageBytes >> shift);
    for (size_t index = 0; index < cells.size(); ++index) {
      cells[index] = page->cells[index >> finer];
      cells[index].value = low_bytes(cells[index].value >> (index % (1U << finer) * (8U << shift)), shift);
    }
    *page = {shift, std::move(cells)};
  }
  cell_bytes_ += (static_cast<int64_t>(page->cells.size()) - cells_before) * int64_t{sizeof(Cell)};
  return *page;
}

bool History::follows(int thread, const Stamp& earlier) const {
  if (earlier.time <= last_barrier_ || earlier.thread == thread) return true;
  const Knowledge& known = threads_[thread].known;
  return known && (*known)[earlier.thread] >= earlier.time;
}

History::Verdict History::add(int thread, int64_t point, Kind kind, int64_t address, int64_t size,
                              uint64_t value) {
  Stamp stamp{now_, static_cast<uint16_t>(thread), static_cast<uint16_t>(point)};
  if (kind == Kind::Atomic && has_fence_) {
    pass_through_atomic(thread, address);
    // Whoever learns of the fence through this atomic also follows the atomic itself.
    if (threads_[thread].fenced != 0) stamp.time = threads_[thread].fenced;
  }
  Verdict verdict{{}, true};
  const int shift = __builtin_ctzll(address | size);
  for (int64_t done = 0; done < size;) {
    Page& page = page_at(address + done, shift);
    Cell& cell = page.cells[((address + done) & (kPageBytes - 1)) >> page.shift];
    visit(cell, stamp, kind, low_bytes(value >> (8 * done), page.shift), verdict);
    done += int64_t{1} << page.shift;
  }
  return verdict;
}

void History::visit(Cell& cell, Stamp stamp, Kind kind, uint64_t value, Verdict& verdict) const {
  const auto check = [&](const Stamp& earlier) {
    if (!follows(stamp.thread, earlier)) verdict.rival = earlier;
  };
  verdict.was_written = verdict.was_written && (cell.writes[0].time != 0 || cell.atomics[0].time != 0);
  if (kind != Kind::Read) std::for_each(cell.reads.begin(), cell.reads.end(), check);
  if (kind != Kind::Atomic) std::for_each(cell.atomics.begin(), cell.atomics.end(), check);
  const bool repeats_value = kind == Kind::Write && value == cell.value;
  if (!repeats_value) std::for_each(cell.writes.begin(), cell.writes.end(), check);
  if (kind == Kind::Write && !repeats_value) cell.writes = {};
  if (kind == Kind::Write) cell = {cell.writes, {}, {}, value};
  // Two accesses stand for all, so they should be as far apart as possible: in two warps.
  auto& [first, second] = *std::array{&cell.reads, &cell.writes, &cell.atomics}[static_cast<size_t>(kind)];
  if (follows(stamp.thread, first)) {
    first = stamp;
  } else if (follows(stamp.thread, second) || first.thread / kWarp == second.thread / kWarp) {
    second = stamp;
  }
}

void History::rewrite(int64_t start, int64_t end) {
  while (start < end) {
    const int64_t stop = std::min(end, (start | (kPageBytes - 1)) + 1);
    if (const auto found = pages_.find(start >> kPageShift); found != pages_.end()) {
      const auto& [shift, cells] = found->second;
      for (int64_t at = start; at < stop; at += int64_t{1} << shift) {
        const Cell& cell = cells[(at & (kPageBytes - 1)) >> shift];
        if (cell.writes[0].time != 0 && cell.atomics[0].time == 0)
          std::memcpy(Bounds{}.at(at), &cell.value, size_t{1} << shift);
      }
    }
    start = stop;
  }
}

void History::barrier() {
  last_barrier_ = now_;
  std::fill(threads_.begin(), threads_.end(), Thread{});
  published_.clear();
  has_fence_ = false;
  tick();
}

void History::meet(int first_thread, uint32_t lanes) {
  if (pages_.empty()) return;
  Knowledge all, previous;
  for_each_bit(lanes, [&](int lane) {
    const Knowledge& known = threads_[first_thread + lane].known;
    if (known != previous) all = joined(all, previous = known);
  });
  std::vector<uint32_t> times = copy_of(all);
  for_each_bit(lanes, [&](int lane) { times[first_thread + lane] = now_; });
  all = std::make_shared<const std::vector<uint32_t>>(std::move(times));
  for_each_bit(lanes, [&](int lane) { threads_[first_thread + lane].known = all; });
  tick();
}

void History::fence(int thread) {
  Thread& own = threads_[thread];
  std::vector<uint32_t> times = copy_of(own.known);
  times[thread] = own.fenced = now_;
  own.released = std::make_shared<const std::vector<uint32_t>>(std::move(times));
  has_fence_ = true;
  tick();
}

void History::pass_through_atomic(int thread, int64_t address) {
  Thread& own = threads_[thread];
  if (!own.released && published_.count(address) == 0) return;
  Knowledge& published = published_[address];
  published = joined(published, own.released);
  own.known = joined(own.known, published);
}

std::vector<uint32_t> History::copy_of(const Knowledge& knowledge) const {
  return knowledge ? *knowledge : std::vector<uint32_t>(threads_.size());
}

History::Knowledge History::joined(const Knowledge& first, const Knowledge& second) const {
  if (!first || !second || first == second) return first ? first : second;
  std::vector<uint32_t> times = copy_of(first);
  std::transform(times.begin(), times.end(), second->begin(), times.begin(),
                 [](uint32_t one, uint32_t other) { return std::max(one, other); });
  return std::make_shared<const std::vector<uint32_t>>(std::move(times));
}

void History::tick() {
  if (++now_ != 0) return;
  start(static_cast<int64_t>(threads_.size()), most_bytes_);
  overflowed_ = true;
}

}  // namespace jumar::threads
