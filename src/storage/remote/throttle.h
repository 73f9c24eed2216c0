#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>

#include "core/stopwatch.h"
#include "storage/remote/concurrency_limit.h"
#include "storage/remote/hedge_policy.h"

namespace headrace::storage {

/// Lets the requests to one host start, in the order in which they come, as fast as the host takes
/// them. Thread-safe, but a forked child needs a new one.
class Throttle {
 public:
  Throttle() : Throttle(kMaxRequestsInFlight) {}
  explicit Throttle(int max_in_flight) : limit_(max_in_flight) {}

  /// One request's place among those in flight. Unless it is told how the request went, the request
  /// has no effect on the limit.
  class Slot {
   public:
    /// Waits for a place, and can be cancelled.
    explicit Slot(Throttle& throttle);
    ~Slot();
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;

    /// The answer began to arrive `waited_seconds` after the request was sent.
    void succeed(double waited_seconds, double timeout_seconds);

    /// The store asked for fewer requests. No further one starts for `pause_seconds`.
    void refuse(double pause_seconds);
    void time_out();

    /// See `HedgePolicy`. A hedge needs no place of its own.
    [[nodiscard]] double hedge_delay_seconds() const;
    bool take_hedge();

   private:
    Throttle& throttle_;
    int64_t round_ = 0;
    Stopwatch watch_;
  };

 private:
  using Clock = std::chrono::steady_clock;

  // The caller of these must hold `mutex_`.
  [[nodiscard]] bool has_room() const { return in_flight_ < limit_.value(); }
  void wait_for_turn(std::unique_lock<std::mutex>& lock);
  void wake_next();

  std::mutex mutex_;
  ConcurrencyLimit limit_;
  HedgePolicy hedges_;
  int in_flight_ = 0;
  Clock::time_point paused_until_;
  std::list<std::condition_variable> waiters_;
};

}  // namespace headrace::storage
