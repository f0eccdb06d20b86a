#include "timing/dependences.h"

#include <map>

namespace jumar {
namespace {

// The latest users of each stretch of one memory.
class Users {
 public:
  // Calls found(need) for the earlier users that the access conflicts with.
  template <typename Found>
  void access(const BlockLog& log, int32_t node, const BlockLog::Reach& reach, Found found) {
    const auto first = split(reach.start), last = split(reach.end);
    const bool writes = reach.access != Access::Read;
    for (auto at = first; at != last; ++at) {
      auto& [writer, readers] = at->second;
      if (writer >= 0) found({writer, reach.access != Access::Write});
      if (writes) {
        for (const int32_t reader : readers) found({reader, false});
        continue;
      }
      const auto shares_lane = [&](int32_t other) { return log.nodes[other].lane == log.nodes[node].lane; };
      readers.erase(std::remove_if(readers.begin(), readers.end(), shares_lane), readers.end());
      readers.push_back(node);
    }
    if (!writes) return;
    stretches_.erase(first, last);
    stretches_[reach.start] = {node};
  }

 private:
  struct Stretch {
    int32_t writer = -1;
    std::vector<int32_t> readers{};  // since then; one for each lane
  };
  using Stretches = std::map<int64_t, Stretch>;  // each ends where the next starts

  Stretches::iterator split(int64_t address) {
    const auto next = stretches_.upper_bound(address);
    return stretches_.try_emplace(next, address, std::prev(next)->second);
  }

  Stretches stretches_{{INT64_MIN, {}}};
};

}  // namespace

Dependences::Dependences(const BlockLog& log) {
  std::map<int32_t, Users> memories;
  for (int32_t index = 0; index < static_cast<int32_t>(log.nodes.size()); ++index) {
    const auto found = [&](const Need& need) {
      if (need.node == index) return;
      const auto same = std::find_if(needs_.begin() + firsts_.back(), needs_.end(), [&](const Need& other) {
        return other.is_flow == need.is_flow && log.nodes[other.node].lane == log.nodes[need.node].lane;
      });
      if (same == needs_.end()) return needs_.push_back(need);
      same->node = std::max(same->node, need.node);
    };
    bool is_on_chip = false;
    for (const BlockLog::Reach& reach : log.reaches_of(index)) {
      memories[reach.memory].access(log, index, reach, found);
      is_on_chip = is_on_chip || reach.memory >= 0;
    }
    // With checks off, a function on V does not say what it touches.
    const BlockLog::Node& node = log.nodes[index];
    if (node.step == Step::Data && node.on(Pipe::V) && !is_on_chip) {
      const int32_t own = node.core() == 2 ? kSpaces : static_cast<int32_t>(Space::UB);
      memories[own].access(log, index, {0, INT64_MAX, own, Access::Update}, found);
    }
    firsts_.push_back(static_cast<uint32_t>(needs_.size()));
  }
}

}  // namespace jumar
