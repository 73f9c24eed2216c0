#include "preview/tile.h"

#include "core/column/ragged_array.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/images/pixel_input.h"
#include "image/boxes.h"

namespace headrace::preview {
namespace {

void add_tile_boxes(const Field& field, const Column& column, image::BoxFormat format,
                    const std::vector<Label>& labels, Tile& tile) {
  const auto table = std::get<image::View>(dataset::PixelInput::masks(field).row(column, 0));
  if (table.size.height > 0 && table.size.width != 4)
    fail<DataError>("a box needs four numbers, not {}", table.size.width);
  const DType dtype = numbers_layout(field)->dtype;
  const Picture& picture = tile.picture;
  const std::array factors = {1.0 * picture.size.width / picture.original.width,
                              1.0 * picture.size.height / picture.original.height};
  for (int row = 0; row < table.size.height; ++row) {
    const auto* const numbers = reinterpret_cast<const std::byte*>(table.row(0, row));
    image::Box box{};
    for (size_t i = 0; i < box.size(); ++i)
      box[i] = static_cast<float>(load_exact(numbers + (i * table.pixel_stride), dtype));
    std::array<double, 4> corners = image::corners_of(box, format);
    for (size_t i = 0; i < corners.size(); ++i) corners[i] *= factors[i % 2];
    // Padding leaves empty boxes.
    if (!(corners[0] < corners[2] && corners[1] < corners[3])) continue;
    tile.boxes.push_back({corners});
    if (std::ssize(labels) == table.size.height) tile.boxes.back().label = labels[row];
  }
}

}  // namespace

Tile read_tile(const Panel& panel, std::span<const dataset::NodePtr> nodes,
               std::span<const Column> columns, int side, const std::string& row) {
  size_t in_hand = panel.image;
  try {
    Tile tile{read_picture(nodes[in_hand]->field, columns[in_hand], side)};
    for (const size_t mask : panel.masks) {
      in_hand = mask;
      tile.masks.push_back(read_classes(nodes[mask]->field, columns[mask], tile.picture.size));
    }
    for (const auto& [boxes, format, labels] : panel.boxes) {
      in_hand = boxes;
      add_tile_boxes(nodes[boxes]->field, columns[boxes], format,
                     labels ? read_labels(*nodes[*labels], columns[*labels]) : std::vector<Label>(),
                     tile);
    }
    return tile;
  } catch (const DataError& error) {
    fail<DataError>("cannot show column '{}' of {}: {}", nodes[in_hand]->field.name, row,
                    error.what());
  }
}

}  // namespace headrace::preview
