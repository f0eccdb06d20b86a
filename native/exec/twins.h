#pragma once

#include <map>
#include <mutex>

#include "abi/plan.h"

namespace jumar {

// The addresses of the twins that a launch has asked for. Python compiles each at its first need.
class Twins {
 public:
  // `ask(call)` calls Python. 0 if the launch is ending.
  template <typename Ask>
  int64_t find(int core, int64_t number, Ask ask) {
    const std::scoped_lock lock(mutex_);
    int64_t& address = addresses_[{core != 0, number}];
    if (address == 0) ask(Call{kTwinCall, number, 0, core, &address, 1});
    return address;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<bool, int64_t>, int64_t> addresses_;
};

}  // namespace jumar
