#include "exec/pool.h"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <vector>

#include "exec/block.h"

namespace jumar {
namespace {

constexpr size_t kStackBytes = size_t{16} << 20;  // instructions keep whole tiles on the stack
constexpr size_t kMostSpareBlocks = 64;

struct Job {
  const std::function<void()>& work;
  int64_t wanted;
  int64_t active = 0;
};

struct Pool {
  std::mutex mutex;
  std::condition_variable posted, left;
  std::vector<Job*> jobs;
  int64_t threads = 0;
  std::vector<std::unique_ptr<Block>> blocks;
};

// Never destroyed, since its threads outlive `main`, and after a fork its locks may be held for ever.
Pool& the_pool() {
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  return *pool;
}

// A fork during another thread's first call would leave the child waiting for that call to end.
[[gnu::constructor]] void make_pool_on_load() { the_pool(); }

void* help(void* /*unused*/) {
  Pool& pool = the_pool();
  std::unique_lock lock(pool.mutex);
  for (;;) {
    pool.posted.wait(lock, [&] { return !pool.jobs.empty(); });
    Job& job = *pool.jobs.front();
    ++job.active;
    if (--job.wanted == 0) pool.jobs.erase(pool.jobs.begin());
    // Each helper wakes the next, so a short launch does not pay for waking them all.
    if (!pool.jobs.empty()) pool.posted.notify_one();
    lock.unlock();
    job.work();
    lock.lock();
    if (--job.active == 0) pool.left.notify_all();
  }
}

bool start_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, help, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

void run_together(int64_t helpers, const std::function<void()>& work) {
  if (helpers <= 0) return work();
  Pool& pool = the_pool();
  Job job{work, helpers};
  std::unique_lock lock(pool.mutex);
  while (pool.threads < helpers && start_thread()) ++pool.threads;
  pool.jobs.push_back(&job);
  lock.unlock();
  pool.posted.notify_one();
  work();
  lock.lock();
  pool.jobs.erase(std::remove(pool.jobs.begin(), pool.jobs.end(), &job), pool.jobs.end());
  pool.left.wait(lock, [&] { return job.active == 0; });
}

std::unique_ptr<Block> borrow_block() {
  Pool& pool = the_pool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.blocks.empty()) return std::make_unique<Block>();
  std::unique_ptr<Block> block = std::move(pool.blocks.back());
  pool.blocks.pop_back();
  return block;
}

void return_block(std::unique_ptr<Block> block) {
  Pool& pool = the_pool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.blocks.size() < kMostSpareBlocks) pool.blocks.push_back(std::move(block));
}

}  // namespace jumar
