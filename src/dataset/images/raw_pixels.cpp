#include "dataset/images/raw_pixels.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/fail.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {
namespace {

class RawPixels : public ColumnTransform {
 public:
  explicit RawPixels(Field pixels) : pixels_(std::move(pixels)) {}

  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    constexpr int64_t kLongestSide = int64_t{1} << 24;
    out.cells.resize(rows.size());
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (rows.bad.has(row)) continue;
      const Cell pixels = pixels_.ragged() ? inputs[0]->cells[row]
                                           : inputs[0]->values.as<const std::byte>().subspan(
                                                 row * pixels_.row_bytes(), pixels_.row_bytes());
      const int64_t height = inputs[1]->values.as<int64_t>()[row];
      const int64_t width = inputs[2]->values.as<int64_t>()[row];
      const bool sized = std::min(height, width) > 0 && std::max(height, width) < kLongestSide;
      const int64_t area = sized ? height * width : 0;
      const int64_t channels =
          sized && std::ssize(pixels) % area == 0 ? std::ssize(pixels) / area : 0;
      if (channels != 1 && channels != 3 && channels != 4) {
        rows.bad.add(
            row,
            fmt::format("cannot decode column '{}' of {}: its {} bytes are not {} by {} pixels "
                        "of 1, 3 or 4 channels",
                        pixels_.name, rows.locate(row), pixels.size(), height, width));
        continue;
      }
      const ImageHeader header{static_cast<int32_t>(height), static_cast<int32_t>(width)};
      const Buffer& cell =
          out.owners.emplace_back(rows.pool.allocate(int64_t{sizeof header} + (3 * area)));
      std::memcpy(cell.data(), &header, sizeof header);
      to_rgb(pixels, channels, cell.data() + sizeof header);
      out.cells[row] = cell.as<std::byte>();
    }
  }

 private:
  static void to_rgb(Cell pixels, int64_t channels, std::byte* out) {
    if (channels == 3) {
      std::ranges::copy(pixels, out);
      return;
    }
    for (int64_t at = 0; at < std::ssize(pixels); at += channels) {
      out = channels == 1 ? std::fill_n(out, 3, pixels[at]) : std::copy_n(&pixels[at], 3, out);
    }
  }

  Field pixels_;
};

NodePtr side_node(const NodePtr& side) {
  const Field& field = side->field;
  if (field.ragged() || field.row_values() != 1) {
    fail<ArgumentError>("an image's height or width is one number, but column '{}' is {}",
                        field.name, field.type_name());
  }
  return cast_node(side, DType::kInt64);
}

}  // namespace

NodePtr raw_pixels_node(const NodePtr& pixels, const NodePtr& height, const NodePtr& width) {
  const Field& field = pixels->field;
  const bool numbers = field.kind == Kind::kArray || field.kind == Kind::kList;
  if (field.kind != Kind::kBytes && !(numbers && field.dtype == DType::kUInt8)) {
    fail<ArgumentError>("raw pixels are bytes or uint8, but column '{}' is {}", field.name,
                        field.type_name());
  }
  return derive({.field = Field{field.name, Kind::kImage},
                 .cell_bytes = pixels->cell_bytes,
                 .transform = std::make_shared<RawPixels>(field),
                 .inputs = {pixels, side_node(height), side_node(width)},
                 .after_shuffle = true},
                "raw pixels");
}

}  // namespace headrace::dataset
