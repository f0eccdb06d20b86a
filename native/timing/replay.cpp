#include "timing/replay.h"

#include <cmath>
#include <list>
#include <optional>
#include <queue>
#include <unordered_map>
#include <utility>

namespace jumar {
namespace {

// A time, and the event whose end it stems from.
struct Moment {
  double time = 0;
  int32_t event = -1;
  int32_t wait_site = -1;    // of the wait that passed it to this pipe
  int32_t signal_site = -1;  // of the set or unlock that ended that wait

  Moment operator+(double delay) const { return {time + delay, event, wait_site, signal_site}; }
  Moment seen_at(int32_t site) const { return {time, event, site, signal_site}; }
  void raise(const Moment& other) {
    if (other.time > time) *this = other;
  }
};

struct LaneReplay {
  size_t next = 0;
  bool transferring = false, cached = false;
  Moment free;  // for its next instruction
  Moment done;  // all its results have arrived
  double idle_since = 0;
};

struct BlockReplay {
  int32_t index;
  const BlockLog& log;
  Moment start;
  std::vector<std::optional<Moment>> done;  // per node
  size_t left;
  std::array<LaneReplay, kTimelineLanes> lanes{};
};

// A transfer that starts or ends. With no block: a core has come free.
struct Alarm {
  double at;
  int64_t serial;
  BlockReplay* block;
  int lane;
  int32_t event = -1;  // the last one on the core that has come free

  bool operator<(const Alarm& other) const { return std::tie(at, serial) > std::tie(other.at, other.serial); }
};

// All its transfers move at one rate, so they end in the order of `moved` at their start plus their size.
struct Channel {
  double bandwidth, core_bandwidth;
  double moved = 0;  // the bytes that a transfer running since the start would have moved
  std::priority_queue<Alarm> transfers{};

  double rate() const {
    return std::min(core_bandwidth, bandwidth / std::max(1.0, static_cast<double>(transfers.size())));
  }
  double next_end(double now) const {
    return transfers.empty() ? INFINITY : now + (transfers.top().at - moved) / rate();
  }
};

// Holds a region until as many new bytes as its size have come in since that region's last use.
class L2Cache {
 public:
  explicit L2Cache(int64_t size) : size_(size) {}

  bool access(uint64_t region, int64_t bytes) {
    const auto [entry, is_new] = last_use_.try_emplace(region, 0);
    const bool hit = !is_new && admitted_ - entry->second + bytes <= size_;
    if (!hit) admitted_ += bytes;
    entry->second = admitted_;
    return hit;
  }

 private:
  int64_t size_, admitted_ = 0;
  std::unordered_map<uint64_t, int64_t> last_use_;
};

class Replay {
 public:
  Replay(const Logs& logs, const Timing& timing, int64_t resident_blocks)
      : timing_(timing), logs_(logs), next_log_(logs.begin()) {
    for (const auto& [index, log] : logs) {
      for (const BlockLog::Node& node : log.nodes) {
        if (node.step == Step::Arrive) ++rounds_[{node.cycles, node.amount}].missing;
      }
    }
    for (int64_t slot = 0; slot < resident_blocks; ++slot) starts_.push({0, serial_++, nullptr, 0});
  }

  Schedule run() {
    while (!starts_.empty() || !memory_.transfers.empty() || !cached_.transfers.empty()) {
      step();
      while (std::exchange(round_completed_, false)) {
        for (BlockReplay& block : blocks_) advance(block);
      }
    }
    return {std::move(events_), end_.event, std::llround(end_.time)};
  }

 private:
  struct Round {
    int64_t missing = 0;
    Moment done;
  };

  static const BlockLog::Node& head(const BlockReplay& block, int lane) {
    return block.log.nodes[block.log.lanes[lane][block.lanes[lane].next]];
  }

  void step() {
    Channel& first = cached_.next_end(now_) < memory_.next_end(now_) ? cached_ : memory_;
    const double next_end = first.next_end(now_);
    const bool ends = starts_.empty() || next_end <= starts_.top().at;
    std::priority_queue<Alarm>& alarms = ends ? first.transfers : starts_;
    const Alarm alarm = alarms.top();
    const double time = std::max(now_, ends ? next_end : alarm.at);
    for (Channel* channel : {&memory_, &cached_}) channel->moved += (time - now_) * channel->rate();
    now_ = time;
    alarms.pop();
    if (ends) {
      alarm.block->lanes[alarm.lane].transferring = false;
      finish(*alarm.block, alarm.lane, now_);
      advance(*alarm.block);
    } else if (alarm.block != nullptr) {
      const BlockLog::Node& node = head(*alarm.block, alarm.lane);
      const bool hit = alarm.block->lanes[alarm.lane].cached = cache_.access(node.regions, node.amount);
      Channel& channel = hit ? cached_ : memory_;
      // A miss passes through the cache too, which is the slower of the two if its runs are short.
      const double in_cache = static_cast<double>(node.cache_work) * channel.bandwidth / cached_.bandwidth;
      const double end = channel.moved + std::max(static_cast<double>(node.amount), in_cache);
      channel.transfers.push({end, serial_++, alarm.block, alarm.lane});
    } else {
      start_block({now_, alarm.event});
    }
  }

