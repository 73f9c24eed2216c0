#pragma once

#include <cstdint>
#include <optional>

namespace headrace::storage {

inline constexpr int kMaxRequestsInFlight = 512;

/// Decides how many requests one host gets at a time. It reads no clock, and is not thread-safe.
///
/// It works in rounds. After a round in which most requests had to wait, it tries a higher limit,
/// and keeps that only if the rate has grown too. A store that merely queues the further requests
/// answers each one later, and so gains nothing. Many refusals halve the limit. Time-outs cut
/// it to a quarter, since the store still works on the requests that were given up.
class ConcurrencyLimit {
 public:
  static constexpr int kInitial = 32;

  explicit ConcurrencyLimit(int max = kMaxRequestsInFlight);

  [[nodiscard]] int value() const { return limit_; }

  /// Counts a request that starts, which makes `in_flight` of them. Returns its round. Only a
  /// request that ends in its own round tells anything about the present limit.
  int64_t start(int in_flight, bool waited);

  void succeed(int64_t round, double seconds);

  /// The store asked for fewer requests, or this one timed out.
  void overload(int64_t round, bool timed_out);

 private:
  struct Round {
    int64_t number = 0;
    int starts = 0;
    int waits = 0;
    int successes = 0;
    int overloads = 0;
    double seconds = 0;  ///< The sum over the successes.
    int max_in_flight = 0;
  };

  /// The limit before the one that is on trial, and its rate.
  struct Trial {
    int limit;
    double rate;
  };

  [[nodiscard]] int round_size() const;
  void judge(double rate);
  void fall_to(int limit);
  void next_round();

  int max_;
  int limit_;
  Round round_;
  std::optional<Trial> trial_;
  int wins_ = 2;         ///< The number of trials that have succeeded in a row.
  int rest_rounds_ = 2;  ///< It doubles with each fall, until a trial succeeds.
  int rounds_until_trial_ = 0;
};

}  // namespace headrace::storage
