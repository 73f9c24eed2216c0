#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/preview.h"
#include "image/view.h"
#include "preview/brightness.h"
#include "preview/tile.h"

namespace headrace::preview {

using Rgb = std::array<uint8_t, 3>;

/// It depends on the number alone, and numbers that are close get colours that are not.
Rgb color_of_class(int64_t number);

/// Draws on a sheet. Every place that it is given must lie within the sheet.
class Canvas {
 public:
  /// The height of a line of text.
  static constexpr int kLine = 18;

  /// Without `captions` it drops all text.
  Canvas(image::Size size, bool captions);

  void draw(const Tile& tile, const Brightness& brightness, int top, int left);

  void write(std::string_view text, int top, int left, int width, Rgb color);

  /// Writes on a patch of the class's colour.
  void write_tag(std::string_view text, const image::Rect& place, int64_t number);

  [[nodiscard]] Sheet finish() && { return std::move(sheet_); }

 private:
  uint8_t* pixel(int y, int x);
  void fill(const image::Rect& rect, Rgb color);
  void draw_mask(const ClassMap& mask, const image::Rect& picture);
  void draw_box(const Tile::Box& box, const image::Rect& picture);
  void add(Caption caption, std::string_view text);

  Sheet sheet_;
  bool captions_;
};

}  // namespace headrace::preview
