#include "timing/causes.h"

#include <optional>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "timing/dependences.h"

namespace jumar {
namespace {

// src/jumar/ir/outcome.py explains them.
enum class Cause : uint8_t { ShortRows, SingleBuffer, WideBarrier, Reloaded, Evicted };

struct Blame {
  int64_t times = 0, bytes = 0;
};
using Blames = std::map<int32_t, Blame>;  // by site
using Node = BlockLog::Node;

void lengthen_rows(BlockLog& log, Blames& blames) {
  for (Node& node : log.nodes) {
    if (node.short_run == 0 || node.on(Pipe::S)) continue;
    node.cache_work = node.amount;
    Blame& blame = blames[node.site];
    blame = {blame.times + 1, std::max<int64_t>(blame.bytes, node.short_run)};
  }
}

void keep_on_chip(BlockLog& log, Blames& blames) {
  std::array<std::unordered_set<uint64_t>, kCores> loaded;
  for (Node& node : log.nodes) {
    if (!node.reads_input || !node.on(Pipe::MTE2) || loaded[node.core()].insert(node.regions).second)
      continue;
    ++blames[node.site].times;
    blames[node.site].bytes += std::exchange(node.amount, 0);
    node.cycles = 1;
  }
}

// The data instructions on either side of a barrier, among those that it orders.
struct Gap {
  int32_t before, barrier, after;
};

// Leaves out a barrier that a signal follows, since the signal may rely on it.
std::vector<Gap> gaps_at_barriers(const BlockLog& log) {
  std::array<std::vector<int32_t>, kCores> programs;
  for (size_t index = 0; index < log.nodes.size(); ++index) {
    programs[log.nodes[index].core()].push_back(static_cast<int32_t>(index));
  }
  std::vector<Gap> gaps;
  const auto scan = [&](const std::vector<int32_t>& nodes, Step barrier) {
    int32_t before = -1;
    std::vector<int32_t> barriers;
    for (const int32_t index : nodes) {
      const Step step = log.nodes[index].step;
      if (step == barrier && before >= 0) barriers.push_back(index);
      if (step == Step::Set || step == Step::Arrive) barriers.clear();
      if (step != Step::Data) continue;
      for (const int32_t each : std::exchange(barriers, {})) gaps.push_back({before, each, index});
      before = index;
    }
  };
  for (std::vector<int32_t>& program : programs) {
    const auto rank = [&](int32_t index) { return std::pair(log.nodes[index].order, index); };
    std::sort(program.begin(), program.end(), [&](int32_t a, int32_t b) { return rank(a) < rank(b); });
    scan(program, Step::Drain);
  }
  for (const std::vector<int32_t>& lane : log.lanes) scan(lane, Step::Barrier);
  return gaps;
}

// Takes syncs out of a log, and leaves its instructions waiting for what they need.
class Rewiring {
 public:
  Rewiring(BlockLog& log, Blames& blames)
      : log_(log),
        blames_(blames),
        needs_(log),
        is_dropped_(log.nodes.size()),
        is_refill_(log.nodes.size()) {}

  // A barrier is too wide if the next instruction does not need the one before it, or if one on a single pipe
  // would do. With `to_flags`, so is a bar_all that a flag between those two could stand for.
  void narrow_barriers(const std::vector<Gap>& gaps, bool to_flags) {
    for (const auto& [before, barrier, after] : gaps) {
      const BlockLog::Range<Need> needs = needs_.of(after);
      const bool follows = std::any_of(needs.begin(), needs.end(),
                                       [last = before](const Need& need) { return need.node == last; });
      // Only a transfer keeps its own pipe's barrier waiting.
      is_dropped_[barrier] = node(barrier).step == Step::Drain
                                 ? to_flags || !follows || node(before).lane == node(after).lane
                                 : !follows && node(before).is_transfer();
      if (is_dropped_[barrier]) ++blames_[node(barrier).site].times;
    }
    apply();
  }

