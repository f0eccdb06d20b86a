// What one block ran, what each instruction waited for, and which bytes it reached.
#pragma once

#include <map>
#include <vector>

#include "exec/core.h"

namespace jumar {

constexpr int kTimelineLanes = kCores * kPipes;

struct BlockLog {
  struct Node {
    int32_t site, order;
    int32_t after;                       // the latest node on S when it was issued, or -1
    uint32_t first_signal, first_reach;  // its signals and reaches end where the next node's start
    uint8_t lane;
    Step step = Step::Data;
    int32_t cycles = 0;        // Data. Arrive, Meet: the channel
    int64_t amount = 0;        // Data: bytes of global memory. Arrive, Meet: the round
    int64_t cache_work = 0;    // those bytes, counting each short run as a whole cache line
    uint64_t regions = 0;      // a hash of where those bytes lie
    int32_t buffer = -1;       // that holds them
    int16_t short_run = 0;     // the bytes of such a run
    bool reads_input = false;  // the kernel never writes that buffer

    int core() const { return lane / kPipes; }
    bool on(Pipe pipe) const { return lane % kPipes == static_cast<int>(pipe); }
    bool is_transfer() const { return step == Step::Data && amount > 0; }
  };

  // From the first to the last byte of an access. Global memory is memory -1.
  struct Reach {
    int64_t start, end;
    int32_t memory;
    Access access;
  };

  // How often each stretch of a vector function has run, by the site of its call and the stretch's number.
  using Passes = std::map<std::pair<int32_t, int64_t>, int64_t>;

  template <typename Item>
  struct Range {
    const Item *first, *last;

    const Item* begin() const { return first; }
    const Item* end() const { return last; }
  };

  void add(const Pending& pending) {
    const Place& place = pending.place;
    const auto lane = static_cast<uint8_t>(place.core * kPipes + place.pipe);
    lanes[lane].push_back(static_cast<int32_t>(nodes.size()));
    nodes.push_back({place.site, place.order, pending.after, static_cast<uint32_t>(signals.size()),
                     static_cast<uint32_t>(reaches.size()), lane, pending.step, pending.channel,
                     pending.round});
  }

  int32_t latest(int core, int pipe) const {
    const std::vector<int32_t>& lane = lanes[core * kPipes + pipe];
    return lane.empty() ? -1 : lane.back();
  }

  // An access of the latest node.
  void add_touch(const Touch& touch, int memory, const Plan& plan) {
    const Span& span = touch.span;
    if (touch.space != Space::GM) return add_reach({span.start, span.end, memory, touch.access});
    Node& node = nodes.back();
    const bool is_short = 2 * span.run < plan.timing.cache_line;
    node.cache_work += is_short ? span.bytes() / span.run * plan.timing.cache_line : span.bytes();
    if (is_short) node.short_run = static_cast<int16_t>(span.run);
    for (const int64_t word : {span.start, span.end, span.run}) {
      node.regions = (node.regions + word) * kMixer;
    }
    node.buffer = touch.owner;
    node.reads_input = touch.owner >= 0 && plan.buffers()[touch.owner].written == 0;
    if (!node.reads_input) add_reach({span.start, span.end, -1, touch.access});
  }

  void end_instruction(int32_t cycles, int64_t gm_bytes) {
    Node& node = nodes.back();
    node.cycles = cycles;
    node.amount = gm_bytes;
    for (size_t at = 0; at < running_passes.size(); at += 2) {
      passes[{node.site, running_passes[at]}] += running_passes[at + 1];
    }
    running_passes.clear();
  }

  // The latest node waited for that one.
  void add_signal(int32_t node) {
    if (node >= 0 && node + size_t{1} < nodes.size()) signals.push_back(node);
  }

  Range<int32_t> signals_of(size_t index) const { return part(signals, &Node::first_signal, index); }
  Range<Reach> reaches_of(size_t index) const { return part(reaches, &Node::first_reach, index); }

  std::vector<Node> nodes;
  std::vector<int32_t> signals;
  std::vector<Reach> reaches;
  std::array<std::vector<int32_t>, kTimelineLanes> lanes;
  Passes passes;
  std::vector<int64_t> running_passes;  // as jumar_passes gave them; a function's twin gives them again

 private:
  static constexpr size_t kExactReaches = 16;  // of one node; each further one widens another

  void add_reach(const Reach& reach) {
    const bool is_full = reaches.size() >= nodes.back().first_reach + kExactReaches;
    for (size_t index = reaches.size(); is_full && index-- > nodes.back().first_reach;) {
      Reach& other = reaches[index];
      if (other.memory != reach.memory || other.access != reach.access) continue;
      other.start = std::min(other.start, reach.start);
      other.end = std::max(other.end, reach.end);
      return;
    }
    reaches.push_back(reach);
  }

  template <typename Item>
  Range<Item> part(const std::vector<Item>& items, uint32_t Node::* first, size_t index) const {
    const size_t last = index + 1 < nodes.size() ? nodes[index + 1].*first : items.size();
    return {items.data() + nodes[index].*first, items.data() + last};
  }
};

}  // namespace jumar
