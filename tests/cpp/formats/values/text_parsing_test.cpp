#include "formats/values/text_parsing.h"

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

namespace headrace::formats {
namespace {

TEST(IsUtf8, AgreesWithArrowWhereverAShortTextIsNotAscii) {
  for (const std::string_view odd :
       {"", "\x7f", "\x80", "\xff", "\xc3", "\xc3\xa9", "\xe2\x82\xac", "\xed\xa0\x80"}) {
    for (size_t letters = 0; letters <= 20; ++letters) {
      for (size_t place = 0; place <= letters; ++place) {
        const std::string text = std::string(letters, 'a').insert(place, odd);
        // A copy of the exact size lets a sanitizer see both ends.
        const std::vector<char> copy(text.begin(), text.end());
        ASSERT_EQ(is_utf8({copy.data(), copy.size()}), is_utf8_by_arrow(text))
            << testing::PrintToString(text);
      }
    }
  }
}

}  // namespace

}  // namespace headrace::formats
