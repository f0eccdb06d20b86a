#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "exec/core.h"
#include "exec/host_cache.h"

namespace jumar {

// Keeps two threads from writing the same bytes of global memory at once, or one from polling them meanwhile.
class Claims {
 public:
  // Waits until the bytes are free, holding nothing meanwhile, so that no two cores wait for each other.
  void take(Core& core, const Span& span) {
    core.has_claims = true;
    std::unique_lock lock(mutex_);
    if (is_free(core, span)) return held_.push_back({&core, span});
    std::vector<Claim> wanted{{&core, span}};
    std::copy_if(held_.begin(), held_.end(), std::back_inserter(wanted), owned_by(core));
    drop(core);
    released_.wait(lock, [&] {
      return std::all_of(wanted.begin(), wanted.end(),
                         [&](const Claim& own) { return is_free(core, own.span); });
    });
    held_.insert(held_.end(), wanted.begin(), wanted.end());
  }

  void release(Core& core) {
    if (!std::exchange(core.has_claims, false)) return;
    const std::scoped_lock lock(mutex_);
    drop(core);
  }

 private:
  struct Claim {
    const Core* core;
    Span span;
  };
  struct Owned {
    const Core* core;
    bool operator()(const Claim& claim) const { return claim.core == core; }
  };

  static Owned owned_by(const Core& core) { return {&core}; }

  bool is_free(const Core& core, const Span& span) const {
    return std::none_of(held_.begin(), held_.end(),
                        [&](const Claim& claim) { return claim.core != &core && overlap(claim.span, span); });
  }

  void drop(const Core& core) {
    held_.erase(std::remove_if(held_.begin(), held_.end(), owned_by(core)), held_.end());
    released_.notify_all();
  }

  alignas(kHostLineBytes) std::mutex mutex_;
  std::vector<Claim> held_;
  std::condition_variable released_;
};

}  // namespace jumar
