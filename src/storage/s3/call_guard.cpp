#include "storage/s3/call_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/fail.h"
#include "headrace/storage_options.h"

namespace headrace::storage {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int calls = 0;
  int forks = 0;
  bool closed = false;
  bool broken = false;
};

/// This is null until the first guard. It is never freed, because threads may use it during exit.
std::atomic<Gate*> current_gate = nullptr;
std::atomic<void (*)()> finaliser = nullptr;
std::atomic<bool> inherited = false;

void before_fork() {
  constexpr std::chrono::seconds kMaxWait{30};
  Gate& gate = *current_gate;
  std::unique_lock lock(gate.mutex);
  ++gate.forks;
  gate.changed.wait_for(lock, kMaxWait, [&] { return gate.calls == 0; });
  lock.release();  // NOLINT(bugprone-unused-return-value)
}

void after_fork_in_parent() {
  Gate& gate = *current_gate;
  --gate.forks;
  gate.mutex.unlock();
  gate.changed.notify_all();
}

void after_fork_in_child() {
  const Gate& old = *current_gate;
  current_gate = new Gate{.closed = old.closed, .broken = old.broken || old.calls > 0};
  inherited = finaliser != nullptr;
}

Gate& open_gate() {
  [[maybe_unused]] static const int registered = [] {
    current_gate = new Gate;
    return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  }();
  return *current_gate;
}

void finalise_at_exit(int status, void* /*argument*/) {
  if (inherited) {
    std::fflush(nullptr);
    _exit(status);
  }
  close_s3();
  finaliser.load()();
}

}  // namespace

S3CallGuard::S3CallGuard() {
  Gate& gate = open_gate();
  std::unique_lock lock(gate.mutex);
  gate.changed.wait(lock, [&] { return gate.forks == 0; });
  if (gate.closed) fail<StateError>("S3 cannot be used while the process exits");
  if (gate.broken) {
    fail<StateError>(
        "this process was forked while a request to S3 was stalled, so it cannot use S3; start it "
        "with 'spawn' instead");
  }
  ++gate.calls;
}

S3CallGuard::~S3CallGuard() {
  Gate& gate = *current_gate;
  const std::scoped_lock lock(gate.mutex);
  if (--gate.calls == 0) gate.changed.notify_all();
}

bool S3CallGuard::closing() {
  Gate& gate = *current_gate;
  const std::scoped_lock lock(gate.mutex);
  return gate.closed;
}

void S3CallGuard::at_exit(void (*finalise)()) {
  if (finaliser.exchange(finalise) == nullptr) on_exit(finalise_at_exit, nullptr);
}

}  // namespace headrace::storage

namespace headrace {

void close_s3() {
  if (storage::current_gate == nullptr) return;
  storage::Gate& gate = *storage::current_gate;
  std::unique_lock lock(gate.mutex);
  gate.closed = true;
  gate.changed.wait(lock, [&] { return gate.calls == 0; });
}

bool s3_is_inherited() {
  return storage::inherited;
}

}  // namespace headrace
