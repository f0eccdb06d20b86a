// The threads of one SIMT block take turns on the host thread that runs their instruction.
#include "exec/launch.h"
#include "simt/element_access.h"

namespace jumar::threads {

class Team {
 public:
  Status run(Core& core, const Function& function, Program program, int64_t* shared, int64_t count) {
    core_ = &core;
    program_ = program;
    shared_ = shared;
    shared[kPasses] = 0;
    if (!core.has_threads) start(function, count);
    if (accesses_.marks().in_twin()) use_twin();
    const Status status = run_to_pause();
    core.has_threads = status != Status::Finished;
    core.paused = status == Status::Paused;
    return status;
  }

  Accesses& accesses() { return accesses_; }
  int running() const { return running_; }

 private:
  static constexpr int64_t kTank = 1 << 10;

  int64_t* frame(int thread) { return &frames_[thread * function_->frame_slots]; }
  int count() const { return static_cast<int>(stops_.size()); }

  int64_t plane_words() const { return count() * function_->frame_slots; }

  // What the threads hold so far is written. False if the launch is ending.
  bool use_twin() {
    const auto twin = reinterpret_cast<Program>(core_->block->launch().twin_of(*core_));
    if (twin == nullptr) return false;
    program_ = twin;
    if (!accesses_.marks().in_twin()) {
      frames_.resize(kPlanes * plane_words());
      std::memset(&frames_[plane_words()], kWritten, plane_words() * sizeof(int64_t));
    }
    std::fill_n(shared_ + kOfferWords, (kPlanes - 1) * kOfferWords, 0);
    accesses_.marks().begin_twin();
    return true;
  }

  Stop resume(int thread) {
    const Stop stop = program_(core_, frame(thread), shared_, plane_words() * int64_t{sizeof(int64_t)});
    accesses_.marks().close();
    if (stop != Stop::Marked) return stop;
    return use_twin() ? resume(thread) : Stop::Finished;
  }

  void start(const Function& function, int64_t threads) {
    Launch& launch = core_->block->launch();
    function_ = &function;
    backward_ = launch.plan().shuffled != 0 && launch.random() % 4 != 0;
    frames_.resize(threads * function.frame_slots);
    stops_.assign(threads, Stop::Ready);
    for (int thread = 0; thread < threads; ++thread) {
      frame(thread)[kResumePoint] = 0;
      frame(thread)[kFuel] = kTank;
      frame(thread)[kThread] = thread;
    }
    accesses_.start(*core_, function, threads);
  }

  Status run_to_pause() {
    const int warps = (count() + kWarp - 1) / kWarp;
    while (true) {
      bool out_of_fuel = false;
      for (int warp = 0; warp < warps; ++warp) {
        out_of_fuel = run_warp((backward_ ? warps - 1 - warp : warp) * kWarp) || out_of_fuel;
      }
      if (out_of_fuel) {
        accesses_.pause();
        return Status::Paused;
      }
      const Stop barrier = pass_barrier();
      if (barrier != Stop::Block) return barrier == Stop::Grid ? Status::AtGridBarrier : Status::Finished;
    }
  }

  // The lanes that are earliest in the text go first, so those that a branch parted meet again after it.
  // True if it ends because those are out of fuel.
  bool run_warp(int first) {
    const int lanes = std::min(kWarp, count() - first);
    uint32_t group = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      if (stops_[first + lane] == Stop::Ready || stops_[first + lane] == Stop::OutOfFuel) group |= 1U << lane;
    }
    while (true) {
      for (int turn = 0; turn < lanes; ++turn) {
        const int lane = backward_ ? lanes - 1 - turn : turn;
        if ((group >> lane & 1U) != 0) step(first + lane);
      }
      group = earliest_lanes(first, lanes);
      if (group == 0) return false;
      const Stop stop = stops_[first + __builtin_ctz(group)];
      if (stop == Stop::OutOfFuel) return true;
      if (stop == Stop::Warp) exchange(first, group);
    }
  }

