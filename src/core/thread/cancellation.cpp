#include "core/thread/cancellation.h"

#include <pthread.h>

#include <algorithm>

#include "headrace/interrupt.h"

namespace headrace::inline core {
namespace {

thread_local const InterruptScope* innermost = nullptr;

}  // namespace

void check_cancelled() {
  InterruptScope::check_all();
}

void ThreadGroup::start(const char* name, std::function<void()> body) {
  threads_.emplace_back([name, body = std::move(body)](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), name);
    const InterruptScope scope([&stop] {
      if (stop.stop_requested()) throw Cancelled();
    });
    try {
      body();
    } catch (const Cancelled&) {
      return;
    }
  });
}

void ThreadGroup::request_stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void sleep_cancellably(std::chrono::duration<double> time) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
  while (Clock::now() < end) {
    check_cancelled();
    std::this_thread::sleep_until(std::min(end, Clock::now() + kCancellationPeriod));
  }
}

}  // namespace headrace::inline core

namespace headrace {

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(innermost) {
  innermost = this;
}

void InterruptScope::check_all() {
  for (const auto* scope = innermost; scope != nullptr; scope = scope->outer_) scope->check_();
}

InterruptScope::~InterruptScope() {
  innermost = outer_;
}

}  // namespace headrace
