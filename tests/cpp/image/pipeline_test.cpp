#include "image/pipeline.h"

#include <cmath>
#include <thread>

#include "generate/photo_image.h"
#include "image/picture.h"

namespace headrace::image {
namespace {

using Steps = std::vector<Step>;
using testing::FloatNear;
using testing::Pointwise;

Normalize imagenet() {
  return {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
}

Steps training() {
  return {RandomResizedCrop{{48, 48}}, RandomHorizontalFlip{}, imagenet()};
}

TEST(Pipeline, EncodedInterleavedAndPlanarInputsGiveTheSameBits) {
  const std::vector<Steps> pipelines = {
      training(),
      {Resize{.shorter_side = 64}, CenterCrop{{56, 56}}, imagenet()},
      {RandomCrop{{100, 100}, {4, 4, 4, 4}, true}, RandomHorizontalFlip{}, imagenet()},
      {RandomCrop{{30, 30}}, RandomHorizontalFlip{}, imagenet()},
      {imagenet()}};
  for (uint64_t key = 0; key < 20; ++key) {
    const File file = generate::synthetic_photo(0, 120, Random(key));
    const Picture picture = decode_whole(file);
    const std::vector<uint8_t> planes = picture.planes();
    for (const Steps& steps : pipelines) {
      const auto expected = transform<float>(steps, file, key);
      EXPECT_EQ(Pipeline(steps).output_size(picture.size), expected.size);
      EXPECT_TRUE(transform<float>(steps, picture.view(), key) == expected);
      EXPECT_TRUE(transform<float>(steps, View::planar(planes.data(), picture.size, 3), key) ==
                  expected);
    }
  }
}

TEST(Pipeline, ThreadsDoNotDisturbEachOther) {
  const File file = generate::synthetic_photo(0, 120, Random(0));
  const auto expected = transform<float>(training(), file, 5);
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50; ++i) EXPECT_TRUE(transform<float>(training(), file, 5) == expected);
    });
  }
}

TEST(Pipeline, WithoutStepsGivesThePlanes) {
  const Picture picture = Picture::noise({19, 45});
  EXPECT_EQ(transform({}, picture.view()).values, picture.planes());
}

TEST(Pipeline, NormalizesEachChannel) {
  const Picture pixel{{1, 1}, 3, {0, 51, 255}};
  EXPECT_THAT(transform<float>({Normalize{{0.5, 0.1, 0}, {0.25}}}, pixel.view()).values,
              Pointwise(FloatNear(1e-6F), {-2.0F, 0.4F, 4.0F}));
}

TEST(Pipeline, ASecondNormalizeActsOnTheFirstOnesValues) {
  const Picture pixel{{1, 1}, 1, {255}};
  EXPECT_THAT(
      transform<float>({Normalize{{0.5}, {0.25}}, Normalize{{1}, {2}}}, pixel.view()).values,
      Pointwise(FloatNear(1e-6F), {0.5F}));
}

TEST(Pipeline, PaddingAfterNormalizeIsInNormalizedValues) {
  const Picture pixel{{1, 1}, 1, {255}};
  const Normalize normalize{{0.2}, {0.5}};
  EXPECT_THAT(transform<float>({normalize, CenterCrop{{1, 2}}}, pixel.view()).values,
              Pointwise(FloatNear(1e-6F), {1.6F, 0.0F}));
  EXPECT_THAT(transform<float>({CenterCrop{{1, 2}}, normalize}, pixel.view()).values,
              Pointwise(FloatNear(1e-6F), {1.6F, -0.4F}));
}

TEST(Pipeline, DescribesItsResults) {
  const Pipeline resize(Steps{Resize{.shorter_side = 256}});
  EXPECT_FALSE(resize.random());
  EXPECT_FALSE(resize.normalizes());
  EXPECT_EQ(resize.output_size(std::nullopt), std::nullopt);
  EXPECT_EQ(resize.output_size(Size{375, 500}), (Size{256, 341}));

  const Pipeline train(training());
  EXPECT_TRUE(train.random());
  EXPECT_TRUE(train.normalizes());
  EXPECT_EQ(train.output_size(std::nullopt), (Size{48, 48}));
  EXPECT_EQ(
      Pipeline(Steps{CenterCrop{{10, 20}}, Resize{.shorter_side = 5}}).output_size(std::nullopt),
      (Size{5, 10}));
}

TEST(Pipeline, NamesAnImpossibleArgument) {
  const std::vector<std::pair<Steps, const char*>> cases = {
      {{Resize{}}, "either"},
      {{Resize{Size{2, 2}, 2}}, "either"},
      {{Resize{.shorter_side = 0}}, "Resize: size"},
      {{Resize{.shorter_side = 8, .max_size = 8}}, "max_size"},
      {{Resize{.size = Size{2, 2}, .max_size = 8}}, "max_size"},
      {{CenterCrop{{5, -1}}}, "width"},
      {{CenterCrop{{100'000, 100'000}}}, "limit"},
      {{RandomCrop{{5, 5}, {0, -1, 0, 0}}}, "padding"},
      {{CenterCrop{{4, 4}}, RandomCrop{{5, 5}}}, "pad_if_needed"},
      {{RandomResizedCrop{{5, 5}, {1, 0.5}}}, "scale"},
      {{RandomResizedCrop{{5, 5}, {0.5, 1}, {0, 1}}}, "ratio"},
      {{RandomHorizontalFlip{1.5}}, "p must"},
      {{RandomHorizontalFlip{std::nan("")}}, "p must"},
      {{Normalize{{0, 0}, {1}}}, "mean"},
      {{Normalize{{std::nan("")}, {1}}}, "finite"},
      {{Normalize{{0}, {0}}}, "std"},
      {{imagenet(), RandomCrop{{5, 5}, {1, 1, 1, 1}, false, {99, 99, 99}}}, "Normalize last"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { const Pipeline pipeline(bad.first); }, fails_with<ArgumentError>(bad.second));
  }
}

TEST(Pipeline, ChecksChannels) {
  const Pipeline pipeline(Steps{imagenet()});
  EXPECT_NO_THROW(pipeline.check_channels(3));
  EXPECT_THAT([&] { pipeline.check_channels(1); }, fails_with<ArgumentError>("one mean"));
  EXPECT_THAT([&] { pipeline.check_channels(4); }, fails_with<ArgumentError>("1 or 3"));
}

TEST(Pipeline, AnImageThatDoesNotSuitTheStepsIsADataError) {
  const Picture strip = Picture::noise({1, 60'000}, 1);
  EXPECT_THAT([&] { transform({RandomCrop{{2, 2}}}, strip.view()); },
              fails_with<DataError>("pad_if_needed"));
  EXPECT_THAT([&] { transform({Resize{.shorter_side = 256}}, strip.view()); },
              fails_with<DataError>("limit"));
  EXPECT_THAT([&] { transform({Resize{.shorter_side = 60'000}}, strip.view()); },
              fails_with<DataError>("max_size"));
  EXPECT_THAT([&] { transform({}, View{nullptr, {0, 5}}); }, fails_with<DataError>("(0, 5)"));
  EXPECT_NO_THROW(transform({Resize{.shorter_side = 256}, CenterCrop{{224, 224}}}, strip.view()));
}

}  // namespace
}  // namespace headrace::image
