#include <png.h>
#include <webp/encode.h>

#include <array>
#include <string_view>

#include "image/picture.h"

namespace headrace::image {
namespace {

using Levels = std::vector<uint8_t>;

/// `samples` are the rows as PNG packs them. A palette's entry i is (i, i + 10, i + 20).
File encode_png(Size size, int type, int depth, Levels samples,
                int interlace = PNG_INTERLACE_NONE) {
  File file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, size_t count) {
    const auto bytes = std::as_bytes(std::span(data, count));
    auto& out = *static_cast<File*>(png_get_io_ptr(writer));
    out.insert(out.end(), bytes.begin(), bytes.end());
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, size.width, size.height, depth, type, interlace, 0, 0);
  if (type == PNG_COLOR_TYPE_PALETTE) {
    const auto palette = std::to_array<png_color>({{0, 10, 20}, {1, 11, 21}, {2, 12, 22}});
    const png_byte transparent = 0;
    png_set_PLTE(png, info, palette.data(), palette.size());
    png_set_tRNS(png, info, &transparent, 1, nullptr);
  }
  std::vector<png_bytep> rows(size.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = &samples[y * samples.size() / rows.size()];
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

Levels two_png_pixels(int type, int depth, const Levels& samples) {
  return decode_whole(encode_png({1, 2}, type, depth, samples)).levels;
}

File encode_webp(const Picture& picture) {
  uint8_t* data = nullptr;
  auto* encode = picture.channels == 4 ? WebPEncodeLosslessRGBA : WebPEncodeLosslessRGB;
  const size_t count = encode(picture.levels.data(), picture.size.width, picture.size.height,
                              picture.size.width * picture.channels, &data);
  const auto bytes = std::as_bytes(std::span(data, count));
  File file(bytes.begin(), bytes.end());
  WebPFree(data);
  return file;
}

TEST(Png, EveryKindBecomesRgbAsInPillow) {
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_GRAY, 1, {0x80}), (Levels{255, 255, 255, 0, 0, 0}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_GRAY, 4, {0x12}), (Levels{17, 17, 17, 34, 34, 34}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_GRAY, 16, {0, 9, 1, 0}), (Levels{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_GA, 8, {5, 0, 6, 99}), (Levels{5, 5, 5, 6, 6, 6}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_PALETTE, 2, {0x20}), (Levels{0, 10, 20, 2, 12, 22}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_RGBA, 8, {1, 2, 3, 0, 4, 5, 6, 99}),
            (Levels{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(two_png_pixels(PNG_COLOR_TYPE_RGB, 16, {1, 255, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0}),
            (Levels{1, 2, 3, 4, 5, 6}));
}

TEST(Webp, AlphaIsDroppedWithoutBlending) {
  EXPECT_EQ(decode_whole(encode_webp({{1, 1}, 4, {200, 100, 50, 10}})).levels,
            (Levels{200, 100, 50}));
}

std::vector<File> lossless_files(const Picture& picture) {
  return {encode_png(picture.size, PNG_COLOR_TYPE_RGB, 8, picture.levels),
          encode_png(picture.size, PNG_COLOR_TYPE_RGB, 8, picture.levels, PNG_INTERLACE_ADAM7),
          encode_webp(picture)};
}

TEST(Decode, LosslessFilesGiveBackTheirPixels) {
  const Picture picture = Picture::noise({21, 30});
  const Rect region{3, 7, {11, 5}};
  for (const File& file : lossless_files(picture)) {
    EXPECT_TRUE(decode_whole(file) == picture);
    EXPECT_TRUE(decode_region(file, region) == Picture::of(picture.view().crop(region)));
  }
}

TEST(Decode, TruncatedLosslessFilesAreSilentErrorsEvenForTheFirstPixel) {
  testing::internal::CaptureStderr();
  for (const File& file : lossless_files(Picture::noise({21, 30}))) {
    for (size_t length = 12; length < file.size() - 30; length += 41) {
      EXPECT_THAT([&] { decode_region(std::span(file).first(length), {0, 0, {1, 1}}); },
                  fails_with<DataError>("truncated"));
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Png, ChangedBytesAreAnError) {
  File file = lossless_files(Picture::noise({21, 30})).front();
  file[file.size() / 2] ^= std::byte{1};
  EXPECT_THAT([&] { decode_whole(file); }, fails_with<DataError>("damaged"));
}

TEST(Decode, OtherContentIsNamed) {
  const auto decoding = [](std::string_view content) {
    return [content] { decode_whole(std::as_bytes(std::span(content))); };
  };
  EXPECT_THAT(decoding(""), fails_with<DataError>("empty"));
  EXPECT_THAT(decoding("%PDF-1.7"), fails_with<DataError>("a PDF document"));
  EXPECT_THAT(decoding("<!DOCTYPE html>"), fails_with<DataError>("HTML"));
  EXPECT_THAT(decoding("404 not found\n"), fails_with<DataError>("be text"));
  EXPECT_THAT(decoding("\x01\xFE"), fails_with<DataError>("starts with 01 fe"));
}

}  // namespace
}  // namespace headrace::image
