#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dataset/images/pixel_input.h"
#include "dataset/images/row_warnings.h"
#include "dataset/node.h"
#include "image/pipeline.h"

namespace headrace::dataset {

/// One `decode_image`. It draws a plan for each view of a row's image, and runs the plans on the
/// image. Its paired images, masks and boxes follow the first plan.
///
/// Its inputs are the columns of `Setup::inputs`, and then the boxes. Its outputs are the boxes, a
/// list that says which of them are kept, and then each result in each format. So nodes that want
/// different formats share one decode.
class ImageDecoder : public Transform {
 public:
  static constexpr size_t kBoxes = 0;
  static constexpr size_t kKeptBoxes = 1;

  struct View {
    image::Pipeline pipeline;
    uint64_t stream = 0;  ///< Keys the draws of its own steps.
  };

  /// An image or a mask that comes out.
  struct Result {
    size_t input = 0;
    size_t view = 0;
    bool mask = false;
    Field layout;  ///< Its name, dtype and shape, in which extents may be `kAnyExtent`.
  };

  struct Setup {
    std::vector<PixelInput> inputs;  ///< The image comes first.
    std::vector<View> views;
    std::vector<Result> results;  ///< In the order of their inputs.
    uint64_t stream = 0;          ///< Keys the draws of the steps that all views share.
    bool exif_orientation = false;
    bool draft = false;
    std::optional<std::string> boxes;  ///< The name of their column.
    image::BoxFormat box_format = image::BoxFormat::kXyxy;
  };

  explicit ImageDecoder(Setup setup)
      : setup_(std::move(setup)), warnings_(setup_.inputs.size() + 1) {}

  [[nodiscard]] const Setup& setup() const { return setup_; }

  /// As float32, float16 or bfloat16 an image is normalised, and as any other dtype it is not.
  static size_t output_of(size_t result, image::Format format);

  /// Null for the outputs of boxes.
  [[nodiscard]] const Result* result_at(size_t output) const;
  [[nodiscard]] Field field_at(size_t output) const;

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const override;
  [[nodiscard]] size_t output_count() const override;
  [[nodiscard]] bool finds_bad_rows() const override { return true; }

 private:
  class Call;

  Setup setup_;
  std::vector<RowWarnings> warnings_;  ///< One for each input, and then one for the boxes.
};

}  // namespace headrace::dataset
