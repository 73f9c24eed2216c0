#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/fields.h"

namespace headrace {

struct SheetOptions {
  /// How many of the dataset's rows to show: by default 6, or 12 if each has only one picture.
  std::optional<int64_t> rows;

  /// Draw k of a row is what epoch k gives. By default as many as fill a line, and only ever one if
  /// nothing is random.
  std::optional<int64_t> draws;

  uint64_t seed = 0;   ///< A loader's seed. It also chooses the rows.
  int64_t size = 224;  ///< Each picture's longer side.
  int64_t across = 6;  ///< The most pictures in a line.

  /// The columns to show. Without any, they are all images, masks, boxes and labels.
  std::vector<std::string> columns;

  bool captions = true;  ///< Without them, the sheet has no room for text.
};
HEADRACE_FIELDS(SheetOptions, rows, draws, seed, size, across, columns, captions)

/// One line of text, and the rectangle of a sheet that it must be cut to fit.
struct Caption {
  std::string text;  ///< UTF-8 without control characters.
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  std::array<uint8_t, 3> color = {0, 0, 0};
  std::optional<std::array<uint8_t, 3>> background;  ///< To paint behind the letters.
};

/// Pictures side by side. The library has no font, so the caller letters the captions.
struct Sheet {
  image::Size size;
  std::vector<uint8_t> rgb;  ///< [height, width, 3]
  std::vector<Caption> captions;
  std::vector<int64_t> ids;  ///< Of the rows that it shows, in order.
};

/// Draws what a loader gives for some rows: their images with normalisation undone, and masks and
/// boxes on top. The rows come from all over the dataset where they are cheap to reach, and else
/// are the first. Bad rows are left out with a warning. Throws ArgumentError if no column holds
/// images.
Sheet draw_sheet(const Dataset& dataset, const SheetOptions& options = {});

struct PreviewOptions {
  int64_t images = 6;  ///< Rows of the sheet.
  int64_t draws = 5;
  int64_t size = 224;  ///< Each picture's side.
  uint64_t seed = 0;
  bool png = true;  ///< Else JPEG.
};

/// An image file with a row for each of some images: its centre, and then random resized crops and
/// flips. The images are chosen as by `draw_sheet`.
std::vector<std::byte> preview_sheet(const Dataset& dataset, const std::string& column,
                                     const PreviewOptions& options = {});

}  // namespace headrace
