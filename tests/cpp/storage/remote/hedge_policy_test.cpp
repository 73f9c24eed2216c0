#include "storage/remote/hedge_policy.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.h"

namespace headrace::storage {
namespace {

TEST(HedgePolicy, NothingIsHedgedBeforeTheUsualWaitIsKnown) {
  HedgePolicy policy;
  policy.observe(0.03);
  EXPECT_TRUE(std::isinf(policy.delay_seconds()));
  EXPECT_FALSE(policy.take());
}

TEST(HedgePolicy, TheDelayIsTwiceTheNinthDecileWhateverTheStragglersTake) {
  HedgePolicy policy;
  Random random(1);
  for (const double scale : {0.1, 1.0, 0.05}) {
    for (int i = 0; i < 2000; ++i) policy.observe(i % 100 == 1 ? 60 : scale * random.uniform(0, 1));
    EXPECT_NEAR(policy.delay_seconds(), 2 * 0.9 * scale, 0.4 * scale);
  }
}

TEST(HedgePolicy, AtMostOneRequestInTwentyIsHedged) {
  HedgePolicy policy;
  int hedges = 0;
  for (int i = 0; i < 2000; ++i) {
    policy.observe(0.03);
    while (policy.take()) ++hedges;
  }
  EXPECT_NEAR(hedges, 100, 1);
}

}  // namespace
}  // namespace headrace::storage
