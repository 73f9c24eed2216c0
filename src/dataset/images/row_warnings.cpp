#include "dataset/images/row_warnings.h"

#include <fmt/format.h>

#include "core/column/cells.h"
#include "dataset/images/image_columns.h"
#include "headrace/warning.h"

namespace headrace::dataset {

void RowWarnings::check_image(const Row& row, const image::Losses& losses,
                              bool beside_8_bits) const {
  if (losses.low_byte) saw_low_byte_ = true;
  if (losses.high_byte) saw_high_byte_ = true;
  if (losses.high_byte && beside_8_bits) {
    warn_once(row,
              "is a 16-bit image, and as a paired image it is cut to 8 bits. A depth map keeps its "
              "values if you name its column in masks=");
  } else if (losses.dim) {
    warn_once(
        row,
        "is a 16-bit image that uses a small part of its range, so it comes out nearly black "
        "in 8 bits. Pass mode='gray16' to decode_image to keep its values, or name the column "
        "in masks= if they are class numbers");
  } else if ((losses.low_byte || losses.high_byte) && saw_low_byte_ && saw_high_byte_) {
    warn_once(
        row,
        "is not on the scale of another row: in 8 bits, a 16-bit image with no value over 255 "
        "keeps its values, and any other is divided by 256. Pass mode='gray16' to decode_image");
  } else if (losses.indices && !warned_ && is_named_as_mask(row.column)) {
    warn_once(
        row,
        "has a palette, and is decoded to its colours. For its class numbers, name the column "
        "in masks= of the image's decode_image");
  }
}

void RowWarnings::check_mask(const Row& row, const image::Input& mask) const {
  const auto* const file = std::get_if<Cell>(&mask);
  if (file == nullptr || !text_of(*file).starts_with("\xFF\xD8")) return;
  warn_once(
      row,
      "is a JPEG file, whose compression makes up class numbers along the edges. Save masks as "
      "PNG files, or threshold them");
}

void RowWarnings::check_boxes(const Row& row, Cell numbers) const {
  bool fractions = false;
  for (size_t at = 0; at < numbers.size(); at += sizeof(float)) {
    const auto number = load_unaligned<float>(numbers.data() + at);
    if (number > 1) return;
    // Boxes of only zeros and ones are more likely placeholders.
    fractions = fractions || (number > 0 && number < 1);
  }
  if (!fractions) return;
  warn_once(row,
            "has no number above 1, but decode_image takes boxes in pixels. If they are shares of "
            "the image, as YOLO's are, multiply them by its width and height first");
}

void RowWarnings::warn_once(const Row& row, std::string_view what) const {
  if (warned_.exchange(true)) return;
  warn(fmt::format("column '{}' of {} {}", row.column, row.rows.locate(row.index), what));
}

}  // namespace headrace::dataset
