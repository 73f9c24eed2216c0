#include "image/codec/exif.h"

#include <array>
#include <string>
#include <string_view>

#include "image/picture.h"

namespace headrace::image {
namespace {

using namespace std::string_literals;

File file_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

/// The starts of a JPEG, a PNG and a WebP file, which end with an orientation of 6.
std::array<std::string, 3> sideways_starts() {
  const std::string tiff = "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s;
  return {"\xFF\xD8\xFF\xFE\0\x04\xFF\xDA..\xFF\xFF\xE1\0\036Exif\0\0"s + tiff,
          "\x89PNG\r\n\x1A\n\0\0\0\026eXIf"s + tiff,
          "RIFF\x34\0\0\0WEBPVP8X\x0A\0\0\0\x08\0\0\0\0\0\0\0\0\0EXIF\x16\0\0\0"s + tiff};
}

TEST(Exif, OnlyAWholeEntryCounts) {
  for (const std::string& start : sideways_starts()) {
    EXPECT_EQ(read_orientation(file_of(start)), 6);
    for (size_t length = 0; length < start.size(); ++length) {
      EXPECT_EQ(read_orientation(file_of(start.substr(0, length))), 1) << length;
    }
  }
}

TEST(Exif, AnyChangedByteStillGivesAnOrientation) {
  for (const std::string& start : sideways_starts()) {
    for (size_t at = 0; at < start.size(); ++at) {
      File file = file_of(start);
      for (int value = 0; value < 256; ++value) {
        file[at] = static_cast<std::byte>(value);
        const int orientation = read_orientation(file);
        ASSERT_TRUE(orientation >= 1 && orientation <= 8) << at << ' ' << value;
      }
    }
  }
}

}  // namespace
}  // namespace headrace::image
