#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <thread>

#include "image/picture.h"

namespace headrace::image {
namespace {

using namespace std::string_view_literals;

/// The fuzzer's seeds, which are small valid files of every format.
std::map<std::string, File> seed_files() {
  std::map<std::string, File> files;
  for (const auto& entry : std::filesystem::directory_iterator(IMAGE_SEEDS)) {
    const std::string name = entry.path().filename();
    std::ifstream stream(entry.path(), std::ios::binary);
    const std::string content(std::istreambuf_iterator<char>(stream), {});
    const auto bytes = std::as_bytes(std::span(content));
    if (name.starts_with("seed")) files[name] = File(bytes.begin(), bytes.end());
  }
  return files;
}

TEST(Formats, ACutFileIsASilentErrorUnlessNoPixelIsLost) {
  testing::internal::CaptureStderr();
  for (const auto& [name, file] : seed_files()) {
    const Picture whole = decode_whole(file);
    // Nothing shows that the last number of a text file has lost a digit.
    for (size_t length = 0; length < file.size() - 4; ++length) {
      const File cut(file.begin(), file.begin() + length);
      try {
        decode_region(cut, {0, 0, {1, 1}});
      } catch (const DataError&) {
        continue;
      }
      ASSERT_TRUE(decode_whole(cut) == whole) << name << " cut to " << length;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Formats, PixelsOutliveTheNextDecodeIntoAnotherScratch) {
  const auto all = [](Size size, int) { return Region{{0, 0, size}}; };
  for (const auto& [name, file] : seed_files()) {
    Scratch first;
    Scratch second;
    const View view = decode(file, Samples::kRgb, all, first).view;
    const Picture before = Picture::of(view);
    decode(file, Samples::kGray16, all, second);
    EXPECT_TRUE(Picture::of(view) == before) << name;
  }
}

TEST(Formats, ThreadsDecodeAtTheSameTime) {
  const auto files = seed_files();
  std::map<std::string, Picture> expected;
  for (const auto& [name, file] : files) expected[name] = decode_whole(file);
  const auto decode_all = [&] {
    for (const auto& [name, file] : files) EXPECT_TRUE(decode_whole(file) == expected.at(name));
  };
  const std::jthread one(decode_all);
  const std::jthread other(decode_all);
}

TEST(Formats, AnAbsurdSizeIsRefusedFromTheHeader) {
  const auto decoding = [](std::string_view content) {
    return [content] { decode_whole(std::as_bytes(std::span(content))); };
  };
  for (const std::string_view header :
       {"P6 9999999999 9999999999 255\n"sv,
        "GIF89a\xFF\xFF\xFF\xFF\0\0\0,\0\0\0\0\1\0\1\0\0\2\2\x44\1\0;"sv,
        "BM\0\0\0\0\0\0\0\0\x1A\0\0\0\x0C\0\0\0\xFF\xFF\xFF\xFF\1\0\x18\0"sv}) {
    EXPECT_THAT(decoding(header), fails_with<DataError>("over the limit"));
  }
  EXPECT_THAT(decoding("P5 0 4 255\n"), fails_with<DataError>("no pixels"));
  EXPECT_THAT(decoding("BMW is the label of this row"), fails_with<DataError>("be text"));
}

TEST(Formats, AChangedByteInAPngMaskIsAnError) {
  File file = seed_files().at("seed-palette.png");
  file[file.size() - 30] ^= std::byte{1};
  EXPECT_THAT([&] { decode_region(file, {0, 0, {1, 1}}); }, fails_with<DataError>("damaged"));
}

}  // namespace
}  // namespace headrace::image
