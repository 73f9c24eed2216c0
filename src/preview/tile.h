#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "preview/labels.h"
#include "preview/picture.h"
#include "preview/shown_columns.h"

namespace headrace::preview {

/// What one draw of one row gives for a `Panel`.
struct Tile {
  struct Box {
    std::array<double, 4> corners;  ///< Left, top, right and bottom, in the picture's pixels.
    std::optional<Label> label;
  };

  Picture picture;
  std::vector<ClassMap> masks;
  std::vector<Box> boxes;
};

/// `columns` hold one row of `nodes`. Throws a DataError that names the column at fault, and says
/// that it is one of `row`.
Tile read_tile(const Panel& panel, std::span<const dataset::NodePtr> nodes,
               std::span<const Column> columns, int side, const std::string& row);

}  // namespace headrace::preview
