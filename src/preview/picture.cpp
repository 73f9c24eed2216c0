#include "preview/picture.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/column/dtype_dispatch.h"
#include "core/column/ragged_array.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/images/pixel_input.h"
#include "image/pipeline.h"

namespace headrace::preview {
namespace {

/// Returns a file, or numbers of any dtype as [channels, height, width].
image::Input first_row_of(const Field& field, const Column& column) {
  return dataset::PixelInput::masks(field).row(column, 0);
}

/// Keeps the aspect ratio. A small image is not smoothed, so that its pixels can be told apart.
image::Resize resize_for(image::Size size, int side) {
  const double factor = 1.0 * side / std::max(size.height, size.width);
  const auto scaled = [&](int extent) {
    return std::max(1, static_cast<int>(std::lround(extent * factor)));
  };
  using enum image::Interpolation;
  return {.size = image::Size{scaled(size.height), scaled(size.width)},
          .interpolation = factor >= 2 ? kNearestExact : kBilinear};
}

template <typename Sample>
Picture resized(const image::Input& input, std::optional<image::Samples> samples, int channels,
                int side) {
  image::Plan plan;
  const auto make_plans = [&](image::Size size) {
    const std::vector<image::Step> steps{resize_for(size, side)};
    image::Pipeline(steps, {}, sizeof(Sample)).make_plan(size, Random(0), Random(0), plan);
    return std::span<const image::Plan>(&plan, 1);
  };
  image::Processor& processor = image::Processor::of_this_thread();
  processor.load(input, {.samples = samples, .draft = true}, make_plans);
  std::vector<Sample> planes(channels * area(plan.size()));
  processor.render(plan, {reinterpret_cast<std::byte*>(planes.data()),
                          {sizeof(Sample) == 1 ? DType::kUInt8 : DType::kUInt16}});
  return {plan.input_size(), plan.size(), channels, {planes.begin(), planes.end()}};
}

Picture picture_of_file(const image::Input& file, int side) {
  Picture picture = resized<uint8_t>(file, image::Samples::kRgb, 3, side);
  if (!image::Processor::of_this_thread().losses().dim) return picture;
  picture = resized<uint16_t>(file, image::Samples::kGray16, 1, side);
  const float white = full_scale_for(std::ranges::max(picture.values));
  for (float& value : picture.values) value *= 255 / white;
  return picture;
}

/// Calls `visit(value)` for each sample, plane by plane.
template <typename Visit>
void for_each_sample(const image::View& view, DType dtype, const Visit& visit) {
  with_type(dtype, [&]<typename T>() {
    for (int channel = 0; channel < view.channels; ++channel) {
      for (int y = 0; y < view.size.height; ++y) {
        const auto* sample = reinterpret_cast<const std::byte*>(view.row(channel, y));
        for (int x = 0; x < view.size.width; ++x, sample += view.pixel_stride)
          visit(static_cast<float>(load_unaligned<T>(sample)));
      }
    }
  });
}

/// The engine resizes only 8-bit and 16-bit samples, so other numbers pass through it as 16-bit
/// steps from their min to their max. What is not finite counts as the min.
Picture picture_of_numbers(const image::View& view, DType dtype, int side) {
  double min = std::numeric_limits<float>::max();
  double max = -min;
  for_each_sample(view, dtype, [&](double value) {
    if (!std::isfinite(value)) return;
    min = std::min(min, value);
    max = std::max(max, value);
  });
  if (min > max) min = max = 0;
  const double step = max > min ? (max - min) / 65535 : 1;
  std::vector<uint16_t> steps;
  steps.reserve(view.channels * area(view.size));
  for_each_sample(view, dtype, [&](double value) {
    steps.push_back(std::isfinite(value) ? std::lrint((value - min) / step) : 0);
  });
  const auto* const data = reinterpret_cast<const uint8_t*>(steps.data());
  Picture picture = resized<uint16_t>(image::View::planar(data, view.size, view.channels, 2),
                                      std::nullopt, view.channels, side);
  for (float& value : picture.values) value = static_cast<float>(min + (value * step));
  return picture;
}

}  // namespace

bool holds_instances(const Field& mask) {
  const std::vector<int64_t> shape = numbers_layout(mask).value().shape;
  return shape.size() == 3 && shape[0] != 1;
}

Picture read_picture(const Field& field, const Column& column, int side) {
  const image::Input input = first_row_of(field, column);
  if (field.kind == Kind::kBytes) return picture_of_file(input, side);
  const Field layout = numbers_layout(field).value_or(Field{});
  image::View view = std::get<image::View>(input);
  if (dataset::has_channels_last(layout.shape)) {
    view = {.data = view.data,
            .size = {view.channels, view.size.height},
            .channels = view.size.width,
            .row_stride = view.channel_stride,
            .pixel_stride = view.row_stride,
            .channel_stride = view.pixel_stride,
            .sample_bytes = view.sample_bytes};
  }
  if (area(view.size) == 0) fail<DataError>("it has no pixels");
  return layout.dtype == DType::kUInt8 ? resized<uint8_t>(view, image::Samples::kRgb, 3, side)
                                       : picture_of_numbers(view, layout.dtype, side);
}

ClassMap read_classes(const Field& field, const Column& column, image::Size size) {
  const Field layout = numbers_layout(field).value();
  const auto view = std::get<image::View>(first_row_of(field, column));
  const bool instances = holds_instances(field);
  ClassMap map{view.size, std::vector<int64_t>(area(size))};
  if (area(view.size) == 0) return map;
  const auto nearest = [](int64_t place, int64_t from, int64_t to) {
    return static_cast<int>(((2 * place) + 1) * to / (2 * from));
  };
  for (int plane = 0; plane < view.channels; ++plane) {
    for (int64_t i = 0; i < area(size); ++i) {
      const uint8_t* const sample =
          view.row(plane, nearest(i / size.width, size.height, view.size.height)) +
          (nearest(i % size.width, size.width, view.size.width) * view.pixel_stride);
      const Exact value = load_exact(reinterpret_cast<const std::byte*>(sample), layout.dtype);
      const int64_t number = std::abs(value) < 0x1p62L ? std::llround(value) : -1;
      if (number != 0) map.classes[i] = instances ? plane + 1 : number;
    }
  }
  return map;
}

float full_scale_for(float level) {
  return std::exp2(std::ceil(std::log2(std::max(std::round(level), 255.0F) + 1))) - 1;
}

}  // namespace headrace::preview
