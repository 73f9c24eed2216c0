#include <algorithm>
#include <limits>

#include "core/require.h"
#include "headrace/preview.h"
#include "image/codec/jpeg_encode.h"
#include "image/codec/png_encode.h"
#include "preview/layout.h"

namespace headrace {

std::vector<std::byte> preview_sheet(const Dataset& dataset, const std::string& column,
                                     const PreviewOptions& options) {
  require_at_least("a preview's images", options.images, 1);
  require_at_least("a preview's draws", options.draws, 0);
  const SheetOptions sheet_options{
      .rows = options.images,
      .draws = 1,
      .seed = options.seed,
      .size = options.size,
      .across = 1 + std::min<int64_t>(options.draws, std::numeric_limits<int>::max()),
      .captions = false};
  preview::check_sheet_options(sheet_options);

  const auto side = static_cast<int>(options.size);
  const image::Size square{side, side};
  DecodeOptions decoding;
  decoding.views.push_back(
      {"centre", {image::Resize{.shorter_side = side}, image::CenterCrop{square}}});
  for (int64_t draw = 0; draw < options.draws; ++draw) {
    decoding.views.push_back({"crop " + std::to_string(draw),
                              {image::RandomResizedCrop{square}, image::RandomHorizontalFlip{}}});
  }
  const Sheet sheet =
      draw_sheet(dataset.select({column}).decode_image(column, {}, decoding), sheet_options);
  return options.png ? image::encode_png(sheet.rgb.data(), sheet.size)
                     : image::encode_jpeg(sheet.rgb.data(), sheet.size, 92, /*subsample=*/false);
}

}  // namespace headrace
