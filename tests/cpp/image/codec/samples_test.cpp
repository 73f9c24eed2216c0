#include "image/codec/samples.h"

#include <cstring>

#include "image/picture.h"

namespace headrace::image {
namespace {

Decoded convert_whole(const View& view, Samples samples, Scratch& scratch) {
  return convert_samples(view, {0, 0, view.size}, samples, scratch);
}

using Values = std::vector<int>;

/// Also checks that a row has no gaps.
Values values_of(const View& view) {
  EXPECT_EQ(view.pixel_stride, view.channels * view.sample_bytes);
  Values values;
  for (int y = 0; y < view.size.height; ++y) {
    for (int i = 0; i < view.size.width * view.channels; ++i) {
      uint16_t value = 0;
      std::memcpy(&value, view.row(0, y) + (i * view.sample_bytes), view.sample_bytes);
      values.push_back(value);
    }
  }
  return values;
}

/// One row of planar 16-bit samples, at an odd address.
class WideRow {
 public:
  explicit WideRow(const std::vector<uint16_t>& samples, int channels = 1)
      : bytes_(1 + (2 * samples.size())),
        view_(View::planar(&bytes_[1], {1, static_cast<int>(samples.size()) / channels}, channels,
                           2)) {
    std::memcpy(&bytes_[1], samples.data(), 2 * samples.size());
  }

  Decoded as(Samples samples) { return convert_whole(view_, samples, scratch_); }

  Decoded first_pixel_as(Samples samples) {
    return convert_samples(view_, {0, 0, {1, 1}}, samples, scratch_);
  }

 private:
  std::vector<uint8_t> bytes_;
  View view_;
  Scratch scratch_;
};

TEST(Samples, WhatIsWantedAlreadyIsNotCopied) {
  Scratch scratch;
  const Picture color = Picture::noise({3, 5});
  const Picture gray = Picture::noise({3, 5}, 1);
  EXPECT_EQ(convert_whole(color.view(), Samples::kRgb, scratch).view.data, color.levels.data());
  for (const Samples samples : {Samples::kGray, Samples::kClasses}) {
    EXPECT_EQ(convert_whole(gray.view(), samples, scratch).view.data, gray.levels.data());
  }
}

TEST(Samples, PlanarAndInterleavedColourConvertAlike) {
  const Picture picture = Picture::noise({5, 131});
  const std::vector<uint8_t> planes = picture.planes();
  Scratch scratch;
  for (const Samples samples : {Samples::kRgb, Samples::kGray, Samples::kGray16}) {
    const Values expected = values_of(convert_whole(picture.view(), samples, scratch).view);
    const View planar = View::planar(planes.data(), picture.size, 3);
    EXPECT_EQ(values_of(convert_whole(planar, samples, scratch).view), expected);
  }
}

TEST(Samples, GreyHasPillowsWeights) {
  const Picture picture{{1, 4}, 3, {255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255}};
  Scratch scratch;
  EXPECT_EQ(values_of(convert_whole(picture.view(), Samples::kGray, scratch).view),
            (Values{76, 150, 29, 255}));
  EXPECT_EQ(values_of(convert_whole(picture.view(), Samples::kGray16, scratch).view),
            (Values{76 * 257, 150 * 257, 29 * 257, 65535}));
  EXPECT_EQ(values_of(WideRow({1000, 65535, 0, 65535, 0, 65535}, 3).as(Samples::kGray16).view),
            (Values{299, 65535}));
}

TEST(Samples, WideGreyKeepsItsHighByteUnlessAllOfItFitsAByte) {
  EXPECT_EQ(values_of(WideRow({9, 255}).as(Samples::kGray).view), (Values{9, 255}));
  EXPECT_EQ(values_of(WideRow({9, 256}).as(Samples::kGray).view), (Values{0, 1}));
  EXPECT_EQ(values_of(WideRow({9, 256}).first_pixel_as(Samples::kGray).view), (Values{0}));
  EXPECT_EQ(values_of(WideRow({0x1234}).as(Samples::kRgb).view), (Values{0x12, 0x12, 0x12}));
  EXPECT_EQ(values_of(WideRow({9, 256}).as(Samples::kClasses).view), (Values{9, 256}));
}

TEST(Samples, WideGreyIsDimIfAllOfItFits14BitsAndIsCut) {
  EXPECT_TRUE(WideRow({9, 16383}).first_pixel_as(Samples::kRgb).losses.dim);
  EXPECT_FALSE(WideRow({300, 16384}).first_pixel_as(Samples::kRgb).losses.dim);
  EXPECT_FALSE(WideRow({9, 255}).as(Samples::kGray).losses.dim);
  EXPECT_FALSE(WideRow({9, 4095}).as(Samples::kGray16).losses.dim);
}

TEST(Samples, ColourGivesClassesOnlyIfAllOfItIsGrey) {
  EXPECT_EQ(values_of(WideRow({7, 300, 7, 300, 7, 300}, 3).as(Samples::kClasses).view),
            (Values{7, 300}));
  EXPECT_THAT([] { WideRow({7, 300, 7, 300, 7, 301}, 3).first_pixel_as(Samples::kClasses); },
              fails_with<DataError>("colours and not class numbers"));
}

}  // namespace
}  // namespace headrace::image
