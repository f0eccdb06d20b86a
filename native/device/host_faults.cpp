// Sees the host touch pages that the device has protected: src/jumar/device/host_access.py judges each fault.
#include <execinfo.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

namespace jumar {
namespace {

// Below zero a judge answers one of these. Otherwise the access is harmless, but shares its page with bytes
// that must stay protected, and the answer is the page's protection.
enum Answer : int64_t { kForeign = -2, kOpened = -1 };
enum Direction : int64_t { kUnknown = -1, kRead, kWrite };

// `callers` starts with the handler's own frames.
using Judge = int64_t (*)(void* address, Direction direction, void* const* callers, int64_t count);

struct OpenPage {
  void* start;
  int protection;
};

std::atomic<Judge> fault_judge{nullptr};
struct sigaction earlier_fault, earlier_trap;
// Open for one instruction, which may reach several.
thread_local std::array<OpenPage, 32> open_pages;
thread_local size_t open_count = 0;

#ifdef __x86_64__
Direction direction_of(const ucontext_t& context) {
  return (context.uc_mcontext.gregs[REG_ERR] & 2) != 0 ? kWrite : kRead;
}

void set_stepping(ucontext_t& context, bool on) {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
}
#else
Direction direction_of(const ucontext_t& /*context*/) { return kUnknown; }
void set_stepping(ucontext_t& /*context*/, bool /*on*/) { open_count = 0; }
#endif

void pass_on(const struct sigaction& earlier, int signal, siginfo_t* info, void* context) {
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(signal, info, context);
  if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN) return earlier.sa_handler(signal);
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

void on_fault(int signal, siginfo_t* info, void* context) {
  // A handler that came later and was then put behind this one passes the signal back.
  thread_local bool is_passing_on = false;
  if (is_passing_on) return pass_on({}, signal, info, context);
  auto& state = *static_cast<ucontext_t*>(context);
  const int error = errno;
  int64_t answer = kForeign;
  if (info->si_code == SEGV_ACCERR) {
    std::array<void*, 32> callers{};
    const int count = backtrace(callers.data(), callers.size());
    answer = fault_judge.load()(info->si_addr, direction_of(state), callers.data(), count);
  }
  if (answer >= 0) {
    const auto page = reinterpret_cast<uintptr_t>(info->si_addr) / getpagesize() * getpagesize();
    mprotect(reinterpret_cast<void*>(page), 1, PROT_READ | PROT_WRITE);
    if (open_count < open_pages.size())
      open_pages[open_count++] = {reinterpret_cast<void*>(page), static_cast<int>(answer)};
    set_stepping(state, true);
  }
  errno = error;
  if (answer != kForeign) return;
  is_passing_on = true;
  pass_on(earlier_fault, signal, info, context);
  is_passing_on = false;
}

void on_trap(int signal, siginfo_t* info, void* context) {
  if (open_count == 0) return pass_on(earlier_trap, signal, info, context);
  for (; open_count > 0; --open_count)
    mprotect(open_pages[open_count - 1].start, 1, open_pages[open_count - 1].protection);
  set_stepping(*static_cast<ucontext_t*>(context), false);
}

void install(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& earlier) {
  struct sigaction ours{}, found{};
  ours.sa_sigaction = handler;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(signal, &ours, &found);
  if (found.sa_sigaction != handler) earlier = found;
}

}  // namespace

// Puts the handlers first, also if others have been installed since the last call.
extern "C" void jumar_watch_faults(Judge judge) {
  if (fault_judge.exchange(judge) == nullptr) {
    void* caller = nullptr;
    backtrace(&caller, 1);  // The first call loads a library, which a handler had better not.
  }
  install(SIGSEGV, on_fault, earlier_fault);
  install(SIGTRAP, on_trap, earlier_trap);
}

}  // namespace jumar
