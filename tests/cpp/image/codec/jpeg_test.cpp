#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

// This must come after <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "image/picture.h"

namespace headrace::image {
namespace {

struct Encoding {
  int horizontal_sampling = 1;
  int vertical_sampling = 1;
  bool progressive = false;
  int restart_interval = 0;
  J_COLOR_SPACE space = JCS_YCbCr;
  int quality = 90;
  bool own_huffman_tables = false;
};

File encode(Picture picture, const Encoding& encoding) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  File file(size_t{1} << 20);
  auto* data = reinterpret_cast<unsigned char*>(file.data());
  unsigned long bytes = file.size();
  jpeg_mem_dest(&info, &data, &bytes);
  info.image_height = picture.size.height;
  info.image_width = picture.size.width;
  info.input_components = picture.channels;
  info.in_color_space =
      std::array{JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK}[picture.channels - 1];
  jpeg_set_defaults(&info);
  jpeg_set_colorspace(&info, picture.channels == 1 ? JCS_GRAYSCALE : encoding.space);
  jpeg_set_quality(&info, encoding.quality, TRUE);
  info.comp_info[0].h_samp_factor = encoding.horizontal_sampling;
  info.comp_info[0].v_samp_factor = encoding.vertical_sampling;
  info.restart_interval = encoding.restart_interval;
  info.optimize_coding = encoding.own_huffman_tables ? TRUE : FALSE;
  if (encoding.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  for (int y = 0; y < picture.size.height; ++y) {
    uint8_t* row = &picture.levels[y * picture.view().row_stride];
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  file.resize(bytes);
  return file;
}

constexpr uint8_t kFrameMarker = 0xC0;
constexpr uint8_t kHuffmanMarker = 0xC4;
constexpr uint8_t kScanMarker = 0xDA;
constexpr uint8_t kQuantizationMarker = 0xDB;

File::iterator find_segment(File& file, uint8_t marker) {
  return std::ranges::search(file, std::array{std::byte{0xFF}, std::byte{marker}}).begin();
}

File without_segments(File file, uint8_t marker) {
  for (auto at = find_segment(file, marker); at != file.end(); at = find_segment(file, marker)) {
    file.erase(at, at + 2 + (std::ptrdiff_t{std::to_integer<uint8_t>(at[2])} * 256) +
                       std::to_integer<int>(at[3]));
  }
  return file;
}

Rect draw_region(Size size, Random& random) {
  const auto below = [&](int bound) { return static_cast<int>(random.below(bound)); };
  const int top = below(size.height);
  const int left = below(size.width);
  return {top, left, {1 + below(size.height - top), 1 + below(size.width - left)}};
}

void expect_regions_match_whole(const File& file) {
  const Picture whole = decode_whole(file);
  Random random(1);
  for (int i = 0; i < 150; ++i) {
    const Rect region = draw_region(whole.size, random);
    ASSERT_TRUE(decode_region(file, region) == Picture::of(whole.view().crop(region)))
        << region.top << ", " << region.left << ": " << region.size.height << " by "
        << region.size.width;
  }
}

TEST(Jpeg, RegionEqualsTheSamePartOfAFullDecode) {
  for (const auto& [h, v] :
       {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {4, 2}, {3, 1}, {1, 4}}) {
    for (const Size size : {Size{67, 81}, Size{64, 48}, Size{33, 18}, Size{5, 3}}) {
      SCOPED_TRACE(testing::Message() << h << "x" << v << ", width " << size.width);
      expect_regions_match_whole(encode(Picture::noise(size), {h, v}));
      expect_regions_match_whole(encode(Picture::noise(size), {h, v, true}));
      expect_regions_match_whole(encode(Picture::noise(size), {h, v, false, 3}));
      expect_regions_match_whole(encode(Picture::noise(size, 1), {h, v}));
    }
  }
  expect_regions_match_whole(encode(Picture::noise({40, 50}, 4), {2, 2, false, 0, JCS_YCCK}));
}

Picture decode_reduced(std::span<const std::byte> file, Region region,
                       Samples samples = Samples::kRgb) {
  Scratch scratch;
  return Picture::of(decode(file, samples, [&](Size, int) { return region; }, scratch).view);
}

/// libjpeg by itself, started on a whole file.
class PlainLibjpeg {
 public:
  PlainLibjpeg(const File& file, int shrink) {
    info_.err = jpeg_std_error(&errors_);
    errors_.emit_message = [](j_common_ptr, int) {};
    jpeg_create_decompress(&info_);
    jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_read_header(&info_, TRUE);
    info_.out_color_space = JCS_RGB;
    info_.scale_num = 1;
    info_.scale_denom = shrink;
    jpeg_start_decompress(&info_);
  }
  PlainLibjpeg(const PlainLibjpeg&) = delete;
  PlainLibjpeg& operator=(const PlainLibjpeg&) = delete;
  ~PlainLibjpeg() { jpeg_destroy_decompress(&info_); }

  Picture read() {
    const Size size{static_cast<int>(info_.output_height), static_cast<int>(info_.output_width)};
    Picture picture{size, 3, std::vector<uint8_t>(3 * area(size))};
    for (int y = 0; y < size.height; ++y) {
      uint8_t* row = &picture.levels[y * picture.view().row_stride];
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return picture;
  }

 private:
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct info_{};
};

void expect_reduced_regions_match_libjpeg(const File& file, int draws) {
  for (const int shrink : {1, 2, 4, 8}) {
    const Picture whole = PlainLibjpeg(file, shrink).read();
    Random random(shrink);
    for (int i = 0; i < draws; ++i) {
      const Rect region = i == 0 ? Rect{0, 0, whole.size} : draw_region(whole.size, random);
      ASSERT_TRUE(decode_reduced(file, {region, shrink}) == Picture::of(whole.view().crop(region)))
          << "1/" << shrink << " at " << region.top << ", " << region.left << ": "
          << region.size.height << " by " << region.size.width;
    }
  }
}

TEST(Jpeg, AReducedRegionEqualsTheSamePartOfAWholeReducedDecode) {
  for (const auto& [h, v] :
       {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {4, 2}, {3, 1}, {1, 4}, {2, 4}}) {
    for (const Size size : {Size{67, 181}, Size{64, 48}, Size{5, 3}}) {
      SCOPED_TRACE(testing::Message() << h << "x" << v << ", width " << size.width);
      expect_reduced_regions_match_libjpeg(encode(Picture::noise(size), {h, v}), 40);
      expect_reduced_regions_match_libjpeg(encode(Picture::noise(size), {h, v, true}), 15);
      expect_reduced_regions_match_libjpeg(encode(Picture::noise(size, 1), {h, v}), 15);
    }
  }
}

/// Noise that fades from left to right, so that blocks range from full to empty.
Picture fading_noise(int channels) {
  Picture picture = Picture::noise({403, 605}, channels);
  for (size_t i = 0; i < picture.levels.size(); ++i) {
    picture.levels[i] >>= i / channels % picture.size.width / 68;
  }
  return picture;
}

TEST(Jpeg, OurScanReaderGivesLibjpegsPixels) {
  const Picture color = fading_noise(3);
  for (const File& file :
       {encode(color, {.horizontal_sampling = 2, .vertical_sampling = 2, .quality = 97}),
        encode(color, {.horizontal_sampling = 2, .restart_interval = 7, .quality = 100}),
        encode(color, {.vertical_sampling = 2, .quality = 95, .own_huffman_tables = true}),
        encode(color, {.horizontal_sampling = 2, .vertical_sampling = 2, .quality = 40}),
        without_segments(encode(color, {}), kHuffmanMarker),
        encode(fading_noise(1), {.horizontal_sampling = 2, .quality = 98})}) {
    expect_reduced_regions_match_libjpeg(file, 12);
  }
}

TEST(Jpeg, ADamagedScanGivesTheSamePixelsAsInLibjpeg) {
  for (const int restart_interval : {0, 5}) {
    const File file = encode(fading_noise(3), {2, 2, false, restart_interval, JCS_YCbCr, 97});
    Random random(restart_interval);
    for (int i = 0; i < 60; ++i) {
      File damaged = file;
      const auto at = damaged.begin() + 1000 + random.below(file.size() - 2000);
      // These make unknown codes, a restart marker out of turn, or data that ends too soon.
      const auto odd = std::to_array<std::array<uint8_t, 2>>(
          {{0xFE, 0xFE}, {0, 0}, {0xFF, 0}, {0xFF, 0xD3}, {0xFF, 0xD9}});
      for (int k = 0; k <= i / 20; ++k) std::memcpy(&at[2 * k], odd[i % odd.size()].data(), 2);
      const int shrink = i % 2 == 0 ? 1 : 8;
      const Picture whole = PlainLibjpeg(damaged, shrink).read();
      const Rect region = i % 3 == 0 ? draw_region(whole.size, random) : Rect{0, 0, whole.size};
      ASSERT_TRUE(decode_reduced(damaged, {region, shrink}) ==
                  Picture::of(whole.view().crop(region)))
          << i;
    }
    EXPECT_THAT(
        [&] { decode_reduced(std::span(file).first(file.size() - 9), {{0, 0, {1, 1}}, 8}); },
        fails_with<DataError>("truncated"));
  }
}

TEST(Jpeg, AnImpossibleTableAfterTheLastOfSeveralScansIsIgnored) {
  File file = encode(Picture::noise({16, 16}), {});
  const auto insert = [&](File::iterator at, std::vector<uint8_t> bytes, size_t length) {
    bytes.resize(length);
    const auto added = std::as_bytes(std::span(bytes));
    file.insert(at, added.begin(), added.end());
  };
  insert(find_segment(file, kScanMarker), {0xFF, kScanMarker, 0, 8, 1, 1, 0, 0, 63, 0}, 18);
  const Picture expected = PlainLibjpeg(file, 1).read();
  // It has 255 codes of one bit.
  insert(file.end() - 2, {0xFF, kHuffmanMarker, 1, 18, 0x10, 255}, 276);
  file.resize(file.size() + 5000);
  EXPECT_TRUE(decode_whole(file) == expected);
}

TEST(Jpeg, GreyIsOneOfTheEqualChannelsOfRgb) {
  const File file = encode(Picture::noise({30, 40}, 1), {});
  const Region region{{2, 3, {9, 11}}, 2};
  const Picture rgb = decode_reduced(file, region);
  View red = rgb.view();
  red.channels = 1;
  EXPECT_TRUE(decode_reduced(file, region, Samples::kGray) == Picture::of(red));
}

TEST(Jpeg, ClassNumbersAreNeverReduced) {
  const File file = encode(Picture::noise({16, 16}, 1), {});
  for (const Samples samples : {Samples::kGray, Samples::kClasses}) {
    Scratch scratch;
    const auto choose = [&](Size size, int max_shrink) {
      EXPECT_EQ(max_shrink, samples == Samples::kClasses ? 1 : 8);
      return Region{{0, 0, size}};
    };
    decode(file, samples, choose, scratch);
  }
}

TEST(Jpeg, TruncationIsAnErrorWhicheverRegionIsAskedFor) {
  for (const bool progressive : {false, true}) {
    const File file = encode(Picture::noise({64, 64}), {2, 2, progressive});
    for (size_t length = 2; length < file.size() - 2; length += 37) {
      for (const Rect region : {Rect{0, 0, {1, 1}}, Rect{60, 60, {4, 4}}}) {
        ASSERT_THAT([&] { decode_region(std::span(file).first(length), region); },
                    fails_with<DataError>("truncated"))
            << length;
      }
    }
  }
}

TEST(Jpeg, AThumbnailsEndMarkerDoesNotHideTruncation) {
  File file = encode(Picture::noise({64, 64}), {});
  const auto comment = std::to_array<uint8_t>({0xFF, 0xFE, 0, 4, 0xFF, 0xD9});
  const auto bytes = std::as_bytes(std::span(comment));
  file.insert(file.begin() + 2, bytes.begin(), bytes.end());
  file.resize(file.size() - 100);
  EXPECT_THAT([&] { decode_region(file, {0, 0, {1, 1}}); }, fails_with<DataError>("truncated"));
}

TEST(Jpeg, StrayBytesAreIgnoredSilently) {
  const File clean = encode(Picture::noise({30, 40}), {2, 2});
  File file = clean;
  file.insert(find_segment(file, kScanMarker), 3, std::byte{7});
  file.insert(file.end(), 500, std::byte{0});
  testing::internal::CaptureStderr();
  EXPECT_TRUE(decode_whole(file) == decode_whole(clean));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Jpeg, AFileNeverBorrowsTablesFromTheOneBefore) {
  const Picture picture = Picture::noise({16, 16});
  const File standard = encode(picture, {});
  const Picture expected = decode_whole(standard);
  decode_whole(encode(picture, {.own_huffman_tables = true}));
  // Motion JPEG frames leave out the standard Huffman tables.
  EXPECT_TRUE(decode_whole(without_segments(standard, kHuffmanMarker)) == expected);
  EXPECT_THAT([&] { decode_whole(without_segments(standard, kQuantizationMarker)); },
              fails_with<DataError>("damaged"));
  EXPECT_TRUE(decode_whole(standard) == expected);
}

TEST(Jpeg, GreyIsRepeatedInEachChannel) {
  EXPECT_THAT(decode_whole(encode({{1, 1}, 1, {77}}, {.quality = 100})).levels,
              testing::ElementsAre(77, 77, 77));
}

TEST(Jpeg, CmykIsTakenAsAdobeWritesIt) {
  for (const J_COLOR_SPACE space : {JCS_CMYK, JCS_YCCK}) {
    const Picture rgb =
        decode_whole(encode({{1, 1}, 4, {255, 100, 0, 153}}, {.space = space, .quality = 100}));
    EXPECT_NEAR(rgb.levels[0], 153, 1);
    EXPECT_NEAR(rgb.levels[1], 60, 1);
    EXPECT_NEAR(rgb.levels[2], 0, 1);
  }
}

TEST(Jpeg, AnAbsurdSizeIsRefusedFromTheHeader) {
  File file = encode(Picture::noise({8, 8}), {});
  std::fill_n(find_segment(file, kFrameMarker) + 5, 4, std::byte{0xF0});
  EXPECT_THAT([&] { decode_whole(file); }, fails_with<DataError>("61680 wide"));
}

}  // namespace
}  // namespace headrace::image