  uint32_t earliest_lanes(int first, int lanes) {
    uint32_t group = 0;
    int64_t earliest = INT64_MAX;
    for (int lane = 0; lane < lanes; ++lane) {
      const Stop stop = stops_[first + lane];
      const int64_t point = frame(first + lane)[kResumePoint];
      if (stop < Stop::OutOfFuel || stop > Stop::Warp || point > earliest) continue;
      group = (point < earliest ? 0 : group) | 1U << lane;
      earliest = point;
    }
    return group;
  }

  void exchange(int first, uint32_t group) {
    shared_[kActive] = group;
    std::fill_n(shared_ + kOffers, kWarp, -1);
    for_each_bit(group, [&](int lane) { shared_[kOffers + lane] = frame(first + lane)[kOffered]; });
    for (int plane = 1; plane < kPlanes && accesses_.marks().in_twin(); ++plane) {
      int64_t* offers = shared_ + plane * kOfferWords + kOffers;
      std::fill_n(offers, kWarp, 0);
      for_each_bit(group,
                   [&](int lane) { offers[lane] = frame(first + lane)[plane * plane_words() + kOffered]; });
    }
    accesses_.meet(first, group);
  }

  void step(int thread) {
    shared_[kPasses] += frame(thread)[kFuel];
    running_ = thread;
    stops_[thread] = resume(thread);
    int64_t& fuel = frame(thread)[kFuel];
    if (stops_[thread] != Stop::OutOfFuel) {
      shared_[kPasses] -= fuel;
      return;
    }
    if (fuel > 0) core_->latest.site = static_cast<int32_t>(fuel - 1);
    fuel = kTank;
  }

  // Every thread has finished or waits at a barrier. Those that wait go on, even if the others never came.
  Stop pass_barrier() {
    const auto waits = [](Stop stop) { return stop != Stop::Finished; };
    const int leader = static_cast<int>(std::find_if(stops_.begin(), stops_.end(), waits) - stops_.begin());
    if (leader == count()) return Stop::Finished;
    const Stop barrier = stops_[leader];
    bool reported = false;
    for (int thread = 0; thread < count(); ++thread) {
      const bool finished = stops_[thread] == Stop::Finished;
      if (!finished) stops_[thread] = Stop::Ready;
      if (reported || (!finished && frame(thread)[kResumePoint] == frame(leader)[kResumePoint])) continue;
      const std::array<int64_t, 3> values{finished ? 0 : frame(thread)[kMeetingSite], thread, leader};
      jumar_report(core_, frame(leader)[kMeetingSite],
                   finished ? function_->left_early : function_->other_barrier, values.data(), values.size());
      reported = true;
    }
    accesses_.barrier();
    return barrier;
  }

  Core* core_ = nullptr;
  const Function* function_ = nullptr;
  Program program_ = nullptr;
  int64_t* shared_ = nullptr;
  std::vector<int64_t> frames_;
  std::vector<Stop> stops_;
  Accesses accesses_;
  int running_ = 0;
  bool backward_ = false;
};

extern "C" {

Status jumar_threads_run(Core* core, const Function* function, Program program, int64_t* shared,
                         int64_t count) {
  if (!core->team) core->team = std::make_shared<Team>();
  return core->team->run(*core, *function, program, shared, count);
}

void jumar_threads_review(Core* core) {
  core->team->accesses().declare();
  core->team->accesses().pause();
}

uint8_t* jumar_thread_access(Core* core, int64_t point, int64_t owner, int64_t start, int64_t offset,
                             uint64_t value) {
  return core->team->accesses().locate(core->team->running(), point, owner, start, offset, value);
}

void jumar_thread_fence(Core* core, int64_t beyond_block) {
  core->team->accesses().fence(core->team->running(), beyond_block != 0);
}
}

}  // namespace jumar::threads