  // With a second buffer, a refill waits for the release before the latest.
  void double_buffers() {
    find_refills();
    for (const auto& [before, barrier, after] : gaps_at_barriers(log_)) {
      is_dropped_[barrier] = node(barrier).step == Step::Drain && awaits_release(after, node(before).lane);
      if (is_dropped_[barrier]) ++blames_[node(after).site].times;
    }
    apply();
  }

 private:
  const Node& node(size_t index) const { return log_.nodes[index]; }

  // The on-chip bytes that the instruction overwrites without reading them.
  std::optional<BlockLog::Reach> target_of(size_t index) const {
    const BlockLog::Range<BlockLog::Reach> reaches = log_.reaches_of(index);
    for (const BlockLog::Reach& reach : reaches) {
      const auto reads_it = [&](const BlockLog::Reach& other) {
        return other.access != Access::Write && other.memory == reach.memory && other.start == reach.start;
      };
      if (reach.memory >= 0 && std::none_of(reaches.begin(), reaches.end(), reads_it)) return reach;
    }
    return std::nullopt;
  }

  // A refill puts the next piece of a stream where the last one was. Streams go by tensor or by memory where
  // they can, so that a ping-pong whose halves are written out does not count as two single buffers.
  void find_refills() {
    std::map<std::tuple<int, int32_t, int32_t>, int64_t> latest;
    for (size_t index = 0; index < log_.nodes.size(); ++index) {
      const std::optional<BlockLog::Reach> target = target_of(index);
      const Node& filler = node(index);
      if (!target || filler.on(Pipe::S)) continue;
      const int32_t stream = filler.on(Pipe::V) ? filler.site : filler.buffer;
      int64_t& start = latest.try_emplace({filler.lane, target->memory, stream}, -1).first->second;
      is_refill_[index] = std::exchange(start, target->start) == target->start;
    }
  }

  // Whether all that a refill needs of another lane is to be done with the buffer.
  bool awaits_release(int32_t index, int lane) const {
    if (index < 0 || !is_refill_[index] || node(index).lane == lane) return false;
    bool awaits = false;
    for (const Need& need : needs_.of(index)) {
      if (node(need.node).lane != lane) continue;
      if (need.is_flow) return false;
      awaits = true;
    }
    return awaits;
  }

  // For each node, the first data instruction of its lane from there on, or -1.
  std::vector<int32_t> guarded_nodes() const {
    std::vector<int32_t> guarded(log_.nodes.size());
    for (const std::vector<int32_t>& lane : log_.lanes) {
      int32_t next = -1;
      for (auto at = lane.rbegin(); at != lane.rend(); ++at) {
        guarded[*at] = next = node(*at).step == Step::Data ? *at : next;
      }
    }
    return guarded;
  }

  void apply() {
    const std::vector<int32_t> guarded = guarded_nodes();
    std::vector<int32_t> signals;
    for (size_t index = 0; index < log_.nodes.size(); ++index) {
      const auto first = static_cast<uint32_t>(signals.size());
      if (is_dropped_[index]) {
        drop(index);
      } else {
        keep_signals(index, guarded[index], signals);
        add_needs(index, signals);
      }
      log_.nodes[index].first_signal = first;
    }
    log_.signals = std::move(signals);
  }

  void drop(size_t index) {
    Node& barrier = log_.nodes[index];
    const bool is_all = barrier.step == Step::Drain;
    std::fill_n(&latest_dropped_[is_all ? barrier.core() * kPipes : barrier.lane], is_all ? kPipes : 1,
                index);
    barrier.step = Step::Set;  // which nothing waits for
  }

  void keep_signals(size_t index, int32_t guarded, std::vector<int32_t>& signals) {
    for (int32_t signal : log_.signals_of(index)) {
      const int sender = node(signal).lane;
      if (awaits_release(guarded, sender)) {
        ++blames_[node(guarded).site].times;
        const auto key = std::tuple(node(index).lane, node(index).site, sender);
        signal = std::exchange(latest_releases_.try_emplace(key, -1).first->second, signal);
      }
      if (signal >= 0) signals.push_back(signal);
    }
  }

