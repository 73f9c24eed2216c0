#include "storage/remote/blocking_call.h"

#include <algorithm>
#include <utility>

#include "core/thread/cancellation.h"
#include "core/thread/network_thread.h"

namespace headrace::storage {
namespace {

struct FirstEnd {
  std::mutex mutex;
  std::condition_variable signal;
  bool ended = false;
  std::exception_ptr failure;
};

void run_attempt(std::function<void()> attempt, FirstEnd& end) {
  std::exception_ptr failure;
  try {
    attempt();
  } catch (...) {
    failure = std::current_exception();
  }
  attempt = nullptr;
  const std::scoped_lock lock(end.mutex);
  if (!std::exchange(end.ended, true)) end.failure = std::move(failure);
  end.signal.notify_one();
}

}  // namespace

bool run_attempts(const std::function<void()>& attempt, Throttle::Slot* hedges,
                  double limit_seconds) {
  const auto end = std::make_shared<FirstEnd>();
  const Stopwatch watch;
  Stopwatch since_attempt;
  for (int attempts = 0; watch.seconds() < limit_seconds; check_cancelled()) {
    std::chrono::duration<double> wait = kNetworkCancellationPeriod;
    const bool may_hedge = hedges != nullptr && attempts < HedgePolicy::kMaxAttempts;
    if (attempts == 0 || (may_hedge && since_attempt.seconds() >= hedges->hedge_delay_seconds() &&
                          hedges->take_hedge())) {
      start_network_thread([own = attempt, end]() mutable { run_attempt(std::move(own), *end); });
      ++attempts;
      since_attempt = {};
    }
    const double until_hedge =
        may_hedge ? hedges->hedge_delay_seconds() - since_attempt.seconds() : 0;
    if (until_hedge > 0) wait = std::min(wait, std::chrono::duration<double>(until_hedge));
    std::unique_lock lock(end->mutex);
    if (!end->signal.wait_for(lock, wait, [&] { return end->ended; })) continue;
    if (end->failure) std::rethrow_exception(end->failure);
    return true;
  }
  return false;
}

}  // namespace headrace::storage
