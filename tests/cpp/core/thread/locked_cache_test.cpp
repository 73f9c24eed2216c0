#include "core/thread/locked_cache.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace headrace {
namespace {

TEST(LockedCache, StartsAnewInAChildThatWasForkedUnderItsLock) {
  const LockedCache<int> cache;
  const auto count = [](int& value) { return ++value; };
  ASSERT_EQ(cache.with(count), 1);
  const pid_t child = cache.with([&](int& /*value*/) {
    const pid_t id = fork();
    if (id != 0) return id;
    alarm(60);
    const int first = cache.with(count);
    _exit((10 * first) + cache.with(count));
  });
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 12);
  EXPECT_EQ(cache.with(count), 2);
}

}  // namespace

}  // namespace headrace
