#include "generate/photo_image.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "image/picture.h"

namespace headrace::image {
namespace {

using generate::synthetic_photo;

TEST(SyntheticPhoto, IsAFunctionOfItsArguments) {
  EXPECT_TRUE(synthetic_photo(1, 40, Random(2)) == synthetic_photo(1, 40, Random(2)));
  EXPECT_FALSE(synthetic_photo(1, 40, Random(2)) == synthetic_photo(1, 40, Random(3)));
}

TEST(SyntheticPhoto, HasTheBytesAndShapesOfPhotos) {
  constexpr int kPhotos = 24;
  size_t bytes = 0;
  std::set<std::pair<int, int>> shapes;
  for (int i = 0; i < kPhotos; ++i) {
    const File file = synthetic_photo(i, 500, Random(make_key(i)));
    const Size size = transform({}, file).size;
    EXPECT_EQ(std::max(size.height, size.width), 500);
    shapes.emplace(size.height, size.width);
    bytes += file.size();
  }
  EXPECT_GE(shapes.size(), 5);
  EXPECT_NEAR(static_cast<double>(bytes) / kPhotos, 105'000, 25'000);
}

TEST(SyntheticPhoto, TheNearestMeanColourTellsTheLabel) {
  constexpr int kLabels = 5;
  const auto colour = [](int label, int index) {
    const File file = synthetic_photo(label, 64, Random(make_key(label, index)));
    return transform({Resize{Size{1, 1}}}, file).values;
  };
  int hits = 0;
  for (int i = 1; i <= 50; ++i) {
    const auto seen = colour(i % kLabels, i);
    std::vector<int> distances(kLabels);
    for (int label = 0; label < kLabels; ++label) {
      const auto known = colour(label, 0);
      for (int c = 0; c < 3; ++c) distances[label] += std::abs(seen[c] - known[c]);
    }
    hits += std::ranges::min_element(distances) - distances.begin() == i % kLabels ? 1 : 0;
  }
  EXPECT_GE(hits, 40);
}

TEST(SyntheticPhoto, RefusesAnImpossibleSize) {
  EXPECT_EQ(decode_whole(synthetic_photo(0, 1, Random(0))).size, (Size{1, 1}));
  EXPECT_THAT([] { synthetic_photo(0, 0, Random(0)); }, fails_with<ArgumentError>("longer side"));
}

}  // namespace

}  // namespace headrace::image
