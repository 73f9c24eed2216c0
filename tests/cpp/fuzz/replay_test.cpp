#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "fuzz/parsers.h"
#include "headrace/error.h"

namespace headrace::fuzz {
namespace {

TEST(Parsers, TakeTheirSeedsAndRefuseOrTakeAllElse) {
  for (const auto& [name, harness] : harnesses()) {
    int seeds = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(INPUTS) / name)) {
      SCOPED_TRACE(entry.path());
      std::ifstream file(entry.path(), std::ios::binary);
      const std::string input(std::istreambuf_iterator<char>(file), {});
      const bool seed = entry.path().filename().string().starts_with("seed");
      seeds += seed ? 1 : 0;
      try {
        harness(input);
      } catch (const Error& refusal) {
        EXPECT_FALSE(seed) << refusal.what();
      }
    }
    EXPECT_GT(seeds, 0) << name;
  }
}

}  // namespace
}  // namespace headrace::fuzz
