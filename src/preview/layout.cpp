#include "preview/layout.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/require.h"

namespace headrace::preview {
namespace {

constexpr int64_t kMaxCount = 4096;

void require_small_sheet(bool small) {
  if (!small) fail<ArgumentError>("the sheet would be too large; ask for fewer or smaller images");
}

}  // namespace

void check_sheet_options(const SheetOptions& options) {
  for (const auto& [name, value] : {std::pair{"a preview's rows", options.rows.value_or(1)},
                                    std::pair{"a preview's draws", options.draws.value_or(1)},
                                    std::pair{"a preview's size", options.size},
                                    std::pair{"a preview's across", options.across}}) {
    require_at_least(name, value, 1);
    require_small_sheet(value <= kMaxCount);
  }
}

Layout::Layout(const SheetOptions& options, int64_t dataset_rows, int64_t panels, bool random) {
  constexpr int64_t kMaxSheetSide = 32'000;
  constexpr int64_t kMaxSheetPixels = 64'000'000;
  const int64_t across = options.across;
  draws = random ? options.draws.value_or(std::max<int64_t>(across / panels, 1)) : 1;
  const int64_t pictures = draws * panels;
  rows = std::clamp<int64_t>(dataset_rows, 1, options.rows.value_or(pictures == 1 ? 12 : 6));
  // A draw's pictures stay in one line if they fit.
  card_columns = std::min(pictures, panels <= across ? across / panels * panels : across);
  card_lines = divide_up(pictures, int64_t{card_columns});
  cards_across = across / card_columns;

  const int64_t cell = options.size + kGap;
  const int64_t height = divide_up(int64_t{rows}, int64_t{cards_across}) * card_lines * cell;
  const int64_t width = std::min(rows, cards_across) * card_columns * cell;
  require_small_sheet(rows * pictures <= kMaxCount && std::max(height, width) <= kMaxSheetSide &&
                      height * width <= kMaxSheetPixels);
}

}  // namespace headrace::preview
