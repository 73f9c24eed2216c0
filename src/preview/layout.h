#pragma once

#include <cstdint>

#include "headrace/preview.h"

namespace headrace::preview {

/// Throws ArgumentError for options that suit no dataset.
void check_sheet_options(const SheetOptions& options);

/// The grid of a sheet. Each row of the dataset is a card with its caption and then its pictures,
/// draw after draw. Narrow cards stand side by side, and a wide one takes several lines.
struct Layout {
  static constexpr int kGap = 4;

  /// Settles the defaults of checked options. Throws ArgumentError for too large a sheet.
  Layout(const SheetOptions& options, int64_t dataset_rows, int64_t panels, bool random);

  int rows;
  int draws;
  int card_columns;
  int card_lines;
  int cards_across;
};

}  // namespace headrace::preview
