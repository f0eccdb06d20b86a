// Order that words of global memory make. An atomic that changes its element leaves there all that its pipe
// knows to be over, and one whose result the program uses learns what has been left. So a block that drains
// its pipes and then takes a ticket has handed its stores to whoever draws a later ticket; a block that does
// not drain has handed nothing. A plain read that a loop polls with learns likewise, from plain writes too.
#pragma once

#include <map>
#include <mutex>

#include "check/leftover_flags.h"
#include "check/scalar_caches.h"
#include "check/span_index.h"
#include "exec/core.h"

namespace jumar {

class Handovers {
 public:
  Handovers(const Plan& plan, Findings& findings) : sites_(plan.handover_sites), findings_(findings) {}

  bool are_used() const { return sites_.count > 0; }
  bool has_waits() const;
  Handover role_of(int64_t site) const;
  static bool polls(Handover role) { return role == Handover::Polls || role == Handover::PollsCache; }
  static bool waits(Handover role) { return polls(role) || role == Handover::Awaits; }

  // An atomic or a poll of the running instruction, with what its first bytes held before.
  struct Use {
    Use(const Touch& access, Queue& of_its_pipe, int64_t of_its_core);
    Touch touch;
    Queue& queue;
    int64_t deeds;  // how many accesses its core has made that were no polls
    uint64_t before;
  };

  // At the end of the instruction, while an atomic's bytes are still its own.
  struct Passed {
    bool has_listened, has_signalled;
  };
  Passed pass(const Use& use);
  // A plain write that may be polled for, before it happens: a poll that sees the value then hears of it.
  void announce(const Touch& write, const Clock& known, std::shared_ptr<CacheLine> line);
  // The latest writes to these bytes that the core has seen in memory by polling. It may write over them.
  std::vector<Touch> polled_before(const Touch& write);
  // Judges the scalar writes that were polled for, now that all their flushes have come.
  void finish();

 private:
  // What has been left at some bytes. The lanes of the last block to leave anything are not yet in the tree,
  // since that block is likely to come again.
  struct Word {
    Touch write;
    std::shared_ptr<CacheLine> line;  // that it went into
    Progress earlier;
    Lanes lanes{};
    std::map<std::pair<int32_t, int>, int32_t> polls;  // by block and core, the order of the first to see it
  };

  bool is_first_write(const Span& span);
  void listen(const Use& use, Handover role);
  Word& signal(const Touch& touch, Clock known);

  List<HandoverSite> sites_;
  Findings& findings_;
  std::mutex mutex_;
  SpanIndex<Word> words_{0};
  LeftoverFlags leftovers_;
  std::map<std::shared_ptr<CacheLine>, std::pair<Touch, Touch>> polled_lines_;  // with the write and a poll
};

}  // namespace jumar
