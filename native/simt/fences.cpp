#include "simt/fences.h"

#include <algorithm>

#include "exec/launch.h"

namespace jumar::threads {

uint32_t Fences::News::covered_until(size_t thread) const {
  return covered && thread < covered->size() ? std::max(barrier, (*covered)[thread]) : barrier;
}

void Fences::join(News& news, const News& other) const {
  news.heard.join(other.heard);
  news.follows_fence = news.follows_fence || other.follows_fence;
  if (other.is_signalled) return;
  news.barrier = std::max(news.barrier, other.barrier);
  news.covered = history_.joined(news.covered, other.covered);
  news.is_signalled = false;
}

void Fences::start(Core& core, int64_t threads) {
  core_ = &core;
  ledger_ = &core.block->launch().ledger();
  if (!core.has_fences) {
    news_.assign(1, {});
    waiting_.clear();
  }
  core.has_fences = true;
  barrier();
  News all = news_[0];
  waiting_.resize(std::max<size_t>(threads, waiting_.size()));
  oldest_.resize(waiting_.size());
  // Times start again, and any fence covers what is left over.
  const std::scoped_lock lock(ledger_->mutex);
  for (size_t thread = 0; thread < waiting_.size(); ++thread) {
    for (const auto& batch : waiting_[thread])
      batch->time = batch->time <= all.covered_until(thread) ? 0 : History::kBeforeStart;
    oldest_[thread] = waiting_[thread].empty() ? kNever : waiting_[thread].front()->time;
  }
  all.barrier = 0;
  all.covered = nullptr;
  news_.assign(threads, all);
  between_threads_ = {};
}

bool Fences::overflowed() const {
  const std::scoped_lock lock(ledger_->mutex);
  return ledger_->overflowed();
}

Ledger::Entry Fences::add(int thread, const Point& point, int64_t address, uint64_t value, int64_t grain) {
  News& news = news_[thread];
  const bool is_atomic = point.kind == Kind::Atomic;
  if (point.space != Space::GM) {
    if (is_atomic && has_news_) {
      join(between_threads_, news);
      news = between_threads_;
    }
    return {};
  }
  if (grain == 0 && !is_atomic) return {};
  const std::scoped_lock lock(ledger_->mutex);
  const bool is_signal = is_atomic && news.follows_fence;
  Ledger::Entry rival;
  std::shared_ptr<Batch> batch;
  if (grain != 0) {
    // Whoever hears of a signal follows that atomic itself too.
    batch = is_signal ? new_batch(thread) : open_batch(thread);
    const Place& place = core_->running->place;
    const Viewpoint view{core_->pipes[place.pipe].known, place.block};
    for (int64_t byte = 0; byte < point.element; byte += grain) {
      const uint64_t piece = value >> 8 * byte & ~uint64_t{0} >> (64 - 8 * grain);
      const Ledger::Entry found = ledger_->add({batch, &point}, address + byte, piece, news.heard, view);
      if (found.batch) rival = found;
    }
  }
  if (is_signal) {
    signal(news, address, batch.get());
  } else if (is_atomic) {
    ledger_->listen(address, news.heard);
  }
  has_news_ = has_news_ || is_atomic;
  return rival;
}

std::shared_ptr<Batch> Fences::new_batch(int thread) const {
  return std::make_shared<Batch>(Batch{core_->running->place, history_.now(), thread, {}});
}

std::shared_ptr<Batch> Fences::open_batch(int thread) {
  Batches& batches = waiting_[thread];
  if (!batches.empty() && batches.back()->time == history_.now()) return batches.back();
  if (batches.size() == batches.capacity()) {
    const auto is_forgotten_by_ledger = [](const auto& batch) { return batch.use_count() == 1; };
    batches.erase(std::remove_if(batches.begin(), batches.end(), is_forgotten_by_ledger), batches.end());
    batches.reserve(2 * batches.size());
  }
  batches.push_back(new_batch(thread));
  oldest_[thread] = batches.front()->time;
  return batches.back();
}

void Fences::signal(News& news, int64_t address, Batch* own) {
  const Signalled signalled = ledger_->signal(address, news.heard);
  if (own != nullptr) own->signalled = signalled;
  if (news.is_signalled) return;
  for (size_t thread = 0; thread < waiting_.size(); ++thread) {
    const uint32_t until = news.covered_until(thread);
    if (oldest_[thread] > until) continue;
    Batches& batches = waiting_[thread];
    auto next = batches.begin();
    for (; next != batches.end() && (*next)->time <= until; ++next) (*next)->signalled = signalled;
    batches.erase(batches.begin(), next);
    oldest_[thread] = batches.empty() ? kNever : batches.front()->time;
  }
  news.is_signalled = true;
}

void Fences::fence(int thread) {
  join(news_[thread], {{}, history_.last_barrier(), history_.at_last_fence(thread), true, false});
  has_news_ = true;
}

void Fences::barrier() {
  if (!has_news_) return;
  News all;
  for (const News& news : news_) join(all, news);
  std::fill(news_.begin(), news_.end(), all);
  has_news_ = false;
}

void Fences::meet(int first_thread, uint32_t lanes) {
  if (!has_news_) return;
  News all;
  for_each_bit(lanes, [&](int lane) { join(all, news_[first_thread + lane]); });
  for_each_bit(lanes, [&](int lane) { news_[first_thread + lane] = all; });
}

}  // namespace jumar::threads
