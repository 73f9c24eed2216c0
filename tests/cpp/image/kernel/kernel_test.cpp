#include "image/kernel/kernel.h"

#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "image/picture.h"

namespace headrace::image {
namespace {

int weight(const Taps& taps, int output, int k) {
  return taps.weights_of(output)[ptrdiff_t{k} * Taps::kBlock].value;
}

/// The kernel's fixed-point arithmetic, one value at a time.
std::vector<uint8_t> plain_resample(const View& source, const Taps& rows, const Taps& columns) {
  const auto product = [](int a, int b) { return ((a * b) + (1 << 14)) >> 15; };
  std::vector<uint8_t> out;
  for (int c = 0; c < source.channels; ++c) {
    for (int y = 0; y < rows.outputs; ++y) {
      for (int x = 0; x < columns.outputs; ++x) {
        int sum = 0;
        for (int j = 0; j < columns.count; ++j) {
          int column = 0;
          for (int i = 0; i < rows.count; ++i) {
            const int level =
                source.row(c, rows.first[y] + i)[(columns.first[x] + j) * source.pixel_stride];
            column += product((level - 128) * 256, weight(rows, y, i));
          }
          sum += product(column, weight(columns, x, j));
        }
        out.push_back(static_cast<uint8_t>(std::clamp(128 + ((sum + 32) >> 6), 0, 255)));
      }
    }
  }
  return out;
}

constexpr Normalization kNormalization{{123.7F, 116.3F, 103.5F}, {0.0171F, 0.0175F, 0.0174F}};

std::vector<float> plain_normalize(const std::vector<uint8_t>& planes, int channels) {
  std::vector<float> out(planes.size());
  for (size_t i = 0; i < planes.size(); ++i) {
    const size_t c = i / (planes.size() / channels);
    out[i] = (static_cast<float>(planes[i]) - kNormalization.offset[c]) * kNormalization.scale[c];
  }
  return out;
}

template <typename T>
std::byte* bytes_of(std::vector<T>& values) {
  return reinterpret_cast<std::byte*>(values.data());
}

class Kernel : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(EveryTarget, Kernel,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(Kernel, ResamplesAsAPlainLoopDoes) {
  Random random(2);
  const auto below = [&](int bound) { return static_cast<int>(random.below(bound)); };
  const auto draw_axis = [&] {
    AxisWindow axis{1 + below(100), 1 + below(70)};
    axis.start = below(1 + (axis.scaled / 4));
    axis.length = axis.scaled - axis.start;
    axis.reversed = below(2) == 0;
    return axis;
  };
  Scratch scratch;
  Taps rows;
  Taps columns;
  for (int round = 0; round < 240; ++round) {
    rows.compute(draw_axis(), static_cast<Interpolation>(round % 4));
    columns.compute(draw_axis(), static_cast<Interpolation>(round % 4));
    const Picture picture =
        Picture::noise({rows.input_length, columns.input_length}, round % 3 == 0 ? 1 : 3);
    const View source =
        round % 3 == 1 ? View::planar(picture.levels.data(), picture.size, 3) : picture.view();
    const std::vector<uint8_t> expected = plain_resample(source, rows, columns);

    std::vector<uint8_t> levels(expected.size());
    resample(source, rows, columns, {bytes_of(levels)}, scratch);
    ASSERT_EQ(levels, expected) << round;
    std::vector<float> values(expected.size());
    resample(source, rows, columns, {bytes_of(values), &kNormalization}, scratch);
    ASSERT_EQ(values, plain_normalize(expected, source.channels)) << round;
  }
}

TEST_P(Kernel, NormalizesAsAPlainLoopDoes) {
  const Picture picture = Picture::noise({5, 40});
  for (int width = 1; width <= 40; ++width) {
    const View source =
        View::planar(picture.levels.data(), picture.size, 3).crop({0, 0, {5, width}});
    std::vector<float> values(area(source.size) * 3);
    write_planes(source, {bytes_of(values), &kNormalization});
    ASSERT_EQ(values, plain_normalize(Picture::of(source).planes(), 3)) << width;
  }
}

TEST_P(Kernel, ReadsNothingOutsideThePixels) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* mapping = mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  auto* readable = static_cast<uint8_t*>(mapping) + page;
  ASSERT_EQ(mprotect(readable, page, PROT_READ), 0);
  const std::vector<std::vector<Step>> pipelines = {
      {}, {RandomHorizontalFlip{1}}, {Resize{Size{40, 7}}}, {CenterCrop{{11, 50}}}};
  for (int width = 1; width <= 45; ++width) {
    const Size size{9, width};
    for (const uint8_t* data : {readable, readable + page - (area(size) * 3)}) {
      for (const auto& steps : pipelines) {
        EXPECT_THAT(transform(steps, View::interleaved(data, size, size.width * 3)).values,
                    testing::Each(0));
        EXPECT_THAT(transform(steps, View::planar(data, size, 3)).values, testing::Each(0));
      }
    }
  }
  munmap(mapping, 3 * page);
}

}  // namespace
}  // namespace headrace::image
