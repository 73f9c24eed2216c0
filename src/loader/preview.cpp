#include "headrace/preview.h"

#include "core/fail.h"
#include "core/require.h"
#include "dataset/plan.h"
#include "headrace/loader.h"
#include "image/codec/jpeg_encode.h"
#include "image/codec/png_encode.h"

namespace headrace {
namespace {

class Sheet {
 public:
  static constexpr int64_t kGap = 4;

  Sheet(int64_t rows, int64_t columns, int64_t side)
      : side_(side),
        size_{static_cast<int>(start_of(rows)), static_cast<int>(start_of(columns))},
        rgb_(size_t{3} * size_.height * size_.width, 255) {}

  /// A batch of [rows, 1 or 3, side, side] goes down one column.
  void paste(const Batch& batch, int64_t column) {
    const int64_t planes = batch.schema->front().shape.front();
    const auto pixels = batch.columns.front().values.as<const uint8_t>();
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (int64_t i = 0; i < 3 * side_ * side_; ++i) {
        const int64_t channel = i % 3;
        const int64_t place = i / 3;
        const int64_t y = start_of(row) + (place / side_);
        const int64_t x = start_of(column) + (place % side_);
        rgb_[(3 * ((y * size_.width) + x)) + channel] =
            pixels[(((row * planes) + (channel % planes)) * side_ * side_) + place];
      }
    }
  }

  [[nodiscard]] std::vector<std::byte> encode(bool png) const {
    return png ? image::encode_png(rgb_.data(), size_)
               : image::encode_jpeg(rgb_.data(), size_, 92, /*subsample=*/false);
  }

 private:
  [[nodiscard]] int64_t start_of(int64_t index) const { return kGap + (index * (side_ + kGap)); }

  int64_t side_;
  image::Size size_;
  std::vector<uint8_t> rgb_;
};

void check_preview(const PreviewOptions& options) {
  constexpr double kLongestSide = 12'000;
  require_at_least("a preview's images", options.images, 1);
  require_at_least("a preview's draws", options.draws, 0);
  require_at_least("a preview's size", options.size, 1);
  const double pictures =
      std::max(static_cast<double>(options.images), static_cast<double>(options.draws) + 1);
  if (pictures * (static_cast<double>(options.size) + Sheet::kGap) > kLongestSide) {
    fail<ArgumentError>(
        "the sheet would have a side of over {} pixels; ask for fewer or smaller images",
        kLongestSide);
  }
}

}  // namespace

std::vector<std::byte> preview_sheet(const Dataset& dataset, const std::string& column,
                                     const PreviewOptions& options) {
  check_preview(options);
  const int64_t others = dataset.size() - options.images;
  const bool samples = others > 0 && dataset.plan()->source->manifest().random_access;
  const Dataset chosen =
      (samples ? dataset.split_rows({options.images, others}, options.seed).front()
               : dataset.limit(options.images))
          .select({column});
  const LoaderOptions reading{.batch_size = options.images,
                              .seed = options.seed,
                              .rank = 0,
                              .world_size = 1,
                              .on_error = OnError::kSkip,
                              .max_errors = options.images};
  const auto side = static_cast<int>(options.size);
  const image::Size square{side, side};
  Loader centres(
      chosen.decode_image(column, {image::Resize{.shorter_side = side}, image::CenterCrop{square}}),
      reading);
  const std::optional<Batch> first = centres.pass().next();
  if (!first || first->rows == 0)
    fail<DataError>("none of the rows for the preview has an image in '{}'", column);
  Sheet sheet(first->rows, 1 + options.draws, side);
  sheet.paste(*first, 0);
  Loader draws(chosen.decode_image(
                   column, {image::RandomResizedCrop{square}, image::RandomHorizontalFlip{}}),
               reading);
  for (int64_t draw = 1; draw <= options.draws; ++draw)
    sheet.paste(draws.pass().next().value(), draw);
  return sheet.encode(options.png);
}

}  // namespace headrace
