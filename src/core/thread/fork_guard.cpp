#include "core/thread/fork_guard.h"

#include <pthread.h>

#include <atomic>

namespace headrace::inline core {
namespace {

std::atomic<int> forks = 0;

int watch_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace

ForkGuard::ForkGuard() : generation_(watch_forks()) {}

bool ForkGuard::forked() const {
  return generation_ != forks;
}

}  // namespace headrace::inline core
