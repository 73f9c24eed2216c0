#pragma once

#include <atomic>
#include <cstdint>

#include "storage/remote/backoff.h"
#include "storage/remote/failure.h"

namespace headrace::storage {

struct RetryLimits {
  double proven_seconds = 0;  ///< The time to retry a call of a kind that has worked before.
  /// The time to retry a failure that may be a mistake in the set-up.
  double unproven_seconds = 3;
};

/// Repeats calls that throw a TransientError or a DeniedError, with cancellable pauses, and in the
/// end throws a plain IoError. Thread-safe. The table gives the time limit:
///
///                      nothing has worked   other calls have   this kind of call has
///     TransientError   unproven             proven             proven
///     DeniedError      never                unproven           proven
///
/// A server that says when to try again is no mistake in the set-up, and gets the proven time.
class Retrier {
 public:
  enum Kind : uint8_t { kLook = 1, kRead = 2, kRemove = 4, kStep = 8 };

  explicit Retrier(RetryLimits limits);

  template <typename Call>
  auto run(Kind kind, const Call& call) {
    Backoff backoff;
    while (true) {
      try {
        const Proof proof{worked_, kind};
        return call();
      } catch (const TransientError& error) {
        const double asked = error.retry_after_seconds;
        pause(backoff, /*proven=*/worked_ != 0 || asked > 0, error, asked);
      } catch (const DeniedError& error) {
        if (worked_ == 0) throw IoError(error.what());
        pause(backoff, /*proven=*/(worked_ & kind) != 0, error, 0);
      }
    }
  }

 private:
  /// Notes that a kind of call has worked, unless it ends by an exception.
  struct Proof {
    std::atomic<int>& worked;
    Kind kind;
    int exceptions = std::uncaught_exceptions();
    ~Proof() {
      if (std::uncaught_exceptions() == exceptions) worked |= kind;
    }
  };

  void pause(Backoff& backoff, bool proven, const IoError& error, double min_seconds);
  bool warning_is_due();

  RetryLimits limits_;
  std::atomic<int> worked_ = 0;
  Stopwatch age_;
  std::atomic<double> next_warning_seconds_ = 0;
};

/// Retries transient failures of a step within a longer call, such as a later page of a listing or
/// a part of an upload. Starting the whole call again after each failure might never finish it.
template <typename Call>
auto retry_step(double limit_seconds, const Call& call) {
  return Retrier({limit_seconds, limit_seconds}).run(Retrier::kStep, call);
}

}  // namespace headrace::storage
