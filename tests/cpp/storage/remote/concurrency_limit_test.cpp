#include "storage/remote/concurrency_limit.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/random.h"

namespace headrace::storage {
namespace {

/// A client that always wants `demand` requests in flight, on a simulated clock.
class SimulatedClient {
 public:
  struct Answer {
    double seconds;
    bool refused = false;
  };

  /// `store` gets the time and the number in flight. Returns the successes in a second.
  double run(double seconds, const std::function<Answer(double, int)>& store) {
    int64_t successes = 0;
    for (const double end = now_ + seconds; now_ < end;) {
      while (std::ssize(pending_) < std::min(limit.value(), demand)) {
        const int in_flight = static_cast<int>(pending_.size()) + 1;
        const Answer answer = store(now_, in_flight);
        pending_.emplace(now_ + answer.seconds,
                         Pending{limit.start(in_flight, demand > limit.value()), answer});
      }
      const auto ended = pending_.extract(pending_.begin());
      now_ = ended.key();
      const auto& [round, answer] = ended.mapped();
      answer.refused ? limit.overload(round, answer.seconds >= 1)
                     : limit.succeed(round, answer.seconds);
      ++(answer.refused ? refusals : successes);
    }
    return static_cast<double>(successes) / seconds;
  }

  ConcurrencyLimit limit;
  int demand = kMaxRequestsInFlight;
  int64_t refusals = 0;

 private:
  struct Pending {
    int64_t round;
    Answer answer;
  };

  double now_ = 0;
  std::multimap<double, Pending> pending_;
};

class Concurrency : public testing::Test {
 protected:
  using Answer = SimulatedClient::Answer;

  /// Has no limit of its own, and takes 30 ms on average.
  auto distant_store(double refused_share = 0) {
    return [this, refused_share](double /*now*/, int /*in_flight*/) {
      return Answer{random.uniform(0.01, 0.05), random.uniform(0, 1) < refused_share};
    };
  }

  /// Serves one request at a time, even one whose client has given up after a second.
  auto queueing_store(double rate) {
    return [this, rate](double now, int /*in_flight*/) {
      free_at = std::max(free_at, now) + (1 / rate);
      return Answer{std::min(free_at - now, 1.0), free_at - now > 1};
    };
  }

  SimulatedClient client;
  Random random{1};
  double free_at = 0;
};

TEST_F(Concurrency, GrowsToTheMaximumWhileTheRateGrows) {
  client.run(1, distant_store());
  EXPECT_EQ(client.limit.value(), kMaxRequestsInFlight);
}

TEST_F(Concurrency, DoesNotGrowBeyondWhatIsUsed) {
  client.demand = 40;
  client.run(10, distant_store());
  EXPECT_EQ(client.limit.value(), 2 * ConcurrencyLimit::kInitial);
}

TEST_F(Concurrency, OneBurstAfterQuickLoneRequestsIsNoReasonToGrow) {
  ConcurrencyLimit limit;
  for (int i = 1; i < ConcurrencyLimit::kInitial; ++i) limit.succeed(limit.start(1, false), 0.001);
  for (int i = 1; i < ConcurrencyLimit::kInitial; ++i) limit.start(i, false);
  limit.succeed(limit.start(ConcurrencyLimit::kInitial, true), 0.001);
  EXPECT_EQ(limit.value(), ConcurrencyLimit::kInitial);
}

TEST_F(Concurrency, DoesNotGrowWhereRequestsOnlyQueue) {
  EXPECT_NEAR(client.run(600, queueing_store(100)), 100, 1);
  EXPECT_EQ(client.refusals, 0);
  EXPECT_LT(client.limit.value(), 2 * ConcurrencyLimit::kInitial);
}

TEST_F(Concurrency, RareRefusalsCostLittle) {
  client.run(1, distant_store(0.01));
  EXPECT_GT(client.run(5, distant_store(0.01)), 0.95 * kMaxRequestsInFlight / 0.03);
}

TEST_F(Concurrency, RefusalsThatNoLoadCausesDoNotBringItToAStandstill) {
  EXPECT_GT(client.run(60, distant_store(0.15)), 0.5 * ConcurrencyLimit::kInitial / 0.03);
}

TEST_F(Concurrency, FallsWhenAStoreSlowsDownAndGrowsWhenItRecovers) {
  client.run(1, distant_store());
  client.run(120, queueing_store(20));
  client.refusals = 0;
  EXPECT_GT(client.run(120, queueing_store(20)), 18);
  EXPECT_LT(client.refusals, 120);
  client.run(5, distant_store());
  EXPECT_EQ(client.limit.value(), kMaxRequestsInFlight);
}

TEST_F(Concurrency, StaysNearWhatAStoreAllows) {
  constexpr int kAllowed = 10;
  const auto store = [](double /*now*/, int in_flight) {
    return in_flight > kAllowed ? Answer{0.005, true} : Answer{0.03};
  };
  const double rate = client.run(60, store);
  EXPECT_GT(rate, 0.6 * kAllowed / 0.03);
  EXPECT_LT(client.refusals, 0.05 * 60 * rate);
}

}  // namespace
}  // namespace headrace::storage
