#include "core/progress.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace headrace {
namespace {

TEST(Progress, ShowsItsEndOnce) {
  if (!progress_wanted()) GTEST_SKIP() << "HEADRACE_PROGRESS=0 is set";
  testing::internal::CaptureStderr();
  {
    Progress at_once("at once", 1000, "rows");
    Progress in_two("in two", 1000, "rows");
    std::this_thread::sleep_for(std::chrono::duration<double>(kQuietSeconds + 0.01));
    at_once.add(1000);
    in_two.add(999);
    in_two.add(1);
  }
  const std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(text, '\n'), 3) << text;
  for (const char* line : {"at once: 100% of", "in two: 99% of", "in two: 100% of"})
    EXPECT_NE(text.find(line), std::string::npos) << text;
}

}  // namespace
}  // namespace headrace
