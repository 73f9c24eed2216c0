#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/error.h"
#include "image/codec/decode.h"
#include "image/pipeline.h"
#include "image/processor.h"

namespace headrace::image {

using File = std::vector<std::byte>;

/// Interleaved pixels that a test owns.
struct Picture {
  Size size;
  int channels = 3;
  std::vector<uint8_t> levels;

  static Picture noise(Size size, int channels = 3) {
    Picture picture{size, channels, std::vector<uint8_t>(area(size) * channels)};
    Random random(make_key(size.height, size.width));
    for (uint8_t& level : picture.levels) level = static_cast<uint8_t>(random.bits());
    return picture;
  }

  static Picture of(const View& view) {
    Picture picture{view.size, view.channels, {}};
    for (int y = 0; y < view.size.height; ++y) {
      for (int x = 0; x < view.size.width; ++x) {
        for (int c = 0; c < view.channels; ++c) {
          picture.levels.push_back(view.row(c, y)[x * view.pixel_stride]);
        }
      }
    }
    return picture;
  }

  [[nodiscard]] View view() const {
    return {levels.data(), size, channels, ptrdiff_t{size.width} * channels, channels, 1};
  }

  [[nodiscard]] std::vector<uint8_t> planes() const {
    std::vector<uint8_t> planes;
    for (int c = 0; c < channels; ++c) {
      for (size_t i = c; i < levels.size(); i += channels) planes.push_back(levels[i]);
    }
    return planes;
  }

  bool operator==(const Picture&) const = default;
};

inline Picture decode_region(std::span<const std::byte> file, Rect region) {
  Scratch scratch;
  return Picture::of(
      decode(file, Samples::kRgb, [&](Size, int) { return Region{region}; }, scratch).view);
}

inline Picture decode_whole(std::span<const std::byte> file) {
  Scratch scratch;
  const auto whole = [](Size size, int) { return Region{{0, 0, size}}; };
  return Picture::of(decode(file, Samples::kRgb, whole, scratch).view);
}

/// A pipeline's planar result.
template <typename T>
struct Result {
  Size size;
  std::vector<T> values;
  bool operator==(const Result&) const = default;
};

/// Runs the steps on an image. `T` is float if they normalise, and else the type of the samples.
template <typename T = uint8_t>
Result<T> transform(const std::vector<Step>& steps, const Input& input, uint64_t key = 0) {
  const View* const pixels = std::get_if<View>(&input);
  const Pipeline pipeline(steps, {}, pixels != nullptr ? pixels->sample_bytes : 1);
  Processor& processor = Processor::of_this_thread();
  Plan plan;
  processor.load(input, pixels != nullptr ? LoadOptions{std::nullopt} : LoadOptions{},
                 [&](Size size) {
                   pipeline.make_plan(size, Random(key), Random(key), plan);
                   return std::span(&plan, 1);
                 });
  const int channels = pixels != nullptr ? pixels->channels : 3;
  Result<T> result{plan.size(), std::vector<T>(area(plan.size()) * channels)};
  Output out{reinterpret_cast<std::byte*>(result.values.data()),
             {sizeof(T) == 1 ? DType::kUInt8 : DType::kUInt16}};
  if (pipeline.normalizes()) out = {out.data, {DType::kFloat32}, &pipeline.normalization()};
  processor.render(plan, out);
  return result;
}

/// Matches a callable that throws an `E` whose message contains `text`.
template <typename E>
auto fails_with(const char* text) {
  return testing::ThrowsMessage<E>(testing::HasSubstr(text));
}

}  // namespace headrace::image
