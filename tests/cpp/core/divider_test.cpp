#include "core/divider.h"

#include <gtest/gtest.h>

#include <limits>
#include <vector>

#include "core/random.h"

namespace headrace {
namespace {

TEST(Divider, GivesTheRemainderOfAny64BitNumber) {
  constexpr uint64_t kMax = std::numeric_limits<uint64_t>::max();
  Random random(1);
  std::vector<uint64_t> divisors = {kMax / 2};
  for (int bits = 0; bits < 63; ++bits) {
    const uint64_t power = uint64_t{1} << bits;
    divisors.insert(divisors.end(), {power, power + 1, (2 * power) - 1});
    for (int i = 0; i < 20; ++i) divisors.push_back(power + random.below(power));
  }
  for (const uint64_t divisor : divisors) {
    const Divider divider(static_cast<int64_t>(divisor));
    std::vector<uint64_t> values = {0, divisor, kMax / 2, kMax, kMax / divisor * divisor};
    for (int i = 0; i < 20; ++i) {
      const uint64_t any = random.bits();
      values.insert(values.end(), {any, any / divisor * divisor, any >> random.below(64)});
    }
    for (const uint64_t middle : values) {
      for (const uint64_t value : {middle - 1, middle, middle + 1})
        ASSERT_EQ(divider.remainder(value), value % divisor) << value << " % " << divisor;
    }
  }
}

}  // namespace

}  // namespace headrace
