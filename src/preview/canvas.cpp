#include "preview/canvas.h"

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "headrace/printable.h"
#include "image/codec/samples.h"

namespace headrace::preview {

Rgb color_of_class(int64_t number) {
  // By custom these mark the pixels that a loss ignores.
  if (number < 0 || number == 255) return {235, 235, 235};
  // Steps of the golden ratio keep hues as far apart as they can be.
  const double hue = 6 * 0x1p-64 * static_cast<double>((number - 1) * kGoldenGamma);
  const double saturation = number % 2 == 1 ? 0.9 : 0.7;
  const double value = number % 3 == 0 ? 210 : 255;
  const auto level = [&](double turn) {
    const double place = std::fmod(turn + hue, 6);
    const double fall = std::clamp(std::min(place, 4 - place), 0.0, 1.0);
    return static_cast<uint8_t>(std::lround(value * (1 - (saturation * fall))));
  };
  return {level(5), level(3), level(1)};
}

Canvas::Canvas(image::Size size, bool captions)
    : sheet_{size, std::vector<uint8_t>(3 * area(size), 255)}, captions_(captions) {}

void Canvas::draw(const Tile& tile, const Brightness& brightness, int top, int left) {
  const Picture& picture = tile.picture;
  const auto [height, width] = picture.size;
  for (int channel = 0; channel < 3; ++channel) {
    const int plane = channel % picture.channels;
    const float* value = &picture.values[plane * area(picture.size)];
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x)
        pixel(top + y, left + x)[channel] = brightness.level_of(*value++, plane);
    }
  }
  for (const ClassMap& mask : tile.masks) draw_mask(mask, {top, left, picture.size});
  for (const Tile::Box& box : tile.boxes) draw_box(box, {top, left, picture.size});
}

void Canvas::write(std::string_view text, int top, int left, int width, Rgb color) {
  add({.left = left, .top = top, .width = width, .height = kLine, .color = color}, text);
}

void Canvas::write_tag(std::string_view text, const image::Rect& place, int64_t number) {
  const Rgb patch = color_of_class(number);
  const bool light = image::gray_of(patch[0], patch[1], patch[2]) > 128;
  add({.left = place.left,
       .top = place.top,
       .width = place.size.width,
       .height = place.size.height,
       .color = light ? Rgb{0, 0, 0} : Rgb{255, 255, 255},
       .background = patch},
      text);
}

uint8_t* Canvas::pixel(int y, int x) {
  return &sheet_.rgb[3 * ((int64_t{y} * sheet_.size.width) + x)];
}

void Canvas::fill(const image::Rect& rect, Rgb color) {
  for (int y = rect.top; y < rect.bottom(); ++y) {
    for (int x = rect.left; x < rect.right(); ++x) std::ranges::copy(color, pixel(y, x));
  }
}

/// A region is tinted, and its edge is solid.
void Canvas::draw_mask(const ClassMap& mask, const image::Rect& picture) {
  constexpr double kTint = 0.4;
  const int height = picture.size.height;
  const int width = picture.size.width;
  const auto class_at = [&](int y, int x) {
    return mask.classes[(std::clamp(y, 0, height - 1) * width) + std::clamp(x, 0, width - 1)];
  };
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int64_t number = class_at(y, x);
      if (number == 0) continue;
      const bool inside = class_at(y - 1, x) == number && class_at(y + 1, x) == number &&
                          class_at(y, x - 1) == number && class_at(y, x + 1) == number;
      uint8_t* level = pixel(picture.top + y, picture.left + x);
      for (const uint8_t paint : color_of_class(number)) {
        *level = inside ? std::lround(std::lerp(*level, paint, kTint)) : paint;
        ++level;
      }
    }
  }
}

void Canvas::draw_box(const Tile::Box& box, const image::Rect& picture) {
  constexpr int kStroke = 2;
  constexpr int kTagHeight = 14;
  constexpr int kMinTagWidth = 48;
  const auto [height, width] = picture.size;
  const auto place = [&](size_t corner, int min, int max) {
    return static_cast<int>(std::lround(std::clamp<double>(box.corners[corner], min, max)));
  };
  const int left = place(0, 0, width - 1);
  const int top = place(1, 0, height - 1);
  const image::Rect rect{picture.top + top,
                         picture.left + left,
                         {place(3, top + 1, height) - top, place(2, left + 1, width) - left}};
  const int64_t number = box.label ? box.label->number : 1;
  const Rgb color = color_of_class(number);
  const image::Size level{std::min(kStroke, rect.size.height), rect.size.width};
  const image::Size upright{rect.size.height, std::min(kStroke, rect.size.width)};
  fill({rect.top, rect.left, level}, color);
  fill({rect.bottom() - level.height, rect.left, level}, color);
  fill({rect.top, rect.left, upright}, color);
  fill({rect.top, rect.right() - upright.width, upright}, color);

  if (!box.label || height < 2 * kTagHeight) return;
  // A tag stands above its box if there is room, so that it hides none of the object.
  const int tag_top = top >= kTagHeight ? top - kTagHeight : top;
  const int tag_left = std::max(0, std::min(left, width - kMinTagWidth));
  const int tag_width = std::min(width - tag_left, std::max(rect.size.width, 2 * kMinTagWidth));
  write_tag(box.label->text,
            {picture.top + tag_top, picture.left + tag_left, {kTagHeight, tag_width}}, number);
}

void Canvas::add(Caption caption, std::string_view text) {
  constexpr size_t kMaxBytes = 600;
  if (!captions_ || text.empty()) return;
  size_t end = std::min(text.size(), kMaxBytes);
  // The cut must not fall within a character.
  while (end > kMaxBytes - 4 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;
  caption.text = printable(text.substr(0, end));
  sheet_.captions.push_back(std::move(caption));
}

}  // namespace headrace::preview
