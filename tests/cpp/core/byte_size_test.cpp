#include "headrace/byte_size.h"

#include <gtest/gtest.h>

#include "headrace/error.h"

namespace headrace {
namespace {

TEST(ByteSize, ReadsSizesAsPeopleWriteThem) {
  EXPECT_EQ(parse_bytes("2GiB"), 2147483648);
  EXPECT_EQ(parse_bytes(" 1.5 gb "), 1'500'000'000);
  EXPECT_EQ(parse_bytes("512M"), 536870912);
  EXPECT_EQ(parse_bytes("4Ki"), 4096);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  EXPECT_EQ(parse_bytes("0"), 0);
}

TEST(ByteSize, RefusesWhatItWouldHaveToGuess) {
  for (const char* text :
       {"", "GiB", "-1GiB", "1,5GB", "2 gigs", "nan", "inf", "1e30", "50%", "0.5"}) {
    EXPECT_THROW(parse_bytes(text), ArgumentError) << text;
  }
}

TEST(ByteSize, APrintedSizeIsNeverTooSmall) {
  EXPECT_EQ(format_bytes(1536), "1.5KiB");
  for (int64_t bytes = 1; bytes < int64_t{1} << 45; bytes = (bytes * 3) + 1) {
    EXPECT_GE(parse_bytes(format_bytes(bytes)), bytes);
  }
}

}  // namespace

}  // namespace headrace
