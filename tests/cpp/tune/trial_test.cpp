#include "headrace/trial.h"

#include <gtest/gtest.h>

namespace headrace {
namespace {

/// A further member would stop programs that unpack it from compiling.
TEST(Inheritance, UnpacksIntoThreeNames) {
  const auto [reports, donor, before] = Inheritance{2, 1, {0.5}};
  EXPECT_EQ(reports, 2);
  EXPECT_EQ(donor, 1);
  EXPECT_EQ(before, Point{0.5});
}

}  // namespace
}  // namespace headrace
