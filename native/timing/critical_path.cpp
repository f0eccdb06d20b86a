#include "timing/critical_path.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace jumar {
namespace {

struct SiteTotal {
  Place place;
  int64_t count = 0, busy = 0, stall = 0, bytes = 0, cached_bytes = 0, critical = 0, end = 0, work = 0;
  std::map<int32_t, int64_t> stall_by_cause;

  int32_t longest_cause() const {
    const auto longest = std::max_element(stall_by_cause.begin(), stall_by_cause.end(),
                                          [](const auto& a, const auto& b) { return a.second < b.second; });
    return longest == stall_by_cause.end() ? -1 : longest->first;
  }
};

int32_t site_of_cause(const std::vector<TimedEvent>& events, const TimedEvent& event) {
  return event.cause < 0 ? -1 : events[event.cause].place.site;
}

std::vector<int32_t> choose_events(const Schedule& schedule, const std::set<int32_t>& favoured, size_t most) {
  const std::vector<TimedEvent>& events = schedule.events;
  std::vector<int32_t> chosen(events.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (events.size() <= most) return chosen;
  const int32_t last_block = schedule.last < 0 ? 0 : events[schedule.last].place.block;
  const auto block_of = [&](int32_t index) { return events[index].place.block; };
  const auto rank = [&](int32_t index) {
    const int32_t block = block_of(index);
    return std::tuple(favoured.count(block) == 0, block != last_block, block, events[index].start, index);
  };
  const auto cut = chosen.begin() + static_cast<ptrdiff_t>(most);
  std::nth_element(chosen.begin(), cut, chosen.end(),
                   [&](int32_t a, int32_t b) { return rank(a) < rank(b); });
  const int32_t split_block = block_of(*cut);
  const auto is_split = [&](int32_t index) { return block_of(index) == split_block; };
  const bool keeps_start = split_block == last_block || favoured.count(split_block) > 0;
  chosen.erase(keeps_start ? cut : std::remove_if(chosen.begin(), cut, is_split), chosen.end());
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace

void mark_critical_path(Schedule& schedule) {
  int64_t cycles = schedule.cycles;
  for (int32_t index = schedule.last; index >= 0; index = schedule.events[index].cause) {
    TimedEvent& event = schedule.events[index];
    event.critical = cycles - (event.cause < 0 ? 0 : event.start);
    cycles = event.start;
  }
}

void write_totals(const std::vector<TimedEvent>& events, Writer writer) {
  std::map<std::tuple<int32_t, int, int, int32_t>, SiteTotal> totals;
  for (const TimedEvent& event : events) {
    const Place& place = event.place;
    SiteTotal& total = totals[{place.block, place.core, place.pipe, place.site}];
    total.place = place;
    ++total.count;
    total.busy += event.end - event.start;
    total.work += event.work;
    total.stall += event.stall;
    total.bytes += event.bytes;
    total.cached_bytes += event.cached ? event.bytes : 0;
    total.critical += std::max<int64_t>(event.critical, 0);
    total.end = event.end;
    if (event.stall > 0) total.stall_by_cause[site_of_cause(events, event)] += event.stall;
  }
  for (const auto& [key, total] : totals) {
    writer.put(Record::SiteTime, total.place, total.count, total.busy, total.stall, total.bytes,
               total.cached_bytes, total.critical, total.end, total.longest_cause(), total.work);
  }
}

int64_t write_events(const Schedule& schedule, const std::set<int32_t>& favoured, int64_t most,
                     Writer writer) {
  const std::vector<TimedEvent>& events = schedule.events;
  const std::vector<int32_t> chosen = choose_events(schedule, favoured, most);
  for (const int32_t index : chosen) {
    const TimedEvent& event = events[index];
    const auto cause = std::lower_bound(chosen.begin(), chosen.end(), event.cause);
    const bool has_cause = cause != chosen.end() && *cause == event.cause;
    writer.put(Record::Event, event.place, event.start, event.end, event.stall, event.bytes,
               has_cause ? cause - chosen.begin() : -1, site_of_cause(events, event), event.wait_site,
               event.signal_site, event.cached, event.critical >= 0);
  }
  return static_cast<int64_t>(events.size() - chosen.size());
}

}  // namespace jumar