  // Those that a dropped barrier had met.
  void add_needs(size_t index, std::vector<int32_t>& signals) const {
    const int lane = node(index).lane;
    for (const Need& need : needs_.of(index)) {
      const Node& source = node(need.node);
      if (std::max(latest_dropped_[lane], latest_dropped_[source.lane]) <= need.node) continue;
      if ((source.lane != lane || source.is_transfer()) && (need.is_flow || !is_refill_[index])) {
        signals.push_back(need.node);
      }
    }
  }

  BlockLog& log_;
  Blames& blames_;
  Dependences needs_;
  std::vector<bool> is_dropped_, is_refill_;
  std::array<int32_t, kTimelineLanes> latest_dropped_{};
  std::map<std::tuple<int, int32_t, int>, int32_t> latest_releases_;
};

template <bool kToFlags>
void narrow_barriers(BlockLog& log, Blames& blames) {
  const std::vector<Gap> gaps = gaps_at_barriers(log);
  if (!gaps.empty()) Rewiring(log, blames).narrow_barriers(gaps, kToFlags);
}

void double_buffers(BlockLog& log, Blames& blames) { Rewiring(log, blames).double_buffers(); }

struct Saving {
  int64_t cycles = 0;
  Blames blames;
};

Saving saving_of(void (*remedy)(BlockLog&, Blames&), const Plan& plan, Logs logs, const Schedule& schedule) {
  Blames blames;
  for (auto& [block, log] : logs) remedy(log, blames);
  if (blames.empty()) return {};
  const Schedule better = replay(logs, plan.timing, plan.resident_blocks);
  // A replay that got stuck would seem to save all that it did not reach.
  if (better.events.size() < schedule.events.size()) return {};
  return {schedule.cycles - better.cycles, blames};
}

void write_cause(Cause cause, const Saving& saving, Writer writer) {
  std::vector<int64_t> words;
  for (const auto& [site, blame] : saving.blames) {
    if (blame.times > 0) words.insert(words.end(), {site, blame.times, blame.bytes});
  }
  if (saving.cycles > 0 && !words.empty()) writer.put(Record::Cause, cause, saving.cycles, words);
}

void write_evictions(const Plan& plan, const Logs& logs, const Schedule& schedule, Writer writer) {
  Blames blames;
  int64_t missed = 0;
  const auto count_misses = [&](const Schedule& run, int sign) {
    for (const TimedEvent& event : run.events) {
      if (event.cached || event.bytes == 0) continue;
      blames[event.place.site].times += sign;
      blames[event.place.site].bytes += sign * event.bytes;
      missed += event.bytes;
    }
  };
  count_misses(schedule, 1);
  if (missed <= plan.timing.cache_size) return;
  Timing endless = plan.timing;
  endless.cache_size = INT64_MAX;
  const Schedule better = replay(logs, endless, plan.resident_blocks);
  count_misses(better, -1);
  write_cause(Cause::Evicted, {schedule.cycles - better.cycles, blames}, writer);
}

}  // namespace

void write_causes(const Plan& plan, const Logs& logs, const Schedule& schedule, Writer writer) {
  const auto saving = [&](auto remedy) { return saving_of(remedy, plan, logs, schedule); };
  write_cause(Cause::ShortRows, saving(&lengthen_rows), writer);
  write_cause(Cause::SingleBuffer, saving(&double_buffers), writer);
  write_cause(Cause::Reloaded, saving(&keep_on_chip), writer);
  // The barriers that order something are blamed only if flags in their place gain 3% of the launch more.
  const Saving needless = saving(&narrow_barriers<false>), all = saving(&narrow_barriers<true>);
  write_cause(Cause::WideBarrier, 100 * (all.cycles - needless.cycles) > 3 * schedule.cycles ? all : needless,
              writer);
  write_evictions(plan, logs, schedule, writer);
}

}  // namespace jumar
