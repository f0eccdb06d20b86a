// Order that atomics make. One that changes its element leaves there all that its pipe knows to be over, and
// one whose result the program uses learns what has been left. So a block that drains its pipes and then
// takes a ticket has handed its stores to whoever draws a later ticket; a block that does not drain has
// handed nothing.
#pragma once

#include <mutex>

#include "abi/plan.h"
#include "check/span_index.h"
#include "exec/core.h"

namespace jumar {

class Handovers {
 public:
  explicit Handovers(const Plan& plan) : listeners_(plan.listeners) {}

  bool are_used() const { return listeners_.count > 0; }
  bool is_listener(int64_t site) const {
    return std::binary_search(listeners_.items, listeners_.items + listeners_.count, site);
  }

  // An atomic access of the running instruction, with what its first bytes held before.
  struct Use {
    Use(const Touch& atomic, Clock& of_its_pipe);
    Touch touch;
    Clock& known;
    uint64_t before;
  };

  // At the end of the instruction, while the bytes are still its own.
  void pass(const Use& use);

 private:
  // What has been left at some bytes. The lanes of the last block to leave anything are not yet in the tree,
  // since that block is likely to come again.
  struct Word {
    Span span;
    Progress earlier;
    int32_t block = 0;
    Lanes lanes{};
  };

  void listen(const Touch& touch, Clock& known);
  void signal(const Touch& touch, Clock known);

  List<int64_t> listeners_;
  std::mutex mutex_;
  SpanIndex<Word> words_{0};
};

}  // namespace jumar