  void start_block(const Moment& start) {
    blocks_.remove_if([](const BlockReplay& block) { return block.left == 0; });
    if (next_log_ == logs_.end()) return;
    const auto& [index, log] = *next_log_++;
    BlockReplay& block = blocks_.emplace_back(BlockReplay{index, log, start, {}, log.nodes.size()});
    block.done.resize(log.nodes.size());
    block.lanes.fill({0, false, false, start, start, now_});
    if (block.left == 0) starts_.push({now_, serial_++, nullptr, 0, start.event});
    advance(block);
  }

  // Times all that does not depend on a transfer still under way.
  void advance(BlockReplay& block) {
    for (bool moved = true; std::exchange(moved, false);) {
      for (int lane = 0; lane < kTimelineLanes; ++lane) {
        LaneReplay& state = block.lanes[lane];
        while (!state.transferring && state.next < block.log.lanes[lane].size() && begin(block, lane)) {
          moved = true;
          state.transferring = head(block, lane).is_transfer();
          if (state.transferring) {
            starts_.push({state.free.time, serial_++, &block, lane});
          } else {
            finish(block, lane, 0);
          }
        }
      }
    }
  }

  // Moves the lane's `free` to the start of its next node. False if that is not known yet.
  bool begin(BlockReplay& block, int lane) {
    const BlockLog& log = block.log;
    const size_t index = log.lanes[lane][block.lanes[lane].next];
    const BlockLog::Node& node = log.nodes[index];
    const std::optional<Moment> after = node.after < 0 ? block.start : block.done[node.after];
    if (!after) return false;
    Moment start = block.lanes[lane].free;
    const int64_t issued = node.order - 1 - (node.after < 0 ? 0 : log.nodes[node.after].order);
    start.raise(*after + static_cast<double>(issued * timing_.issue_cycles));
    const auto latency = static_cast<double>(timing_.sync_latency);
    for (const int32_t signal : log.signals_of(index)) {
      const std::optional<Moment>& sent = block.done[signal];
      if (!sent) return false;
      start.raise(sent->seen_at(node.site) + latency);
    }
    if (node.step == Step::Meet) {
      const Round& round = rounds_[{node.cycles, node.amount}];
      if (round.missing > 0) return false;
      start.raise(round.done.seen_at(node.site) + latency);
    }
    if (node.step == Step::Barrier) start.raise(block.lanes[lane].done.seen_at(node.site));
    block.lanes[lane].free = start;
    return true;
  }

  void finish(BlockReplay& block, int lane, double transferred) {
    LaneReplay& state = block.lanes[lane];
    const BlockLog::Node& node = head(block, lane);
    if (node.step == Step::Data) {
      const Moment start = state.free;
      state.free = {std::max(start.time + node.cycles, transferred), static_cast<int32_t>(events_.size())};
      add_event(block.index, node, start, state);
      state.idle_since = state.free.time;
      const bool is_dma = node.is_transfer() && !node.on(Pipe::S);
      state.done.raise(state.free + static_cast<double>(is_dma ? timing_.memory_latency : 0));
    }
    state.done.raise(state.free);
    end_.raise(state.done);
    Moment done = state.done;
    if (node.step == Step::Set || node.step == Step::Unlock || node.step == Step::Arrive) {
      done.signal_site = node.site;
    }
    block.done[block.log.lanes[lane][state.next++]] = done;
    if (node.step == Step::Arrive) {
      Round& round = rounds_[{node.cycles, node.amount}];
      round.done.raise(done);
      round_completed_ = --round.missing == 0 || round_completed_;
    }
    if (--block.left > 0) return;
    Moment last;
    for (const LaneReplay& each : block.lanes) last.raise(each.done);
    starts_.push({last.time, serial_++, nullptr, 0, last.event});
  }

  void add_event(int32_t block, const BlockLog::Node& node, const Moment& start, const LaneReplay& state) {
    const Place place{node.site, block, node.order, static_cast<uint8_t>(node.core()),
                      static_cast<uint8_t>(node.lane % kPipes)};
    const int64_t from = std::llround(start.time), to = std::llround(state.free.time);
    const int64_t stall = from - std::llround(state.idle_since);
    const auto alone = static_cast<int32_t>(static_cast<double>(node.amount) / timing_.core_bandwidth);
    events_.push_back({place, from, to, stall, node.amount, std::max(node.cycles, alone), start.event,
                       start.wait_site, start.signal_site, node.is_transfer() && state.cached});
  }

  const Timing& timing_;
  const Logs& logs_;
  Logs::const_iterator next_log_;
  std::list<BlockReplay> blocks_;
  std::priority_queue<Alarm> starts_;
  Channel memory_{timing_.chip_bandwidth, timing_.core_bandwidth};
  Channel cached_{timing_.cache_bandwidth, timing_.core_bandwidth};
  L2Cache cache_{timing_.cache_size};
  std::map<std::pair<int32_t, int64_t>, Round> rounds_;
  std::vector<TimedEvent> events_;
  Moment end_;
  double now_ = 0;
  int64_t serial_ = 0;
  bool round_completed_ = false;
};

}  // namespace

Schedule replay(const Logs& logs, const Timing& timing, int64_t resident_blocks) {
  return Replay(logs, timing, resident_blocks).run();
}

}  // namespace jumar
