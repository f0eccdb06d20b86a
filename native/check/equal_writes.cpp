#include "check/equal_writes.h"

#include <cstring>
#include <string_view>

#include "exec/stage.h"

namespace jumar {
namespace {

constexpr int64_t kStretch = 4096;  // bytes compared at a time

// Copies out part of a write's runs.
void recall(const Written& written, int64_t offset, int64_t size, uint8_t* target) {
  const std::vector<uint8_t>& bytes = written.content->bytes;
  if (written.touch.has(kUniform)) {
    for (int64_t at = 0; at < size; ++at) target[at] = bytes[(offset + at) % bytes.size()];
  } else {
    std::memcpy(target, &bytes[offset], size);
  }
}

// The spans of the writes that race with `rival` and that `written`'s core made after it.
void add_later_writes(const Written& written, const Written& rival, std::vector<const Span*>& spans) {
  const Place& place = written.touch.place;
  for (const Written* other : rival.rivals) {
    if (other->touch.place.same_core(place) && other->touch.place.order > place.order) {
      spans.push_back(&other->touch.span);
    }
  }
}

bool surely_equal(const Written& first, const Written& second) {
  return first.content == second.content && first.touch.span == second.touch.span;
}

}  // namespace

uint64_t digest_of(const Span& span, uintptr_t base) {
  uint64_t digest = span.run;
  for_each_run(span, [&](int64_t start) {
    const std::string_view run(reinterpret_cast<const char*>(base + start), span.run);
    digest = (digest ^ digest >> 29) * kMixer + std::hash<std::string_view>()(run);
  });
  return digest;
}

void EqualWrites::record(Written& written) {
  const Touch& touch = written.touch;
  const bool uniform = touch.has(kUniform);
  const Span span =
      uniform ? Span::dense(touch.span.start, std::min<int64_t>(touch.element, touch.span.run)) : touch.span;
  const uint64_t digest = digest_of(span, 0);
  written.content = nullptr;
  std::weak_ptr<const Content>& known = contents_[digest];
  written.content = known.lock();
  if (written.content) return;

  const std::shared_ptr<Content> content(new Content{digest, {}}, [this](const Content* dead) {
    kept_bytes_ -= static_cast<int64_t>(dead->bytes.size());
    contents_.erase(dead->digest);
    delete dead;
  });
  kept_bytes_ += span.bytes();
  content->bytes.reserve(span.bytes());
  for_each_run(span, [&](int64_t start) {
    const uint8_t* run = Bounds{}.at(start);
    content->bytes.insert(content->bytes.end(), run, run + span.run);
  });
  known = written.content = content;
}

void EqualWrites::set_rivals(const std::shared_ptr<Written>& written,
                             std::vector<std::shared_ptr<Written>>& rivals) {
  if (written->rivals.empty()) contested_.push_back(written);
  written->rivals.clear();
  for (const std::shared_ptr<Written>& rival : rivals) {
    written->rivals.push_back(rival.get());
    if (rival->rivals.empty()) contested_.push_back(rival);
    const auto at = std::lower_bound(rival->rivals.begin(), rival->rivals.end(), written.get());
    if (at == rival->rivals.end() || *at != written.get()) rival->rivals.insert(at, written.get());
  }
}

bool EqualWrites::differ(const Written& first, const Written& second,
                         const std::vector<const Span*>& overwriters) {
  if (surely_equal(first, second)) return false;
  return any_shared(first.touch.span, second.touch.span, [&](const Shared& shared) {
    std::array<uint8_t, kStretch> mine, theirs;
    for (int64_t done = 0; done < shared.size; done += kStretch) {
      const Span stretch = Span::dense(shared.start + done, std::min(kStretch, shared.size - done));
      recall(first, shared.first_offset + done, stretch.run, mine.data());
      recall(second, shared.second_offset + done, stretch.run, theirs.data());
      for (const Span* overwriter : overwriters) {
        any_shared(stretch, *overwriter, [&](const Shared& gone) {
          std::memcpy(&mine[gone.first_offset], &theirs[gone.first_offset], gone.size);
          return false;
        });
      }
      if (std::memcmp(mine.data(), theirs.data(), stretch.run) != 0) return true;
    }
    return false;
  });
}

// Where a core wrote bytes again, they are judged in the later write's pairs.
void EqualWrites::judge_rivals(Findings& findings, const Progress* horizon) {
  const auto first_over = std::partition(contested_.begin(), contested_.end(), [&](const auto& written) {
    return horizon != nullptr && !is_over(written->touch.place, *horizon);
  });
  const std::vector<std::shared_ptr<Written>> over(first_over, contested_.end());
  contested_.erase(first_over, contested_.end());
  std::vector<const Span*> overwriters;
  for (const std::shared_ptr<Written>& written : over) {
    for (const Written* rival : written->rivals) {
      if (rival < written.get() || surely_equal(*written, *rival)) continue;
      overwriters.clear();
      add_later_writes(*written, *rival, overwriters);
      add_later_writes(*rival, *written, overwriters);
      if (!differ(*written, *rival, overwriters)) continue;
      const bool across = written->touch.place.block != rival->touch.place.block;
      findings.race({across ? RaceKind::BetweenBlocks : RaceKind::BetweenCores, true}, written->touch,
                    rival->touch);
    }
  }
  for (const std::shared_ptr<Written>& written : over) written->rivals.clear();
}

}  // namespace jumar
