#include "dataset/transforms/decode_image.h"
#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/raw_pixels.h"
#include "image/pipeline.h"

namespace headrace::dataset {

struct DecodeImage {
  std::string column;
  std::vector<image::Step> steps;
  DecodeOptions options;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    const auto& [height, width, exif_orientation] = options;
    if (height.has_value() != width.has_value())
      fail<ArgumentError>("raw pixels need both height and width");
    const NodePtr pixels =
        height && width ? raw_pixels_node(input, plan.column(*height), plan.column(*width)) : input;
    if (exif_orientation && pixels->field.kind != Kind::kBytes) {
      fail<ArgumentError>(
          "exif_orientation needs image files, but column '{}' holds pixels; pass it to the "
          "decode_image that reads the files",
          column);
    }
    int64_t& draws = plan.random_transforms[column];
    plan.replace(
        input, decode_image_node(pixels, steps, exif_orientation, draws, to_cbor(to_json(steps))));
    if (image::Pipeline(steps).random()) ++draws;
  }
};
HEADRACE_FIELDS(DecodeImage, column, steps, options)
HEADRACE_OP(DecodeImage)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::decode_image(const std::string& column, const std::vector<image::Step>& steps,
                              const DecodeOptions& options) const {
  return dataset::extend_with(*this, dataset::DecodeImage{column, steps, options});
}

}  // namespace headrace
