// The order of the loads and stores inside one call of a vector function, byte by byte.
#pragma once

#include <vector>

#include "check/address_log.h"

namespace jumar::trace {

// The bytes of one access, or a barrier, whose start holds its orders.
struct Stretch {
  int32_t point;
  int64_t start, end;
};

class Hazards {
 public:
  struct Hazard {
    Fault fault;
    Stretch shared;
    int32_t other;  // point
  };

  void start(const Plan& plan);
  // Takes the stretches in the order in which they ran. One that is not `suspect` conflicts with none.
  void add(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found);
  // The point that stored the latest of the bytes, if the call has stored them all; otherwise -1.
  int32_t storer_of(const Stretch& stretch) const;

 private:
  // When an access ran, times kPointFactor, plus its point. 0: none did.
  using Stamp = int64_t;
  using Stamps = std::vector<Stamp>;  // per byte

  void pass_barrier(uint32_t orders);
  void load(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found);
  void store(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found);
  Stamp newest(const Stamps& stamps, const Stretch& stretch) const;
  static bool unordered(const Plan& plan, Stamp earlier, Stamp ordered_up_to, const Stretch& stretch);
  static Hazard hazard(Fault fault, const Stretch& stretch, const Stamps& stamps, Stamp earlier);

  // Time runs on from call to call, so nothing need be cleared: stamps up to `started_` count as none.
  Stamp now_ = 0, started_ = 0;
  Stamps stored_, loaded_;
  // Accesses up to these are ordered before whatever comes now.
  Stamp stores_before_loads_ = 0, loads_before_stores_ = 0, stores_before_stores_ = 0;
  Stamp any_barrier_ = 0;
  // By load point: its latest access, and the stores that had ended before that one did.
  std::vector<Stamp> latest_, seen_stores_;
};

}  // namespace jumar::trace
