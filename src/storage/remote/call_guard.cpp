#include "storage/remote/call_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "headrace/storage_options.h"

namespace headrace::storage {
namespace {

// Each request takes several guards, so they take no lock. Forks and exits are rare, and poll.
constexpr std::chrono::milliseconds kGatePeriod{1};

std::atomic<int> guarded_calls = 0;
std::atomic<int> pending_forks = 0;
std::atomic<bool> gate_closed = false;
std::atomic<bool> forked_amid_call = false;
std::atomic<void (*)()> finaliser = nullptr;
std::atomic<bool> inherited = false;
thread_local bool calls_ended_before_fork = true;

bool wait_for_calls(double limit_seconds) {
  for (const Stopwatch watch; guarded_calls > 0; std::this_thread::sleep_for(kGatePeriod)) {
    if (watch.seconds() > limit_seconds) return false;
  }
  return true;
}

void before_fork() {
  ++pending_forks;
  calls_ended_before_fork = wait_for_calls(30);
}

void after_fork_in_child() {
  if (!calls_ended_before_fork) forked_amid_call = true;
  guarded_calls = 0;
  pending_forks = 0;
  inherited = finaliser != nullptr;
}

/// Returns whether all calls have ended. Only the first caller waits for them.
bool close_gate() {
  return wait_for_calls(gate_closed.exchange(true) ? 0.1 : 5);
}

void on_process_exit(int status, void* /*argument*/) {
  // A call that is still under way would crash once its library's statics are destroyed.
  if (inherited || !close_gate()) {
    std::fflush(nullptr);
    _exit(status);
  }
  if (const auto finalise = finaliser.exchange(nullptr)) finalise();
}

}  // namespace

CallGuard::CallGuard() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, [] { --pending_forks; }, after_fork_in_child);
  while (true) {
    if (gate_closed) fail<StateError>("remote storage cannot be used while the process exits");
    if (forked_amid_call) {
      fail<StateError>(
          "this process was forked while a call to remote storage was stalled, so it cannot use "
          "that storage; start it with 'spawn' instead");
    }
    if (pending_forks == 0) {
      ++guarded_calls;
      if (pending_forks == 0 && !gate_closed) return;
      --guarded_calls;
    }
    std::this_thread::sleep_for(kGatePeriod);
  }
}

CallGuard::~CallGuard() {
  --guarded_calls;
}

void CallGuard::close_at_exit() {
  on_exit(on_process_exit, nullptr);
}

void CallGuard::finalise_at_exit(void (*finalise)()) {
  if (finaliser.exchange(finalise) == nullptr) close_at_exit();
}

}  // namespace headrace::storage

namespace headrace {

void close_s3() {
  storage::close_gate();
}

bool s3_is_inherited() {
  return storage::inherited;
}

}  // namespace headrace
