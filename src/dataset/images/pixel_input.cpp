#include "dataset/images/pixel_input.h"

#include <algorithm>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "image/geometry.h"

namespace headrace::dataset {
namespace {

bool holds_pictures(const Field& field) {
  return field.kind == Kind::kBytes || field.kind == Kind::kImage;
}

/// How to come by a column that `decode_image` takes.
std::string advice_for_pixels(const Field& field) {
  if (field.kind == Kind::kString)
    return fmt::format("; if it holds paths, call load_files('{}') first", field.name);
  if (field.kind == Kind::kNested)
    return fmt::format("; state its type first, as with cast('{}', 'uint8[?, ?]')", field.name);
  return {};
}

bool counts_channels(int64_t extent) {
  return extent == 1 || extent == 3;
}

}  // namespace

bool has_channels_last(const std::vector<int64_t>& shape) {
  return shape.size() == 3 && !counts_channels(shape[0]) && counts_channels(shape[2]);
}

bool is_picture_shape(const std::vector<int64_t>& shape) {
  return shape.size() == 2 || (shape.size() == 3 && counts_channels(shape[0])) ||
         has_channels_last(shape);
}

PixelInput PixelInput::images(const Field& field, std::optional<image::ColorMode> mode) {
  PixelInput input(field);
  std::vector<int64_t>& shape = input.loaded_.shape = {3, kAnyExtent, kAnyExtent};
  if (holds_pictures(field)) {
    mode = mode.value_or(image::ColorMode::kRgb);
  } else {
    const Field& layout = input.layout_ = numbers_layout(field).value_or(Field{});
    if (!is_picture_shape(layout.shape) ||
        (layout.dtype != DType::kUInt8 && layout.dtype != DType::kUInt16)) {
      fail<ArgumentError>(
          "decode_image needs image files as bytes, or uint8 or uint16 pixels with one or three "
          "channels, but column '{}' is {}{}",
          field.name, field.type_name(), advice_for_pixels(field));
    }
    shape = layout.shape;
    if (shape.size() == 2) shape.insert(shape.begin(), 1);
    input.channels_last_ = has_channels_last(shape);
    if (input.channels_last_) std::ranges::rotate(shape, shape.begin() + 2);
    input.loaded_.dtype = layout.dtype;
  }
  if (!mode) return input;
  const bool deep = mode == image::ColorMode::kGray16;
  shape[0] = mode == image::ColorMode::kRgb ? 3 : 1;
  input.loaded_.dtype = deep ? DType::kUInt16 : DType::kUInt8;
  input.samples_ = shape[0] == 3 ? image::Samples::kRgb : image::Samples::kGray;
  if (deep) input.samples_ = image::Samples::kGray16;
  return input;
}

PixelInput PixelInput::masks(const Field& field) {
  PixelInput input(field);
  if (holds_pictures(field)) {
    input.samples_ = image::Samples::kClasses;
    input.loaded_.dtype = DType::kInt64;
    input.loaded_.shape = {kAnyExtent, kAnyExtent};
    return input;
  }
  input.loaded_ = input.layout_ = numbers_layout(field).value_or(Field{});
  if (const size_t axes = input.layout_.shape.size(); axes != 2 && axes != 3) {
    fail<ArgumentError>(
        "a mask is an image file as bytes, or an array of [height, width] or [masks, height, "
        "width], but column '{}' is {}{}",
        field.name, field.type_name(), advice_for_pixels(field));
  }
  return input;
}

std::optional<image::Size> PixelInput::size() const {
  const auto sides = std::span(loaded_.shape).last(2);
  if (std::min(sides[0], sides[1]) == kAnyExtent) return std::nullopt;
  return image::Size{static_cast<int>(sides[0]), static_cast<int>(sides[1])};
}

image::Input PixelInput::row(const Column& column, int64_t row) const {
  if (field_.kind == Kind::kArray)
    return view_of(column.values.data() + (row * field_.row_bytes()), layout_.shape);
  const Cell cell = column.cells[row];
  if (field_.kind == Kind::kBytes) return cell;
  if (field_.kind == Kind::kImage) {
    const auto [height, width] = load_unaligned<ImageHeader>(cell.data());
    const auto* const pixels = reinterpret_cast<const uint8_t*>(cell.data() + sizeof(ImageHeader));
    return image::View::interleaved(pixels, {height, width}, ptrdiff_t{width} * 3);
  }
  if (field_.kind == Kind::kList) {
    std::vector<int64_t> shape = layout_.shape;
    shape[0] = std::ssize(cell) / std::max<int64_t>(field_.row_bytes(), 1);
    return view_of(cell.data(), shape);
  }
  const NestedToken token = NestedReader(cell).next();
  const auto fits = [](int64_t extent, int64_t wanted) {
    return wanted == kAnyExtent || extent == wanted;
  };
  if (token.type != NestedToken::Type::kArray || token.array.dtype != layout_.dtype ||
      !std::ranges::equal(token.array.shape, layout_.shape, fits)) {
    fail<DataError>("it is not one array of {}: its rows differ in length, or it has nulls",
                    field_.type_name());
  }
  return view_of(token.bytes.data(), token.array.shape);
}

image::View PixelInput::view_of(const std::byte* data, std::span<const int64_t> shape) const {
  if (std::ranges::max(shape) > image::kMaxSide)
    fail<DataError>("one of its axes is longer than {}", image::kMaxSide);
  const auto* const samples = reinterpret_cast<const uint8_t*>(data);
  const auto sides = channels_last_ ? shape.first(2) : shape.last(2);
  const image::Size size{static_cast<int>(sides[0]), static_cast<int>(sides[1])};
  const auto channels = static_cast<int>(shape.size() == 2 ? 1 : shape[channels_last_ ? 2 : 0]);
  const auto bytes = static_cast<int>(size_of(layout_.dtype));
  if (!channels_last_ || channels == 1) return image::View::planar(samples, size, channels, bytes);
  return {samples, size, 3, ptrdiff_t{size.width} * 3 * bytes, ptrdiff_t{3} * bytes, bytes, bytes};
}

}  // namespace headrace::dataset
