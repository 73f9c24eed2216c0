#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "dataset/plan.h"

namespace headrace::preview {

/// An image column, and what is drawn on it. Each number is an index into `ShownColumns::nodes`.
struct Panel {
  struct Boxes {
    size_t column = 0;
    image::BoxFormat format = image::BoxFormat::kXyxy;
    std::optional<size_t> labels;
  };

  size_t image = 0;
  std::optional<image::Normalization> normalization;  ///< As recorded; a map may have undone it.
  std::vector<size_t> masks;
  std::vector<Boxes> boxes;
};

/// The part that each of a plan's columns has in a sheet.
struct ShownColumns {
  std::vector<dataset::NodePtr> nodes;
  std::vector<Panel> panels;
  std::vector<size_t> labels;  ///< Numbers and texts for a row's caption.
};

/// Judges the `named` columns, or else all, by what `decode_image` recorded and by their types. It
/// reads a few rows of each column of bytes. Throws ArgumentError if none holds images, or if a
/// named one cannot be shown.
ShownColumns choose_columns(const Dataset& dataset, const std::vector<std::string>& named);

}  // namespace headrace::preview
